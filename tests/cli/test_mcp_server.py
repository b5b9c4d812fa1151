from pathlib import Path

from tests.support import moody_server


def test_a_server_is_registered_bound_watched_and_removed(roost, workspace, put):
    put("moody.py", Path(moody_server.__file__).read_bytes())
    roost.out("mcp-server", "set", "m", "-e", "GIVEN=a=b", "--include", "env", "--", "python3", "moody.py")
    roost.out("mcp-server", "set", "broken", "--", "echo sorry >&2; exit 4")
    roost.out("ws", "set", workspace, "extensions.mcp_servers=m,broken")
    assert "python3 moody.py" in roost.out("mcp-server", "list")
    assert roost.json("mcp-server", "restart", workspace, "m")["tools"] == ["m__env"]

    status, _, stderr = roost.run("mcp-server", "restart", workspace, "broken")
    assert (status, "exited with code 4" in stderr, "sorry" in stderr) == (1, True, True)
    roost.out("mcp-server", "delete", "broken", "--yes")
    assert roost.out("mcp-server", "status", workspace).split()[-6:] == [
        "m",
        "server",
        "ready",
        "serve",
        "1",
        "0",
    ]
    roost.out("mcp-server", "delete", "m", "--yes")
    assert "no MCP server 'm'" in roost.complaint("mcp-server", "restart", workspace, "m")
