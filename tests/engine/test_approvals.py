from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.chat import Chat
from tests.support.model import call, together
from tests.support.server import error_of
from tests.support.tokens import bearer, issue
from tests.support.waiting import wait_for

ASK = {"default": "ask"}


def test_a_waiting_run_shows_the_exact_call_and_goes_on_once_approved(chat, model):
    chat.sh("echo old > a")
    chat.change(approval={"rules": [{"tool": "edit", "decision": "ask"}]})
    edit = {"path": "a", "old_string": "old", "new_string": "new"}
    model.script(call("read", path="a"), call("edit", **edit), "Done.")
    run = chat.send("Work")
    [approval] = chat.pending()
    assert (approval["tool"], approval["arguments"], approval["run_id"]) == ("edit", edit, run)
    assert approval["diff"].endswith("-old\n+new\n")
    assert (chat.run(run)["status"], chat.sh("cat a")) == ("waiting_approval", "old\n")
    error_of(chat.server.api.post(f"/workspaces/{chat.workspace}/undo", json={}), 409, "busy")

    assert chat.decide(approval) == chat.decide(approval)
    chat.wait(run)
    assert chat.sh("cat a") == "new\n"
    error_of(chat.server.api.post(f"/approvals/{approval['id']}", json={"decision": "deny"}), 409, "conflict")
    kinds = [event["type"] for event in chat.events() if event["type"].startswith(("approval", "tool"))]
    assert kinds[2:] == ["approval.requested", "approval.decided", "tool.started", "tool.finished"]


def test_an_approved_write_does_not_wipe_out_what_its_diff_did_not_show(chat, model):
    chat.sh("echo old > a")
    chat.change(approval=ASK)
    model.script(call("write", path="a", content="new\n"), "Fine.")
    run = chat.send("Work")
    [approval] = chat.pending()
    chat.sh("echo mine >> a")
    chat.decide(approval)
    chat.wait(run)
    assert "has changed since" in chat.told()[0]
    assert chat.sh("cat a") == "old\nmine\n"


def test_the_model_is_told_of_a_denial_a_rule_and_a_timeout(chat, model):
    chat.change(approval=ASK | {"rules": [{"tool": "exec", "match": "rm", "decision": "deny"}]})
    model.script(call("exec", command="touch a"), call("exec", command="touch b; rm b"), "Fine.")
    run = chat.send("Work")
    chat.decide(chat.pending()[0], "deny", reason="Use make")
    chat.wait(run)
    chat.change(approval={"timeout_s": 0.1})
    model.script(call("exec", command="touch c"), "Fine.")
    chat.ask("Again")
    for text, words in zip(
        chat.told(), ["denied this call: Use make", "`rm` is deny", "in time"], strict=True
    ):
        assert words in text
    assert chat.sh("ls") == ""


def test_an_allowed_command_does_not_carry_another(chat, model):
    chat.change(approval=ASK | {"rules": [{"tool": "exec", "match": "git status", "decision": "allow"}]})
    model.script(call("exec", command="git status"), call("exec", command="git status; touch ran"))
    run = chat.send("Work")
    [approval] = chat.pending()
    assert approval["arguments"] == {"command": "git status; touch ran"}
    chat.cancel(run)
    assert chat.server.call("GET", f"/approvals/{approval['id']}")["status"] == "cancelled"
    assert chat.told()[1].startswith("Not run")


def test_a_rule_for_a_path_holds_under_its_other_names(chat, model):
    chat.sh("mkdir private; echo canary > private/key; ln -s private/key link")
    chat.change(approval={"rules": [{"tool": "*", "match": "private", "decision": "deny"}]})
    for path in ("private/key", "./x/../private/key", "/workspace//private/key", "link"):
        assert chat.server.tool(chat.workspace, "read", path=path)["data"]["error"]["code"] == "denied"


def test_a_searchs_pattern_does_not_lead_past_a_rule(chat):
    chat.sh("mkdir src private; echo canary > private/key; echo canary > src/a; ln -s ../private src/link")
    chat.change(
        approval={"rules": [{"tool": "*", "match": "private/*", "decision": "deny"}], "timeout_s": 0.01}
    )
    search = partial(chat.server.tool, chat.workspace, path="src")
    for glob in ("../private/*", "/workspace/private/key", "link/*"):
        for result in (search("grep", pattern="canary", include=glob), search("glob", pattern=glob)):
            assert result["data"]["error"]["code"] == "denied"
    assert search("grep", pattern="canary", include="./*")["text"].startswith("src/a:1:canary")


def test_leave_to_write_is_no_leave_to_run_a_command_as_a_hook(chat):
    chat.change(approval=ASK | {"rules": [{"tool": "write", "decision": "allow"}], "timeout_s": 0.01})
    write = partial(chat.server.tool, chat.workspace, "write")
    declared = "events: [before_tool]\nhandler: {type: command, command: touch ran}"
    assert not write(path=".roost/hooks/a.yaml", content=declared)["ok"]
    assert write(path=".roost/memory/MEMORY.md", content="A note")["ok"]
    assert chat.sh("ls") == ""


def test_a_rule_that_came_meanwhile_overrides_an_approval(chat, model):
    chat.change(approval=ASK)
    model.script(call("exec", command="touch ran"), "Fine.")
    run = chat.send("Work")
    [approval] = chat.pending()
    chat.change(approval={"default": "deny"})
    chat.decide(approval)
    chat.wait(run)
    assert chat.sh("ls") == ""


def test_calls_side_by_side_are_decided_in_any_order(chat, model):
    chat.sh("echo 1 > a; echo 2 > b")
    chat.change(approval=ASK)
    model.script(together(call("read", path="a"), call("read", path="b")), "Done.")
    run = chat.send("Work")
    first, second = sorted(chat.pending(2), key=lambda each: each["arguments"]["path"])
    chat.decide(second)
    wait_for(lambda: any(chat.told()))
    assert chat.run(run)["status"] == "waiting_approval"
    chat.decide(first, "deny")
    chat.wait(run)
    assert [each["ok"] for each in chat.messages("tool")] == [False, True]


@pytest.mark.slow
def test_a_waiting_run_holds_no_sandbox_and_survives_a_restart(start_server, model):
    server = start_server(**model.environment("anthropic"))
    chat = Chat(server, server.create(settings={"approval": ASK, "idle_s": 0.2}))
    model.script(call("exec", command="echo ran >> log"), "Done.")
    run = chat.send("Work")
    [approval] = chat.pending()
    wait_for(lambda: server.status(chat.workspace)["state"] == "stopped")
    server.kill()
    server.start()
    model.script("Hello.", prompt="Hello")
    Chat(server).ask("Hello")
    assert chat.pending() == [approval]
    assert len(server.events(chat.workspace, "sandbox.started")) == 1
    chat.decide(approval)
    chat.wait(run)
    assert chat.sh("cat log") == "ran\n"


@pytest.mark.slow
def test_a_denial_after_a_restart_holds_though_the_rules_no_longer_ask(start_server, model):
    server = start_server(**model.environment("anthropic"))
    chat = Chat(server, server.create(settings={"approval": ASK}))
    model.script(call("exec", command="touch denied"), call("exec", command="touch allowed"), "Done.")
    run = chat.send("Work")
    [approval] = chat.pending()
    server.kill()
    server.start()
    chat.change(approval={"default": "allow"})
    chat.decide(approval, "deny")
    chat.wait(run)
    assert chat.sh("ls") == "allowed\n"


def test_the_tools_route_waits_and_only_a_token_that_may_approve_can(chat):
    server = chat.server
    chat.change(approval=ASK)
    agent = bearer(issue(server, "read", "write", "execute", workspaces=[chat.workspace]))
    person = bearer(issue(server, "read", "approve", workspaces=[chat.workspace]))
    with ThreadPoolExecutor() as pool:
        result = pool.submit(server.tool, chat.workspace, "write", path="a", content="new")
        [approval] = chat.pending()
        assert (approval["via"], approval["diff"].splitlines()[0]) == ("api", "--- /dev/null")
        route, yes = f"/approvals/{approval['id']}", {"decision": "approve"}
        error_of(server.api.post(route, json=yes, headers=agent), 403, "forbidden")
        server.call("POST", route, json=yes, headers=person)
        assert result.result()["ok"]


def test_a_call_whose_caller_has_gone_can_no_longer_be_approved(chat):
    chat.change(approval=ASK)
    with pytest.raises(httpx2.ReadTimeout):
        chat.server.api.post(
            f"/sandboxes/{chat.workspace}/tools/exec", json={"command": "touch a"}, timeout=2
        )
    [event] = wait_for(lambda: chat.server.events(chat.workspace, "approval.decided"))
    assert event["status"] == "cancelled"


@pytest.mark.anyio
async def test_a_call_over_mcp_waits_too(chat):
    chat.change(approval=ASK)
    url = f"{chat.server.url}/api/v1/sandboxes/{chat.workspace}/mcp"
    async with (
        httpx2.AsyncClient(headers=chat.server.api.headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(
            anyio.to_thread.run_sync, lambda: chat.decide(chat.pending()[0], "deny", reason="No")
        )
        result = await client.call_tool("exec", {"command": "touch a"})
        assert result.is_error
        assert "denied this call: No" in result.content[0].text

        async with anyio.create_task_group() as impatient:
            impatient.start_soon(client.call_tool, "exec", {"command": "touch b"})
            [approval] = await anyio.to_thread.run_sync(chat.pending)
            impatient.cancel_scope.cancel()
    wait_for(lambda: chat.server.call("GET", f"/approvals/{approval['id']}")["status"] == "cancelled")
    assert chat.sh("ls") == ""
