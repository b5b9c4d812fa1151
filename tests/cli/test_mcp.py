import base64
import json

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.cli.command import running
from tests.support.server import ROOST
from tests.support.waiting import PATIENCE_S, eventually

pytestmark = pytest.mark.anyio

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


@pytest.fixture(autouse=True)
def _patient_client(monkeypatch):
    """After ten seconds it would take a command that is still starting for one of the old protocol."""
    monkeypatch.setattr("mcp.client.session.DISCOVER_TIMEOUT_SECONDS", 4 * PATIENCE_S)


def mcp_client(roost, *arguments, mode="auto"):
    program, *words = [*ROOST, "mcp", *arguments]
    return Client(StdioServerParameters(command=program, args=words, env=roost.env, cwd=roost.cwd), mode=mode)


@pytest.mark.parametrize(("mode", "era"), [("legacy", "2025"), ("auto", "2026")])
async def test_tools_images_errors_and_cancellation(roost, server, workspace, mode, era):
    async def is_running():
        return running(server, workspace)

    async def has_ended():
        return not running(server, workspace)

    server.put(workspace, "dot.png", PNG)
    offered = [tool["name"] for tool in server.api.get(f"/sandboxes/{workspace}/tools").json()["items"]]
    async with mcp_client(roost, workspace, mode=mode) as client:
        assert client.protocol_version.startswith(era)
        assert [tool.name for tool in (await client.list_tools()).tools] == offered

        picture = await client.call_tool("read", {"path": "dot.png"})
        assert [base64.b64decode(part.data) for part in picture.content if part.type == "image"] == [PNG]
        assert (await client.call_tool("read", {"path": "absent"})).is_error

        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "exec", {"command": "sleep 600"})
            await eventually(is_running)
            meanwhile = await client.call_tool("exec", {"command": "echo 你好"})
            calls.cancel_scope.cancel()
        assert "你好" in meanwhile.content[0].text
        await eventually(has_ended, "the cancelled command to end")

        server.api.delete(f"/workspaces/{workspace}")
        with pytest.raises(MCPError, match="no workspace"):
            await client.call_tool("exec", {"command": "true"})


@pytest.mark.slow
async def test_an_attached_folder_is_served_also_after_the_background_server_has_left(alone):
    async with mcp_client(alone, "--attach", ".") as client:
        await client.call_tool("write", {"path": "a.txt", "content": "one"})
        alone.end_server()
        await client.call_tool("write", {"path": "a.txt", "content": " two", "mode": "append"})
    assert (alone.cwd / "a.txt").read_text() == "one two"


def test_a_missing_workspace_is_made_only_when_asked_and_piped_requests_are_answered(roost, server):
    assert "no workspace 'on-demand'" in roost.complaint("mcp", "on-demand")

    params = {"name": "write", "arguments": {"path": "a.txt", "content": "piped"}}
    request = json.dumps({"jsonrpc": "2.0", "id": "only", "method": "tools/call", "params": params})
    answers = roost.out("mcp", "on-demand", "--create", input=f"{request}\n".encode())
    assert json.loads(answers)["id"] == "only"
    assert server.get("on-demand", "a.txt") == b"piped"


def test_a_malformed_line_is_answered(roost, workspace):
    answers = roost.out("mcp", workspace, input=b'{bad\n{"jsonrpc": "2.0", "id": 5}\n').splitlines()
    assert [(each.get("id"), each["error"]["code"]) for each in map(json.loads, answers)] == [
        (None, -32700),
        (5, -32600),
    ]
