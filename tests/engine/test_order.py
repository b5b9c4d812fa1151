"""Runs wait for one another within a session, and for nothing across sessions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chat import Chat
from tests.support.model import Reply, call
from tests.support.waiting import wait_for


def test_a_queued_message_is_not_in_the_earlier_runs_prompt(chat, model):
    gate = model.gate()
    model.script(Reply("Looking now.", call("glob", pattern="*").calls, gate=gate), "One.", "Two.")
    first = chat.send("First")
    wait_for(lambda: model.requests)
    second = chat.send("Second")
    assert chat.run(second)["status"] == "queued"
    gate.set()

    assert (chat.wait(first)["output"], chat.wait(second)["output"]) == ("One.", "Two.")
    assert [request.said("user") for request in model.requests] == [["First"], ["First"], ["First", "Second"]]
    assert [message["run_id"] for message in chat.messages()] == [first] * 4 + [second] * 2


@pytest.mark.slow
def test_messages_sent_at_once_run_one_by_one_in_the_order_accepted(chat, model):
    model.script(*[lambda request: request.prompt] * 12)
    with ThreadPoolExecutor(6) as pool:
        for run in list(pool.map(chat.send, map(str, range(12)))):
            chat.wait(run)
    events = chat.events("run.")
    accepted = [event["run_id"] for event in events if event["type"] == "run.queued"]
    expected = [(kind, run) for run in accepted for kind in ("run.started", "run.finished")]
    assert [(event["type"], event["run_id"]) for event in events if event["type"] != "run.queued"] == expected


def test_sessions_of_one_workspace_run_side_by_side(chat, model):
    other = Chat(chat.server, chat.workspace)
    meet = "touch {}; until test -e {}; do sleep 0.05; done".format
    model.script(call("exec", command=meet("a", "b")), "Met b.", prompt="Be a")
    model.script(call("exec", command=meet("b", "a")), "Met a.", prompt="Be b")
    a, b = chat.send("Be a"), other.send("Be b")
    assert (chat.wait(a)["output"], other.wait(b)["output"]) == ("Met b.", "Met a.")
    assert [message["ok"] for message in chat.messages("tool") + other.messages("tool")] == [True, True]
    assert {event["run_id"] for event in chat.events()} == {a}
