"""Servers at URLs, built on the official SDK; and those that the operator registers."""

import socket
import threading
from contextlib import contextmanager

import anyio
import httpx2
import pytest
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import MCPServer
from starlette.responses import JSONResponse, Response

from tests.support.model import call
from tests.support.origins import ALLOWED
from tests.support.server import error_of
from tests.support.waiting import wait_for

KEY = "key-0123456789"


@contextmanager
def remote(port=0, *, host=ALLOWED, habit=lambda app: app, **options):
    """Its URL."""
    server = MCPServer("remote", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool(structured_output=False)
    def repeat(text: str, times: int) -> str:
        return text * times

    @server.tool()
    def zeros(count: int) -> dict[str, list[int]]:
        return {"zeros": [0] * count}

    app = habit(server.streamable_http_app(host=host, **options))

    async def guarded(scope, receive, send):
        welcome = scope["type"] != "http" or (b"authorization", f"Bearer {KEY}".encode()) in scope["headers"]
        await (app if welcome else Response(status_code=401))(scope, receive, send)

    http = uvicorn.Server(
        uvicorn.Config(guarded, log_config=None, log_level="critical", timeout_graceful_shutdown=0)
    )
    with socket.create_server((host, port)) as listener:
        thread = threading.Thread(target=http.run, args=[[listener]])
        thread.start()
        try:
            wait_for(lambda: http.started)
            yield f"http://{host}:{listener.getsockname()[1]}/mcp"
        finally:
            http.should_exit = True
            thread.join()


def forgetting_with_400(app):
    async def answer(scope, receive, send):
        async def relay(message):
            nonlocal lost
            lost = lost or message.get("status") == 404
            if not lost:
                await send(message)

        lost = False
        await app(scope, receive, relay)
        if lost:
            error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
            await JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)(scope, receive, send)

    return answer


def without_initialize(app):
    async def answer(scope, receive, send):
        is_old = scope["type"] == "http" and b"mcp-method" not in dict(scope["headers"])
        await (Response(status_code=400) if is_old else app)(scope, receive, send)

    return answer


def with_key(url, key=KEY):
    return {"url": url, "headers": {"Authorization": f"Bearer {key}"}}


@pytest.mark.parametrize("json_response", [False, True])
def test_a_declared_one_gets_its_key_and_cannot_flood_the_worker(moody, json_response):
    moody.server.call("PUT", "/secrets/remote", json={"value": KEY})
    moody.change(env={"KEY": {"secret": "remote"}})
    with remote(json_response=json_response) as url:
        moody.serve(m=with_key(url, "${env.KEY}"))
        assert moody.tool("m__add", a=1, b=2)["text"] == "3"
        assert KEY not in moody.tool("m__repeat", text=KEY, times=1)["text"]
        assert moody.tool("m__repeat", text="x", times=2**21)["ok"]
        assert "over 16 MiB" in moody.tool("m__repeat", text="x", times=2**24 + 2**20)["text"]
        assert moody.tool("m__add", a=2, b=2)["text"] == "4"
        assert "over 100,000 JSON values" in moody.tool("m__zeros", count=100_001)["text"]


def test_a_declared_one_is_reached_under_the_workspaces_rules(moody):
    with remote() as url:
        moody.serve(m=with_key(url, "wrong"))
        assert "status 401; check its headers" in moody.catalog()["problems"][0]["message"]
        moody.serve(m=with_key(url))
        assert moody.tool("m__add", a=1, b=2)["ok"]
        moody.change(network={"mode": "none"})
        assert "this workspace has no network" in moody.tool("m__add", a=1, b=2)["text"]


def test_one_that_speaks_only_the_newest_protocol_is_there_at_once(moody):
    with remote(habit=without_initialize) as url:
        moody.serve(m=with_key(url))
        assert moody.tool("m__add", a=1, b=2)["text"] == "3"
    assert moody.server.events(moody.workspace, "mcp_server.failed") == []


@pytest.mark.parametrize("options", [{}, {"habit": forgetting_with_400}])
def test_it_is_found_again_after_its_restart(moody, options):
    with remote() as url:
        moody.serve(m=with_key(url))
        assert moody.tool("m__add", a=1, b=2)["ok"]
    with remote(httpx2.URL(url).port, **options):
        assert moody.tool("m__add", a=1, b=2)["text"] == "3"


def test_a_registered_one_is_there_only_while_it_is_bound(moody, model):
    server = moody.server
    server.call("PUT", "/secrets/remote", json={"value": KEY})
    moody.change(network={"mode": "none"})
    with remote() as url:
        server.call("PUT", "/mcp-servers/sums", json=with_key(url, "${secrets.remote}"))
        assert "MCP server sums" in error_of(server.api.delete("/secrets/remote"), 409, "conflict")["message"]
        assert moody.catalog()["mcp_servers"] == []
        error_of(moody.attempt("sums__add"), 404, "not_found")

        moody.change(extensions={"mcp_servers": ["sums", "sumz"]})
        moody.serve(sums={"command": "python3 moody.py"})
        assert [each["message"] for each in moody.catalog()["problems"]] == [
            "the server has no sumz; did you mean sums?",
            "sums is left out, since a bound server has that name",
        ]
        assert anyio.run(add_from_outside, server, moody.workspace) == "3"
        moody.serve()

        def after_unbinding(request):
            moody.change(extensions={"mcp_servers": []})
            return call("sums__add", a=1, b=1)

        model.script(call("sums__add", a=2, b=2), after_unbinding, "done")
        moody.ask("go")
        assert moody.told()[0] == "4"
        assert "there is no tool 'sums__add'" in moody.told()[1]
        assert "sums__add" not in model.requests[-1].tools
    assert KEY not in server.api.get("/mcp-servers").text + moody.sh("env")


async def add_from_outside(server, workspace):
    url = f"{server.url}/api/v1/sandboxes/{workspace}/mcp"
    async with (
        httpx2.AsyncClient(headers=server.api.headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        assert "sums__add" in [tool.name for tool in (await client.list_tools()).tools]
        return (await client.call_tool("sums__add", {"a": 1, "b": 2})).content[0].text


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({"url": "https://${env.HOST}/mcp"}, "could redirect"),
        ({"url": "https://example.invalid", "headers": {"Key": "${secrets.none}"}}, "does not exist"),
        ({"url": "https://example.invalid", "command": "x"}, "give either"),
        ({"url": "ftp://example.invalid"}, "http or https"),
    ],
)
def test_a_bad_definition_is_refused(mcp_host, definition, cause):
    assert cause in mcp_host.api.put("/mcp-servers/bad", json=definition).json()["error"]["message"]
    error_of(mcp_host.api.get("/mcp-servers/bad"), 404, "not_found")
