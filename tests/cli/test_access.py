import pytest

from tests.support.tokens import issue


def test_a_token_is_made_used_listed_and_revoked(roost, workspace):
    token = roost.out(
        "token", "create", "ci", "-w", workspace, "--allow", "read,execute", "--ttl", "2h"
    ).strip()
    scoped = {"ROOST_TOKEN": token}
    assert roost.out("exec", workspace, "--", "echo", "hello", env=scoped) == "hello\n"
    assert "admin" in roost.complaint("token", "list", env=scoped)
    [listed] = [each for each in roost.json("token", "list") if each["workspaces"] == [workspace]]
    roost.out("token", "revoke", listed["id"])
    assert "revoked" in roost.complaint("ws", "list", env=scoped)


@pytest.mark.slow
def test_a_secret_comes_from_stdin_and_is_given_to_a_workspace(server, roost, workspace):
    roost.out("secret", "set", "index", input=b"from a pipe\n")
    roost.out("ws", "set", workspace, "env.KEY.secret=index")
    assert server.sh(workspace, 'printf %s "$KEY"') == "from a pipe"
    assert "index" in roost.out("secret", "list")
    assert workspace in roost.complaint("secret", "delete", "index")


def test_a_token_that_may_not_delete_is_still_told_why_no_session_began(agent, agent_server):
    token = issue(agent_server, "create", "read", "execute", workspaces=[])["token"]
    status, _, stderr = agent.run("run", "Go", "--agent", "absent", env={"ROOST_TOKEN": token})
    assert status == 1
    assert "stays, since the token may not delete it" in stderr
    assert "no usable agent 'absent'" in stderr
