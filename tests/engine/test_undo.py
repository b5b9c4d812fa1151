import hashlib

import pytest

from tests.support.chat import Chat
from tests.support.model import call
from tests.support.needs import need_program
from tests.support.server import error_of
from tests.support.trees import last_checkpoint, listing, texts
from tests.support.waiting import wait_for


def work(chat, model, *steps, status="completed"):
    """A run of commands and replies."""
    model.script(*(call("exec", command=each) if isinstance(each, str) else each for each in steps), "Done.")
    return chat.ask("work", status)["id"]


def changed(chat, run):
    return {each["path"]: each["change"] for each in chat.server.call("GET", f"/runs/{run}/diff")["items"]}


def undo(chat, **body):
    return chat.server.api.post(f"/workspaces/{chat.workspace}/undo", json=body)


def files(chat):
    return texts(chat.server.copy_of(chat.workspace))


def test_undo_takes_back_one_run_after_another(chat, model):
    chat.sh("mkdir -p d/e; echo 0 > d/e/f; echo 0 > a; echo 0 > swap; ln -s a link")
    states = [listing(chat.server.copy_of(chat.workspace), folder_times=False)]
    first = work(
        chat,
        model,
        call("edit", path="link", old_string="0", new_string="1"),
        "rm -r d swap; mkdir -p swap/in; echo > swap/in/x",
    )
    states.append(listing(chat.server.copy_of(chat.workspace), folder_times=False))
    second = work(chat, model, "echo > temporary; chmod 700 swap", "rm temporary; mkdir new", "echo > new/f")
    work(chat, model, "ls")
    assert changed(chat, first) == {
        "a": "modified",
        "d/e/f": "deleted",
        "swap": "modified",
        "swap/in/x": "added",
    }
    assert changed(chat, second) == {"new/f": "added", "swap": "modified"}
    for run in (second, first):
        assert undo(chat).json()["run_id"] == run
        assert listing(chat.server.copy_of(chat.workspace), folder_times=False) == states.pop()
    error_of(undo(chat), 409, "conflict")


def test_a_run_is_completed_only_with_its_files_and_its_home_in_the_store(chat, model):
    run = work(chat, model, "echo 1 > a; echo 1 > ~/h")
    tool, end = chat.server.snapshots(chat.workspace)
    assert (tool["actors"][0]["run_id"], end["reason"]) == (run, "run_end")
    assert last_checkpoint(chat.server, chat.workspace) == {"a": b"1\n"}


def test_what_others_change_during_a_run_is_not_the_runs(chat, model):
    def between(_):
        chat.sh("echo user > between")
        return call(
            "exec", command="echo run > own; touch /tmp/began; until test -e during; do sleep 0.02; done"
        )

    model.script(call("write", path="dir/first", content="run"), between, "Done.")
    run = chat.send("work")
    wait_for(lambda: chat.server.api.get(f"/sandboxes/{chat.workspace}/files?path=/tmp/began").is_success)
    error_of(undo(chat), 409, "busy")
    chat.server.put(chat.workspace, "during", "user")
    chat.wait(run)
    chat.server.put(chat.workspace, "dir/after", "user")
    assert changed(chat, run) == {"dir/first": "added", "own": "added"}
    undo(chat).raise_for_status()
    assert files(chat) == {"between": "user\n", "during": "user", "dir/after": "user"}


@pytest.mark.parametrize(
    ("option", "left"), [("force", {"both": "0\n"}), ("skip_conflicts", {"both": "user\n"})]
)
def test_files_that_someone_has_changed_since_are_refused(chat, model, option, left):
    chat.sh("echo 0 > both")
    work(chat, model, "echo run > both; echo run > own")
    chat.sh("echo user > both")
    assert "both" in error_of(undo(chat), 409, "conflict")["message"]
    assert undo(chat, dry_run=True).json()["conflicts"] == ["both"]
    assert files(chat) == {"both": "user\n", "own": "run\n"}
    assert undo(chat, **{option: True}).json()["conflicts"] == ["both"]
    assert files(chat) == left


def test_what_two_commands_may_each_have_done_takes_force(chat, model):
    model.script(call("exec", command="touch /tmp/began; until test -e theirs; do sleep 0.02; done"), "Done.")
    run = chat.send("work")
    chat.sh("until test -e /tmp/began; do sleep 0.02; done; echo > theirs")
    chat.wait(run)
    assert "theirs" in error_of(undo(chat), 409, "conflict")["message"]


def test_a_cancelled_run_can_be_undone(chat, model):
    model.script(call("exec", command="echo > half; touch /tmp/began; sleep 600"))
    run = chat.send("work")
    wait_for(lambda: chat.server.api.get(f"/sandboxes/{chat.workspace}/files?path=/tmp/began").is_success)
    chat.cancel(run)
    assert undo(chat).json()["run_id"] == run
    assert files(chat) == {}


def test_the_owners_edits_in_an_attached_folder_stay(start_server, model, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "code").write_text("old")
    server = start_server(ROOST_ALLOWED_ROOTS=project, ROOST_KEEP_CHECKPOINTS=1, **model.environment())
    chat = Chat(server, server.create(attach=str(project)))

    def while_it_thinks(_):
        (project / "meanwhile").write_text("owner")
        return call("write", path="made", content="run")

    work(chat, model, "echo run > code", while_it_thinks)
    (project / "afterwards").write_text("owner")
    server.call("POST", f"/sandboxes/{chat.workspace}/stop")
    server.collect()
    undo(chat).raise_for_status()
    assert texts(project) == {"code": "old", "meanwhile": "owner", "afterwards": "owner"}


@pytest.mark.slow
def test_what_a_call_did_before_a_crash_is_found_and_takes_force(start_server, model):
    chat = Chat(start_server(**model.environment()))
    model.script(call("exec", command="echo > early; sleep 600"), "Done.")
    run = chat.send("work")
    wait_for((chat.server.copy_of(chat.workspace) / "early").exists)
    chat.server.kill()
    chat.server.start()
    chat.wait(run)
    assert changed(chat, run) == {"early": "added"}
    undo(chat, force=True).raise_for_status()
    assert files(chat) == {}


def test_the_sandbox_stays_up_while_the_model_thinks_beyond_the_idle_limit(chat, model):
    def slowly(_):
        other = chat.server.create(settings={"idle_s": 0.2})
        chat.server.sh(other, "true")
        wait_for(lambda: chat.server.status(other)["state"] == "stopped")
        return call("exec", command="cat /tmp/scratch")

    chat.server.change(chat.workspace, idle_s=0.1)
    work(chat, model, "echo there > /tmp/scratch", slowly)
    assert "there" in chat.messages("tool")[-1]["content"]
    wait_for(lambda: chat.server.status(chat.workspace)["state"] == "stopped")


def test_artifacts_are_kept_at_each_runs_end_once_for_each_content(chat, model):
    server, route = chat.server, f"/workspaces/{chat.workspace}/artifacts"
    server.change(chat.workspace, artifacts=["out", "*.csv"])
    first = work(
        chat,
        model,
        "mkdir -p out/in src; echo 1 > out/in/r; echo 1 > src/t.csv; echo 1 > src/code",
        "ln -s /etc/passwd out/l",
    )
    second = work(chat, model, "echo 2 > out/in/r; touch src/t.csv")
    kept = server.call("GET", route)["items"]
    assert [(each["path"], each["run_id"]) for each in kept] == [
        ("out/in/r", first),
        ("src/t.csv", first),
        ("out/in/r", second),
    ]
    for each, content in zip(kept, (b"1\n", b"1\n", b"2\n"), strict=True):
        assert server.api.get(f"{route}/{each['id']}").content == content
        assert each["sha256"] == hashlib.sha256(content).hexdigest()


def test_what_anothers_background_process_may_have_written_is_a_conflict_but_a_sleeper_is_no_suspect(
    chat, model
):
    chat.server.run(chat.workspace, "touch /tmp/asleep; exec sleep 600", background=True)
    chat.sh("until test -e /tmp/asleep && pgrep -x sleep; do sleep 0.02; done")
    work(chat, model, "echo > own")
    assert undo(chat).json()["conflicts"] == []
    chat.server.run(
        chat.workspace, "until test -e /tmp/go; do sleep 0.02; done; echo > theirs", background=True
    )
    work(chat, model, "touch /tmp/go; until test -e theirs; do sleep 0.02; done")
    assert "theirs" in error_of(undo(chat), 409, "conflict")["message"]


@pytest.mark.parametrize("option", ["skip_conflicts", "force"])
def test_a_repository_that_someone_has_committed_to_since_stays_sound(chat, model, option):
    need_program("git")
    chat.sh("git init -q; git commit -qm first --allow-empty")
    work(chat, model, "echo > f; git add -A; git commit -qm run")
    chat.sh("git switch -qc mine; echo u > u; git add u; git commit -qm mine")
    assert undo(chat, **{option: True}).json()["conflicts"] == [".git"]
    assert chat.sh("git fsck >&2; git log --format=%s mine; ls") == "mine\nrun\nfirst\nu\n"
