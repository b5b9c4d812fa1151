"""A scripted model, served over HTTP on loopback. It is the only fake in these tests.

    with ScriptedModel() as model:
        server = start_server(**model.environment("anthropic"))
        model.script(call("read", path="a.py"), "It prints a greeting.")

It refuses the histories that the real providers refuse, so a run that completes has sent valid ones.
"""

import itertools
import json
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_formats import FORMATS, Call, Invalid, check_history

KEY = "sk-scripted-0123456789abcdef"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    """Signed, where the format signs it. The next request must carry the signature back."""
    out_of_tokens: bool = False
    cut: bool = False
    """The stream stops before its closing events."""
    gate: threading.Event | None = None
    """The stream waits for this after the first word of `text`."""


@dataclass(frozen=True)
class Failure:
    """An error status. It stays at the head of its script, since runs retry."""

    status: int
    message: str = "scripted failure"


def once(failure):
    """A failure that does not stay."""
    return lambda request: failure


def call(tool, /, **arguments):
    """A reply that calls one tool."""
    return Reply(calls=(Call(tool, json.dumps(arguments)),))


def together(*replies, text=""):
    """One reply with the calls of all of `replies`."""
    return Reply(text, tuple(each for reply in replies for each in reply.calls))


class ScriptedModel:
    def __init__(self, host="127.0.0.1"):
        self.requests = []
        self.headers = []
        self._scripts = defaultdict(deque)
        self._gates = []
        self._call_numbers = itertools.count(1)
        self._http = _Listener((host, 0), _Handler)
        self._http.model = self
        self.url = f"http://{host}:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.reset()
        self._http.shutdown()
        self._http.server_close()

    def reset(self):
        """Forget the scripts and the requests, and open every gate."""
        self._scripts.clear()
        self.requests = []
        while self._gates:
            self._gates.pop().set()

    def environment(self, api="chat"):
        """The variables that point a server here. `api` is `chat`, `responses` or `anthropic`."""
        return {
            "chat": {
                "ROOST_MODEL": "openai-compatible:scripted",
                "ROOST_MODEL_URL": f"{self.url}/v1",
                "ROOST_MODEL_KEY": KEY,
            },
            "responses": {
                "ROOST_MODEL": "openai:gpt-6.1-sol",
                "OPENAI_BASE_URL": f"{self.url}/v1",
                "OPENAI_API_KEY": KEY,
            },
            "anthropic": {
                "ROOST_MODEL": "anthropic:claude-scripted",
                "ANTHROPIC_BASE_URL": self.url,
                "ANTHROPIC_API_KEY": KEY,
            },
        }[api]

    def script(self, *replies, prompt=None):
        """Queue replies for the requests whose latest user message is `prompt`; for any other, if None.

        A reply is a string, a `Reply`, a `Failure`, or a function from the request to one of those.
        """
        self._scripts[prompt].extend(replies)

    def gate(self):
        """An event for `Reply.gate`, which is set at the latest when the model closes."""
        self._gates.append(threading.Event())
        return self._gates[-1]

    def asked(self, prompt):
        """The requests so far whose latest user message is `prompt`."""
        return [request for request in self.requests if request.prompt == prompt]

    def answer(self, request):
        self.requests.append(request)
        script = self._scripts.get(request.prompt) or self._scripts[None]
        if not script:
            return Failure(400, f"the script has no reply to {request.prompt[:200]!r}")
        reply = script[0] if isinstance(script[0], Failure) else script.popleft()
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, Reply):
            calls = [replace(each, id=each.id or f"call_{next(self._call_numbers)}") for each in reply.calls]
            return replace(reply, calls=tuple(calls))
        return Reply(reply) if isinstance(reply, str) else reply


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        wire = FORMATS[self.path.partition("?")[0]]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):  # its sender has been killed
            return
        self.server.model.headers.append(dict(self.headers))
        key = self.headers.get("X-Api-Key") or self.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            request = wire.parse(json.loads(body), key)
            check_history(request)
        except Invalid as error:
            reply = Failure(400, f"invalid history: {error}")
        else:
            reply = self.server.model.answer(request)
        with suppress(ConnectionError):  # a run that is cancelled or killed hangs up
            if isinstance(reply, Failure):
                self._fail(reply)
            else:
                self._stream(wire, reply)

    def _fail(self, failure):
        body = json.dumps({"type": "error", "error": {"type": "api_error", "message": failure.message}})
        self._begin(failure.status, {"Content-Type": "application/json", "Retry-After-Ms": "1"})
        self.wfile.write(body.encode())

    def _stream(self, wire, reply):
        self._begin(200, {"Content-Type": "text/event-stream"})
        for event in itertools.chain(
            wire.content(reply, _words(reply)), [] if reply.cut else wire.end(reply)
        ):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if not reply.cut:
            self.wfile.write(wire.trailer)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def _words(reply):
    for index, word in enumerate(reply.text.split(" ") if reply.text else []):
        yield f" {word}" if index else word
        if reply.gate:
            reply.gate.wait()
