"""A request over a limit is refused, clearly, and without the rest of it being awaited."""

import asyncio
import http.client
import json
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import Response
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from roost.api import heads
from roost.api.listening import Http, Listener
from roost.schema import jsonsize
from roost.schema.base import MAX_JSON_BYTES
from roost.schema.knowledge import MAX_DOCUMENT_BYTES
from tests.support.server import error_of


def answer_to(server, unfinished):
    """The status and the error's message, for a request whose end is never sent."""
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=60) as connection:
        with suppress(ConnectionError):  # it has answered already
            connection.sendall(unfinished.encode())
        (response := http.client.HTTPResponse(connection)).begin()
        return response.status, json.loads(response.read())["error"]["message"]


@pytest.mark.parametrize(
    ("unfinished", "status", "words"),
    [
        ("GET /" + "a" * heads.MAX_URL, 414, "URL is over 65,535 bytes"),
        ("GET / HTTP/1.1\r\n" + "A: b\r\n" * (heads.MAX_HEADERS + 2), 431, "over 200 headers"),
        ("GET / HTTP/1.1\r\nA: " + "b" * 3 * heads.MAX_HEADER_BYTES, 431, "1 MiB"),
        ("GET / HTTP/1.1\r\nA: " + "b" * heads.MAX_HEADER_BYTES + "\r\n\r\n", 431, "1 MiB"),
        ("\x16\x03\x01", 400, "not valid HTTP"),
    ],
    ids=["a URL", "many headers", "an endless header", "a large header", "not HTTP"],
)
def test_a_head_is_bounded_for_a_caller_without_a_token(server, unfinished, status, words):
    answered, message = answer_to(server, unfinished)
    assert answered == status
    assert words in message


def test_large_heads_within_the_limit_do_not_add_up_on_a_connection(server):
    for _ in range(3):
        assert server.api.get("/system", headers={"A": "b" * (heads.MAX_HEADER_BYTES - 1000)}).is_success


@pytest.mark.anyio
@pytest.mark.parametrize("begun", [b"", b"GET / HT", b"GET / HTTP/1.1\r\n\r\nGET / HT"])
async def test_a_connection_that_never_finishes_a_head_is_closed(monkeypatch, begun):
    monkeypatch.setattr(heads, "HEAD_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as bound:
        with socket.create_connection(bound.getsockname()) as early:
            first, end, rest = begun.rpartition(b"\r\n\r\n")
            early.sendall(first + end)
            server = Http(Response("answered"), Listener(bound))
            serving = asyncio.create_task(server.serve([bound]))
            reader, writer = await asyncio.open_connection(sock=early)
            if first:
                await reader.readuntil(b"answered")
            writer.write(rest)
            with suppress(ConnectionResetError):  # it closed with bytes unread
                assert await asyncio.wait_for(reader.read(), 60) == b""
            writer.close()
        server.should_exit = True
        await serving


@pytest.mark.parametrize(
    ("route", "size", "words"),
    [
        ("POST /workspaces/{}/import", 20 * 2**30, "import_max_mb"),
        ("PUT /runtimes/{}", 20 * 2**30, "import_max_mb"),
        ("POST /skills", 20 * 2**30, "import_max_mb"),
        ("POST /plugins/archive", 20 * 2**30, "import_max_mb"),
        ("PUT /workspaces/{}/knowledge?source=a", MAX_DOCUMENT_BYTES, "32 MiB"),
        ("POST /sandboxes/{}/mcp", MAX_JSON_BYTES, "16 MiB"),
    ],
)
def test_a_body_that_declares_too_much_is_not_awaited(server, workspace, route, size, words):
    status, message = answer_to(
        server,
        f"{route.format(workspace).replace(' ', ' /api/v1')} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {server.token}\r\nContent-Length: {size + 1}\r\n\r\n",
    )
    assert status == 413
    assert words in message


def nested(depth):
    return '{"a":' * depth + "0" + "}" * depth


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("route", ["commands", "tools/read", "mcp"])
def test_json_is_measured_before_it_is_parsed(server, workspace, route, encoding):
    def refusal(text, status, code):
        response = server.api.post(f"/sandboxes/{workspace}/{route}", content=text.encode(encoding))
        return error_of(response, status, code)["message"]

    assert "nested over 64" in refusal(nested(jsonsize.MAX_DEPTH + 1), 400, "invalid_request")
    # In UTF-16, one byte of the first character is a quote.
    many = json.dumps(["∀\u2200", "\u2200", *[0] * jsonsize.MAX_VALUES], ensure_ascii=False)
    assert "100,000 JSON values" in refusal(many, 413, "too_large")
    assert server.status(workspace)["state"] == "stored"


def test_brackets_in_text_count_for_nothing(server, workspace, get):
    content = '[{\\",' * jsonsize.MAX_VALUES
    assert server.tool(workspace, "write", path="a", content=content)["ok"]
    assert get("a").decode() == content


TEXT = st.text('[]{}",\\a', max_size=6)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.tuples(st.booleans(), TEXT), min_size=jsonsize.MAX_DEPTH - 1, max_size=jsonsize.MAX_DEPTH + 2)
)
def test_the_depth_is_exact_whatever_the_strings_hold(levels):
    value = 0
    for is_a_list, text in levels:
        value = [text, value] if is_a_list else {text: value}
    assert jsonsize.is_too_deep(json.dumps(value).encode()) == (len(levels) > jsonsize.MAX_DEPTH)


def test_an_oversized_websocket_message_is_refused_from_its_length(server, workspace):
    url = f"{server.url.replace('http', 'ws')}/api/v1/sandboxes/{workspace}/terminal?command=cat"
    with connect(url, additional_headers={"Authorization": f"Bearer {server.token}"}, proxy=None) as terminal:
        terminal.socket.sendall(b"\x82\xff" + (MAX_JSON_BYTES + 1).to_bytes(8) + b"mask")
        with pytest.raises(ConnectionClosedError) as closed:
            list(terminal)
    assert closed.value.rcvd.code == 1009
