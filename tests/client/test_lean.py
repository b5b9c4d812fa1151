"""The lean client must read, and fail, as the whole one does."""

import socket
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import get_args

import pytest

from roost import NotFound, RoostError, SandboxLost, ServerUnreachable, Unavailable
from roost.api.rest.streams import frame
from roost.client.endpoint import Endpoint
from roost.client.lean import events, http, sandbox
from roost.client.sync.http import Http
from roost.schema import commands
from roost.schema.base import ErrorDetail

MODELS = {model.model_fields["type"].default: model for model in get_args(get_args(commands.ProcessEvent)[0])}

STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
STARTED = frame(commands.Started(process_id="p1"))
EXITED = frame(commands.Exited(exit_code=3))
FAILED = frame(commands.StreamFailed(error=ErrorDetail.of(SandboxLost("it is gone"))))


@pytest.fixture(params=["http.client", "httpx"])
def run(request, monkeypatch):
    """Gives the events of a command on the server at a URL."""

    def on(url):
        endpoint = Endpoint(url, "token")
        with closing(Http(endpoint)) as whole:
            if request.param == "httpx":
                monkeypatch.setattr(sandbox, "_http_for", lambda endpoint: whole)
            with sandbox.LeanSandbox(endpoint, "w").stream({"command": "true"}) as stream:
                return list(stream)

    return on


@contextmanager
def answering(answer, *, then_silent=False):
    """The URL of a server that sends these bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(min(int(self.headers["Content-Length"]), 1000))
            self.wfile.write(answer)
            if then_silent:
                self.rfile.read()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"


def test_its_events_are_the_schemas():
    assert events.KINDS.keys() == MODELS.keys()
    for tag, kind in events.KINDS.items():
        fields = {name: MODELS[tag].model_fields[name] for name in kind._fields}
        assert kind.__annotations__ == {name: field.annotation for name, field in fields.items()}
        assert kind._field_defaults == {
            name: field.default for name, field in fields.items() if not field.is_required()
        }


@pytest.mark.parametrize("data", ["a\r\n\ndata: €\u2028".encode(), b"\xff\0"])
def test_output_is_exact(run, data):
    with answering(STREAM + b"\r\n" + frame(commands.output_of("stdout", data, 0)) + EXITED) as url:
        assert run(url)[0].data == data


def test_pings_and_what_a_newer_server_adds_are_skipped(run):
    newer = b': ping\n\nevent: paused\ndata: {"type":"paused"}\n\n' + EXITED.replace(b"{", b'{"new":1,')
    with answering(STREAM + b"\r\n" + STARTED + newer) as url:
        assert run(url) == [events.Started("p1"), events.Exited(exit_code=3)]


@pytest.mark.parametrize(
    ("answer", "kind", "said"),
    [
        (b"", ServerUnreachable, "lost the server"),
        (b"SSH-2.0\r\n", ServerUnreachable, "lost the server"),
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>", Unavailable, "/w/commands answered 502 Bad Gateway"),
        (b"HTTP/1.1 302 Found\r\nLocation: /login\r\n\r\n", RoostError, "answered 302 Found"),
        (b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<html>", ServerUnreachable, "text/html"),
        (STREAM + b"\r\n" + STARTED, ServerUnreachable, "the output ended before the command did"),
        (STREAM + b"\r\n" + STARTED + FAILED, SandboxLost, "it is gone"),
        (STREAM + b"Transfer-Encoding: chunked\r\n\r\nff\r\ndata: {", ServerUnreachable, "lost the server"),
        (STREAM + b'\r\ndata: {"type":"started"}\n\n', RoostError, "not what Roost sends.*process_id"),
        (STREAM + b"\r\ndata: <html>\n\n", RoostError, "not what Roost sends"),
    ],
)
def test_a_bad_answer_is_a_roost_error(run, answer, kind, said):
    with answering(answer) as url, pytest.raises(kind, match=said) as raised:
        run(url)
    assert raised.type is kind


def test_a_server_that_does_not_listen_is_unreachable(run):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ServerUnreachable, match=r"cannot reach .* refused"):
            run(f"http://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_silent_stream_is_a_dead_line(run, monkeypatch):
    monkeypatch.setattr(http, "SILENCE_S", 0.01)
    monkeypatch.setattr("roost.client.sync.http.SILENCE_S", 0.01)
    silent = answering(STREAM + b"\r\n", then_silent=True)
    with silent as url, pytest.raises(ServerUnreachable, match="timed out"):
        run(url)


def test_a_refusal_is_heard_though_the_server_hangs_up_on_the_input():
    refusal = b'{"error": {"code": "not_found", "message": "no such process"}}'
    head = b"HTTP/1.1 404 Not Found\r\nContent-Length: %d\r\n\r\n" % len(refusal)
    with answering(head + refusal) as url, pytest.raises(NotFound):
        sandbox.LeanSandbox(Endpoint(url, "token"), "w").process("p1").write(bytes(2**25))


@pytest.mark.parametrize(
    ("url", "direct"),
    [
        ("http://127.0.0.1:1", True),
        ("http://[::1]:1/behind/a/prefix", True),
        ("http://localhost", True),
        ("https://localhost", False),
        ("http://name:password@localhost", False),
        ("http://roost.invalid", False),
    ],
)
def test_only_plain_http_on_this_machine_goes_without_httpx(url, direct):
    assert Endpoint(url, "token").is_direct == direct
