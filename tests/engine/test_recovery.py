import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chat import Chat
from tests.support.model import Reply, call, together
from tests.support.server import Server, alive
from tests.support.waiting import wait_for


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_runs_go_on_after_a_restart_and_no_command_runs_twice(start_server, model, how):
    server = start_server(**model.environment("anthropic"))
    working, talking = Chat(server), Chat(server)
    model.script(
        call("exec", command="echo finished >> log"),
        together(
            call("exec", command="echo interrupted >> log; touch begun; sleep 600"),
            call("exec", command="echo waiting >> log"),
        ),
        "Worked.",
        prompt="Work",
    )
    model.script("Followed.", prompt="Follow")
    model.script(Reply("Lost words", gate=model.gate()), "New words", prompt="Talk")
    talking.sh("mkdir AGENTS.md")
    work, follow, talk = working.send("Work"), working.send("Follow"), talking.send("Talk")
    working.wait_for_file("begun")
    wait_for(lambda: talking.events("message.delta"))

    server.stop(how)
    server.start()

    assert working.wait(work)["output"] == "Worked."
    assert working.wait(follow)["output"] == "Followed."
    assert working.sh("cat log").split() == ["finished", "interrupted", "waiting"]
    assert len(model.asked("Work")) == 3
    [request] = model.asked("Follow")
    assert "has not repeated it" in request.said("tool")[1]
    assert request.said("assistant")[-1] == "Worked."
    assert len(working.events("run.started")) == 2
    assert len(working.events("tool.started")) == 3
    told = {event["call_id"]: event["text"] for event in working.events("tool.finished")}
    assert told == {message["tool_call_id"]: message["content"] for message in working.messages("tool")}
    numbers = [event["seq"] for event in server.events(working.workspace)]
    assert numbers == list(range(1, len(numbers) + 1))

    assert talking.wait(talk)["output"] == "New words"
    assert len({event["message_id"] for event in talking.events("message.delta")}) == 2
    assert len(talking.events("run.warning")) == 1
    assert "Traceback" not in server.log


@pytest.mark.slow
def test_an_interrupted_read_is_repeated_even_if_the_queue_was_lost(tmp_path, model):
    server = Server(tmp_path / "a ? 100% odd name", **model.environment()).start()
    try:
        chat = Chat(server)
        chat.sh("echo plum > fruit")
        frozen = server.descendants()

        def read_from_a_frozen_sandbox(request):
            for process in frozen:
                process.suspend()
            return call("read", path="fruit")

        model.script(read_from_a_frozen_sandbox, "One.", "Two.")
        first, second = chat.send("First"), chat.send("Second")
        wait_for(lambda: chat.events("tool.started"))
        assert [message["ok"] for message in chat.messages("tool")] == [None]
        server.kill()
        (server.data_dir / "workflows.db").unlink()
        for companion in server.data_dir.glob("workflows.db-*"):
            companion.unlink()

        server.start()

        assert not any(map(alive, frozen))
        assert (chat.wait(first)["output"], chat.wait(second)["output"]) == ("One.", "Two.")
        assert "plum" in model.requests[1].said("tool")[0]
    finally:
        server.stop()


@pytest.mark.slow
def test_a_damaged_queue_fails_runs_and_not_the_server(start_server, model):
    chat = Chat(start_server(**model.environment()))
    queue = chat.server.data_dir / "workflows.db"
    queue.write_text("not a database\n" * 100)
    assert "workflows.db" in chat.ask("Hello", "failed")["error"]["message"]
    queue.unlink()
    model.script("Hello.")
    chat.ask("Again")


@pytest.mark.slow
def test_a_server_without_a_model_leaves_an_interrupted_run_to_the_next(start_server, model):
    server = start_server(**model.environment())
    chat = Chat(server)
    model.script(call("exec", command="touch begun; sleep 600"), "Done.")
    run = chat.send("Work")
    chat.wait_for_file("begun")
    server.kill()

    named = server.env.pop("ROOST_MODEL")
    Chat(server.start()).ask("Hello", "failed")
    assert server.api.get(f"/runs/{run}").json()["status"] == "running"
    server.stop()

    server.env["ROOST_MODEL"] = named
    server.start()
    assert chat.wait(run)["output"] == "Done."


@pytest.mark.slow
def test_a_run_that_was_being_cancelled_does_not_come_back(start_server, model):
    server = start_server(**model.environment("anthropic"))
    chat = Chat(server)
    chat.declare(
        "hooks/end.yaml",
        "events: [run_end]\nmatcher: cancelled\nhandler: {type: command, command: touch ending; sleep 600}",
    )
    model.script(call("exec", command="touch begun; sleep 600"), "Went on.")
    run = chat.send("Work")
    chat.wait_for_file("begun")
    with ThreadPoolExecutor() as pool:
        pool.submit(chat.cancel, run)
        chat.wait_for_file("ending")
        server.kill()
    server.start()
    chat.wait(run, "cancelled")
    assert len(model.requests) == 1


@pytest.mark.slow
def test_what_others_did_while_a_run_waited_is_not_its_work_after_a_crash(start_server, model):
    server = start_server(**model.environment("anthropic"))
    chat = Chat(server, server.create(settings={"approval": {"default": "ask"}}))
    model.script(call("exec", command="touch theirs"), "Done.")
    run = chat.send("Work")
    [approval] = chat.pending()
    server.kill()
    (server.copy_of(chat.workspace) / "mine").touch()  # as a write that no checkpoint had reached
    server.start()
    chat.decide(approval)
    chat.wait(run)
    server.call("POST", f"{chat.path}/rewind", json={"run": run})
    assert chat.sh("ls") == "mine\n"


@pytest.mark.slow
def test_a_subagent_goes_on_after_a_restart_while_another_waits(start_server, model):
    server = start_server(**model.environment("anthropic"))
    rules = [{"tool": "write", "decision": "ask"}]
    chat = Chat(server, server.create(settings={"approval": {"rules": rules}}))
    chat.agent("default", "subagents: [aide]")
    chat.agent("aide", "mode: subagent")
    tasks = [call("delegate", agent="aide", task=task) for task in ("Ask", "Toil")]
    model.script(together(*tasks), "Done.", prompt="Work")
    model.script(call("write", path="a", content=""), "Asked.", prompt="Ask")
    toil = [call("exec", command="touch begun; sleep 600"), call("exec", command="touch resumed"), "Toiled."]
    model.script(*toil, prompt="Toil")
    run = chat.send("Work")
    chat.pending()
    chat.wait_for_file("begun")
    server.kill()
    server.start()
    chat.wait_for_file("resumed")
    chat.decide(chat.pending()[0])
    chat.wait(run)
    assert chat.told() == ["Asked.", "Toiled."]
