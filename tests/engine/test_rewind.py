import pytest

from tests.support.model import call
from tests.support.server import error_of
from tests.support.waiting import wait_for


@pytest.fixture
def runs(chat, model):
    for word in ("one", "two", "three"):
        model.script(call("exec", command=f"echo {word} >> log; touch {word}"), f"Did {word}.", prompt=word)
    return [chat.ask(word)["id"] for word in ("one", "two", "three")]


def rewind(chat, run, **options):
    return chat.server.api.post(f"{chat.path}/rewind", json={"run": run, **options})


def test_files_and_conversation_go_back_together_and_others_work_stays(chat, model, runs):
    chat.sh("touch mine")
    assert rewind(chat, runs[1]).json()["run_ids"] == runs[1:]
    assert chat.sh("ls; cat log").split() == ["log", "mine", "one", "one"]
    assert [each["content"] for each in chat.messages("user")] == ["one"]
    assert [chat.run(run)["rewound"] for run in runs] == [False, True, True]
    model.script("Fine.")
    chat.ask("four")
    assert model.requests[-1].said("user") == ["one", "four"]
    error_of(rewind(chat, runs[1]), 409, "conflict")
    assert chat.server.call("POST", f"/workspaces/{chat.workspace}/undo", json={})["run_id"] == runs[0]


@pytest.mark.slow
def test_it_refuses_over_someone_elses_change_unless_forced(chat, runs):
    chat.sh("echo mine >> log")
    assert "log" in error_of(rewind(chat, runs[0]), 409, "conflict")["message"]
    assert rewind(chat, runs[0], dry_run=True).json()["conflicts"] == ["log"]
    assert (len(chat.messages("user")), chat.sh("ls | wc -l")) == (3, "4\n")
    safety = rewind(chat, runs[0], force=True).json()["safety_snapshot_id"]
    assert (chat.messages(), chat.sh("ls")) == ([], "")
    chat.server.restore(chat.workspace, safety)
    assert chat.sh("tail -1 log") == "mine\n"


@pytest.mark.slow
def test_a_change_between_two_of_its_runs_is_someone_elses_too(chat, model, runs):
    chat.sh("echo mine >> log")
    model.script(call("exec", command="echo four >> log"), "Done.")
    chat.ask("four")
    error_of(rewind(chat, runs[2]), 409, "conflict")


@pytest.mark.slow
def test_it_takes_back_a_summary_and_a_run_that_was_undone(chat, model, runs):
    chat.server.call("POST", f"/workspaces/{chat.workspace}/undo", json={})
    model.script("A summary.", "Fine.")
    chat.wait(chat.server.call("POST", f"{chat.path}/compact")["run_id"])
    assert rewind(chat, runs[2]).is_success
    chat.ask("four")
    assert model.requests[-1].said("user") == ["one", "two", "four"]
    assert chat.sh("cat log").split() == ["one", "two"]


def test_it_takes_back_what_a_cancelled_command_had_done(chat, model):
    model.script(call("exec", command="touch begun; (sleep 600 &); sleep 600"))
    run = chat.send("Work")
    wait_for((chat.server.copy_of(chat.workspace) / "begun").exists)
    chat.cancel(run)
    assert rewind(chat, run).json()["deleted"] == 1


@pytest.mark.slow
def test_in_a_private_fork_it_leaves_the_workspace_alone(chat, model, runs):
    private = chat.another(scope="session")
    model.script(call("exec", command="rm log"), "Done.")
    assert rewind(private, private.ask("Tidy")["id"]).json()["added"] == 1
    assert chat.server.sh(private.sandbox, "cat log") == chat.sh("cat log")
    assert (private.messages(), len(chat.messages("user"))) == ([], 3)


def test_not_while_the_session_is_at_work_nor_for_anothers_run(chat, model, runs):
    error_of(rewind(chat.another(), runs[0]), 404, "not_found")
    model.script(call("exec", command="sleep 600"))
    chat.send("four")
    error_of(rewind(chat, runs[0]), 409, "busy")
