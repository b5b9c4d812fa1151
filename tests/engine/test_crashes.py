"""`kill -9` after every commit, and every change to the store, of a run that uses most of the engine."""

import itertools

import httpx2
import pytest

from tests.support.chat import Chat
from tests.support.model import call, together
from tests.support.server import Crashing
from tests.support.waiting import wait_for

STEPS = [
    call("exec", command="echo one >> log"),
    together(
        call("read", path="seed"), call("glob", pattern="*"), call("write", path="made", content="whole")
    ),
    call("delegate", agent="aide", task="Help"),
    "Done.",
]
HELP = [call("exec", command="echo two >> log"), "Helped."]


def by_progress(steps):
    """A model that goes by the history, and so can be asked twice."""
    return [lambda request: steps[len(request.said("assistant"))]] * 1000


@pytest.fixture
def server(tmp_path, model):
    own = Crashing(tmp_path / "data", **model.environment("anthropic")).start()
    yield own
    own.stop()


def drive(chat):
    """Send the message and approve its call, as a client would that is not sure what has arrived."""
    server = chat.server
    run = server.call(
        "POST", f"{chat.path}/messages", json={"content": "Work"}, headers={"Idempotency-Key": "k"}
    )

    def has_ended():
        for each in server.call("GET", "/approvals", params={"status": "pending"})["items"]:
            chat.decide(each)
        return chat.run(run["run_id"])["finished_at"]

    wait_for(has_ended)
    return run["run_id"]


def check_told(events, messages):
    """Numbers without gaps are not enough: the events must tell all that the history does."""
    replies = [each["id"] for each in messages if each["role"] == "assistant"]
    assert [each["message_id"] for each in events if each["type"] == "message.completed"] == replies
    for result in (each for each in messages if each["role"] == "tool"):
        told = [
            each
            for each in events
            if each["type"].startswith("tool.") and each["call_id"] == result["tool_call_id"]
        ]
        assert (told[0]["type"], told[-1]["type"]) == ("tool.started", "tool.finished")
        assert (told[-1]["ok"], told[-1]["text"]) == (result["ok"], result["content"])


@pytest.mark.timeout(600)  # some forty restarts
@pytest.mark.slow
def test_a_run_finishes_wherever_the_server_is_killed(server, model):
    model.script(*by_progress(STEPS), prompt="Work")
    model.script(*by_progress(HELP), prompt="Help")
    rules = [{"tool": "write", "decision": "ask"}]
    for point in itertools.count():
        chat = Chat(server, server.create(settings={"approval": {"rules": rules}}))
        chat.agent("default", "subagents: [aide]")
        chat.agent("aide", "mode: subagent")
        chat.sh("echo plum > seed")
        server.snapshot(chat.workspace)
        server.crash_after(point)
        try:
            drive(chat)
            survived = True
        except httpx2.TransportError:
            survived = False
        server.restart()

        run = chat.wait(drive(chat))
        assert run["output"] == "Done."
        messages = chat.messages()
        assert [each["role"][0] for each in messages] == list("uatatttata")
        calls = [each["id"] for message in messages for each in message["tool_calls"]]
        assert calls == [each["tool_call_id"] for each in messages if each["role"] == "tool"]
        events = server.events(chat.workspace)
        assert [each["seq"] for each in events] == list(range(1, len(events) + 1))
        kinds = [each["type"] for each in chat.events()]
        once = (
            "run.queued",
            "run.started",
            "approval.requested",
            "approval.decided",
            "run.delegated",
            "run.finished",
        )
        assert [kind for kind in kinds if kind in once] == list(once)
        assert kinds[-1] == "run.finished"
        check_told(chat.events(), messages)

        [delegated] = chat.events("run.delegated")
        helped = server.call("GET", f"/runs/{delegated['child_run_id']}/steps")["items"][1]
        first, read, _, wrote, reported = chat.messages("tool")
        assert "plum" in read["content"]
        assert reported["content"] == "Helped."
        log = chat.sh("cat log 2> /dev/null || true").split()
        for result, word in ((first, "one"), (helped, "two")):
            assert log.count(word) == 1 if result["ok"] else log.count(word) <= 1
        assert all(each["ok"] or "has not repeated it" in each["content"] for each in (first, helped, wrote))
        assert not wrote["ok"] or chat.sh("cat made") == "whole"
        saved = {actor["call_id"] for each in server.snapshots(chat.workspace) for actor in each["actors"]}
        for result in (first, helped, wrote):  # a call's result and its checkpoint are one commit
            assert result["ok"] == (result["tool_call_id"] in saved)
        assert run["usage"]["output_tokens"] == 10 * (len(STEPS) + len(HELP))
        server.call("DELETE", f"/workspaces/{chat.workspace}")
        if survived:
            break
    assert point > 25
    server.check()
    assert "Traceback" not in server.log, server.log


@pytest.mark.slow
def test_a_rewind_takes_back_both_files_and_conversation_or_neither(server, model):
    model.script(*by_progress([call("exec", command="rm old; touch a b"), "Done."]))
    for point in itertools.count():
        chat = Chat(server)
        chat.sh("touch old")
        run = chat.ask("Work")["id"]
        server.crash_after(point)
        try:
            survived = server.call("POST", f"{chat.path}/rewind", json={"run": run})
        except httpx2.TransportError:
            survived = False
        server.restart()

        files = chat.sh("ls").split()  # the next use of the files finishes a rewind that was cut short
        found = files, len(chat.messages())
        assert found == (["old"], 0) or (found == (["a", "b"], 4) and not survived)
        server.call("DELETE", f"/workspaces/{chat.workspace}")
        if survived:
            break
    assert point > 2
    assert "Traceback" not in server.log, server.log
