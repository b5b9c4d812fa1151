import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.server import error_of


def test_a_call_that_is_none_is_refused_with_a_hint(server, workspace):
    route = f"/sandboxes/{workspace}/tools"
    assert "grep" in error_of(server.api.post(f"{route}/Grep", json={}), 404, "not_found")["hint"]
    assert (
        "path"
        in error_of(server.api.post(f"{route}/read", json={"file": "a"}), 400, "invalid_request")["hint"]
    )


def test_exec_tells_a_model_the_outcome_within_bounds(server, workspace):
    result = server.tool(workspace, "exec", command=r"seq 100000; printf '\xff\0' >&2; exit 2")
    assert (result["ok"], result["data"]["exit_code"]) == (False, 2)
    assert len(result["text"]) < 25_000
    assert "bytes omitted; all of it is in /tmp/" in result["text"]
    assert result["text"].endswith("100000\n[stderr]\n\ufffd\0\n[exit code 2]")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_official_mcp_client_works_over_http_and_its_calls_are_audited(server, workspace, mode):
    url = f"{server.url}/api/v1/sandboxes/{workspace}/mcp"
    async with (
        httpx2.AsyncClient(headers=server.api.headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        offered = {tool.name for tool in (await client.list_tools()).tools}
        assert offered >= {"exec", "read", "write", "edit", "glob", "grep", "process"}
        await client.call_tool("write", {"path": "a.py", "content": "print(1)"})
        await client.call_tool("edit", {"path": "a.py", "old_string": "1", "new_string": "6 * 7"})
        ran = await client.call_tool("exec", {"command": "python a.py"})
        assert (ran.is_error, ran.content[0].text) == (False, "42\n[exit code 0]")
        assert (await client.call_tool("read", {})).is_error
    audited = [(event["tool"], event["via"]) for event in server.events(workspace, "tool.started")]
    assert audited == [(tool, "mcp") for tool in ("write", "edit", "exec", "read")]
