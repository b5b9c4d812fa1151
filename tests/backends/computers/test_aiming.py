"""Tools that are aimed at a computer's root, and which calls on a computer ask."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.model import call
from tests.support.server import Server, alive
from tests.support.waiting import wait_for

ANYTHING = {"rules": [{"tool": "*", "computer": "*", "decision": "allow"}]}


@pytest.fixture
def workspace(server):
    """It lives on the server, and has bound the shared computer."""
    yield (made := Server.create(server, settings={"computers": ["laptop"], "approval": ANYTHING}))
    server.call("DELETE", f"/workspaces/{made}")


@pytest.fixture
def aimed(server, workspace):
    return partial(server.tool, workspace, computer="laptop")


def pending(server, workspace):
    query = {"workspace": workspace, "status": "pending"}
    return wait_for(lambda: server.call("GET", "/approvals", params=query)["items"])[0]


def test_the_tools_name_the_computers_only_while_some_are_bound(server, workspace):
    def offered():
        tools = server.call("GET", f"/sandboxes/{workspace}/tools")["items"]
        arguments = {tool["name"]: tool["input_schema"]["properties"].get("computer") for tool in tools}
        return {name: argument["enum"] for name, argument in arguments.items() if argument}

    assert offered() == {
        name: ["laptop"] for name in ("exec", "process", "read", "write", "edit", "glob", "grep")
    }
    assert server.tool(workspace, "read", path="a", computer="other")["data"]["error"]["code"] == "forbidden"
    server.change(workspace, computers=[])
    assert offered() == {}


def test_each_tool_works_in_the_root_on_record_and_outside_the_history(server, workspace, aimed, sh):
    server.change(workspace, env={"PRIVATE": "the workspace's"})
    assert aimed("write", path="notes/a.txt", content="old\n")["ok"]
    assert aimed("edit", path="notes/a.txt", old_string="old", new_string="new")["ok"]
    assert (server.computer.root / "notes/a.txt").read_text() == "new\n"
    assert "new" in aimed("read", path="notes/a.txt")["text"]
    assert "notes/a.txt" in aimed("glob", pattern="**/*.txt")["text"]
    assert "notes/a.txt" in aimed("grep", pattern="new")["text"]
    assert aimed("exec", command="cat notes/*; printenv PRIVATE")["data"]["stdout"] == "new\n"
    process = aimed("exec", command="cat", background=True)["data"]["process_id"]
    assert process in aimed("process", action="list")["text"]
    assert process not in server.tool(workspace, "process", action="list")["text"]

    assert (sh("ls"), server.snapshots(workspace)) == ("", [])
    places = [event["computer"] for event in server.events(workspace, "tool.")]
    assert places == ["laptop"] * 16 + [None] * 2
    assert [event["computer"] for event in server.events(workspace, "file.")] == ["laptop"] * 2


def test_its_commands_keep_to_the_workspaces_network_and_end_with_the_binding(server, workspace, aimed):
    def sleeper():
        aimed("exec", command="exec -a unusual sleep 600", background=True)
        return wait_for(
            lambda: [each for each in server.descendants("sleep") if "unusual" in each.cmdline()]
        )[0]

    first = sleeper()
    server.change(workspace, network={"mode": "none"})
    aimed("exec", command="""python -c 'import urllib.request as r; r.urlopen("http://nowhere.invalid")'""")
    [refused] = wait_for(lambda: server.events(workspace, "network.refused"))
    assert (refused["host"], refused["computer"], alive(first)) == ("nowhere.invalid", "laptop", True)
    server.call("POST", f"/sandboxes/{workspace}/stop")
    assert not alive(first)
    second = sleeper()
    server.change(workspace, computers=[])
    wait_for(lambda: not alive(second))


def test_hooks_see_and_can_block_it(server, workspace, aimed):
    handler = {"type": "command", "command": "! grep -q laptop || exit 2"}
    server.change(workspace, hooks=[{"name": "wary", "events": ["before_tool"], "handler": handler}])
    assert aimed("write", path="blocked", content="")["data"]["error"]["code"] == "blocked"
    assert server.tool(workspace, "write", path="blocked", content="")["ok"]


@pytest.mark.parametrize("lives_there", [False, True])
def test_a_change_asks_unless_a_rule_for_the_computer_allows_it(server, workspace, lives_there):
    rules = [
        {"tool": "*", "decision": "allow"},
        {"tool": "exec", "match": "touch *", "decision": "allow"},
        {"tool": "*", "computer": "desktop", "decision": "allow"},
        {"tool": "exec", "match": "ls", "computer": "lap*", "decision": "allow"},
        {"tool": "*", "match": ".env", "decision": "deny"},
    ]
    server.change(
        workspace, approval={"rules": rules, "timeout_s": 30}, **(server.computer.home if lives_there else {})
    )
    tool = partial(server.tool, workspace, **({} if lives_there else {"computer": "laptop"}))
    assert tool("exec", command="ls")["ok"]
    assert tool("process", action="list")["ok"]
    assert tool("read", path=".env")["data"]["error"]["code"] == "denied"
    folder = server.copy_of(workspace) if lives_there else server.computer.root
    (folder / "shown").write_text("old\n")
    (folder / "shown").chmod(0o666)
    assert "old" in tool("read", path="shown")["text"]
    with ThreadPoolExecutor() as pool:
        for work, decision in (
            (partial(tool, "exec", command="touch denied"), "deny"),
            (partial(tool, "edit", path="shown", old_string="old", new_string="new"), "deny"),
            (partial(tool, "write", path="approved", content="yes"), "approve"),
        ):
            result, approval = pool.submit(work), pending(server, workspace)
            assert "on the computer laptop" in approval["cause"]
            assert approval["tool"] != "edit" or approval["diff"].endswith("-old\n+new\n")
            server.call("POST", f"/approvals/{approval['id']}", json={"decision": decision})
            assert result.result()["ok"] == (decision == "approve")
    assert ((folder / "approved").exists(), (folder / "denied").exists()) == (True, False)


def test_a_rule_for_a_computer_allows_nothing_in_the_workspace(server, workspace):
    server.change(workspace, approval={"default": "deny"})
    assert server.tool(workspace, "exec", command="true")["data"]["error"]["code"] == "denied"
    assert server.tool(workspace, "exec", command="true", computer="laptop")["ok"]


@pytest.mark.slow
def test_a_model_is_told_of_the_computer_and_that_it_is_offline(chat, model, connect):
    computer = connect("--unisolated-commands", to=chat.server, isolated=False, files={"todo": "milk"})
    chat.change(computers=[computer.name], approval=ANYTHING, network={"mode": "none"})
    read = call("read", path="todo", computer=computer.name)
    model.script(read, call("exec", command="true", computer=computer.name), "Done.")
    chat.ask("Work")
    computer.go_offline()
    chat.sh("echo fallback > todo")
    model.script(read, "Done.")
    chat.ask("Again")
    for text, words in zip(chat.told(), ["milk", "cannot honour network", "is offline"], strict=True):
        assert words in text
