from tests.support.chat import in_each_format, until
from tests.support.model import Reply, call, together
from tests.support.server import error_of
from tests.support.waiting import wait_for

LINGER = call("exec", command="echo $$ > pid.new; mv pid.new pid; sleep 600")


def is_lingering(chat):
    return chat.server.run(chat.workspace, "kill -0 $(cat pid)")["exit_code"] == 0


@in_each_format
def test_cancel_during_a_tool_ends_it_and_leaves_a_valid_history(chat, model):
    model.script(together(LINGER, call("write", path="never", content="x")), "Stopped.")
    run = chat.send("Work")
    chat.wait_for_file("pid")
    assert is_lingering(chat)

    assert chat.cancel(run)["status"] == "cancelled"

    assert not is_lingering(chat)
    assert [event["type"] for event in chat.events()][-2:] == ["tool.finished", "run.finished"]
    chat.ask("What happened?")
    during, after = model.requests[-1].said("tool")
    assert "partly run" in during
    assert after.startswith("Not run")
    assert chat.sh("ls") == "pid\n"


def test_cancel_during_a_reply_drops_it_and_lets_the_next_run_start(chat, model):
    model.script(Reply("Half said", gate=model.gate()), "Second.")
    first, second = chat.send("First"), chat.send("Second")
    wait_for(lambda: chat.events("message.delta"))
    chat.cancel(first)
    assert chat.wait(second)["output"] == "Second."
    assert model.requests[-1].said("assistant") == []


def test_a_message_cancelled_in_the_queue_never_reaches_the_model(chat, model):
    gate = model.gate()
    model.script(Reply("One.", gate=gate), "Three.")
    _, withdrawn, third = chat.send("First"), chat.send("Withdrawn"), chat.send("Third")
    cancelled = chat.cancel(withdrawn)
    assert (cancelled["status"], cancelled["started_at"]) == ("cancelled", None)
    gate.set()
    chat.wait(third)
    assert model.requests[-1].said("user") == ["First", "Third"]


def test_cancelling_a_run_that_has_ended_changes_nothing(chat, model):
    model.script("Done.")
    run = chat.ask("Work")
    assert chat.cancel(run["id"]) == run
    assert len(chat.events("run.finished")) == 1


def test_deleting_a_session_ends_its_runs_and_its_stream(chat, model):
    model.script(LINGER)
    running, _ = chat.send("Work"), chat.send("More")
    chat.wait_for_file("pid")
    with chat.stream() as events:
        assert chat.server.api.delete(chat.path).status_code == 204
        seen = until(events, "session.deleted")
        assert list(events) == []
    assert [event["status"] for event in seen if event["type"] == "run.finished"] == ["cancelled"] * 2
    assert not is_lingering(chat)
    assert len(model.requests) == 1
    error_of(chat.server.api.get(f"/runs/{running}"), 404, "not_found")


def test_deleting_a_workspace_ends_its_runs(chat, model):
    model.script(LINGER)
    chat.send("Work")
    chat.send("More")
    chat.wait_for_file("pid")
    assert chat.server.api.delete(f"/workspaces/{chat.workspace}").status_code == 204
    error_of(chat.server.api.get(chat.path), 404, "not_found")
    assert len(model.requests) == 1
