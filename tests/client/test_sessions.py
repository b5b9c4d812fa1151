import re
import subprocess
import sys
from pathlib import Path

import pytest

from roost import Client, Conflict, MessageDelta, NotFound, PathNotFound, TooLarge
from tests.support.model import Reply, call, together

DOCS = Path(__file__).parents[2] / "docs/api.md"


@pytest.fixture
def agent_server(server_for, api):
    return server_for(api)


@pytest.fixture
def client(agent_server, model):
    with Client(agent_server.url, agent_server.token) as connected:
        yield connected


@pytest.fixture
def workspace(client):
    return client.workspaces.create()


@pytest.fixture
def session(workspace):
    return workspace.create_session(title="a test")


def test_a_run_is_followed_apart_from_the_sessions_others(session, model):
    model.script("One.", prompt="First")
    model.script(call("exec", command="true"), "Two and done.", prompt="Second")
    first, second = session.send("First"), session.send("Second")
    with second.follow() as events:
        assert "".join(event.text for event in events if isinstance(event, MessageDelta)) == "Two and done."
    assert first.wait().output == "One."
    assert [step.role for step in second.steps()] == ["assistant", "tool", "assistant"]
    assert [run.id for run in session.runs()] == [first.id, second.id]
    assert [each.content for each in session.messages() if each.role == "user"] == ["First", "Second"]
    assert session.info().title == "a test"


def test_a_wait_can_time_out_and_a_run_be_cancelled(session, model):
    model.script(Reply("Never finished", gate=model.gate()), prompt="Stall")
    run = session.send("Stall")
    assert run.wait(timeout_s=0.1).status in ("queued", "running")
    assert run.cancel().status == "cancelled"
    session.delete()
    with pytest.raises(NotFound):
        run.info()


def test_replies_leave_out_what_broke_off_and_what_came_before_a_steering(client, workspace, session, model):
    workspace.update(settings={"approval": {"default": "ask"}})
    model.script(together(call("exec", command="true"), text="Earlier."), prompt="Begin")
    model.script(Reply("Half a", cut=True), "Later.", prompt="Turn")
    run = session.send("Begin")
    assert run.wait(or_approval=True).status == "waiting_approval"

    steered = session.send("Turn", when_busy="steer")
    [approval] = client.approvals.list(session=session.id)
    assert client.approvals.deny(approval.id, reason="not now").reason == "not now"

    assert steered.id == run.id
    with steered.replies() as since, run.replies() as every:
        assert (list(since), list(every)) == (["Later."], ["Earlier.", "Later."])
    with pytest.raises(Conflict):
        client.approvals.approve(approval.id)
    assert list(client.approvals.list(workspace=workspace.id)) == []
    assert list(client.approvals.list(workspace=workspace.id, status=None)) == [
        client.approvals.get(approval.id)
    ]


def test_attachments_are_paths_or_bytes(workspace, session, model, tmp_path):
    (tmp_path / "a.txt").write_text("A")
    model.script("One.", "Two.")
    session.send("Take", attachments=[tmp_path / "a.txt"])
    session.send("Take", attachments={"b.txt": b"B", "c.txt": tmp_path / "a.txt"}).wait()
    assert workspace.sandbox.exec("cd ~/attachments; cat */a.txt */b.txt */c.txt").stdout == "ABA"
    with pytest.raises(PathNotFound):
        session.send("Take", attachments=[tmp_path / "missing"])
    with pytest.raises(TooLarge, match="huge"):
        session.send("Take", attachments={"huge": bytes(13 * 2**20)})


def test_a_run_is_limited_retried_compacted_and_rewound(workspace, session, model):
    model.script(call("write", path="a", content="one"), "Done.", "The summary.")
    first = session.send("Write", limits={"max_steps": 1})
    assert first.wait().stop_reason == "max_steps"
    assert first.retry().wait().output == "Done."
    assert "The summary." in session.compact("the file").wait().output

    workspace.sandbox.files.write("a", "mine")
    assert session.rewind(first.id, dry_run=True).conflicts == ["a"]
    assert len(session.rewind(first.id, force=True).run_ids) == 3
    assert list(session.messages()) == list(workspace.sandbox.files.list()) == []


@pytest.mark.slow
def test_the_examples_in_the_docs_run(agent_server, model, tmp_path):
    model.script(call("write", path="NOTES.md", content="Notes"), "I wrote NOTES.md.")
    model.script(call("exec", command="rm NOTES.md"), "I may not.")
    examples = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)
    script = [sys.executable, "-c", "\n".join(examples)]
    ran = subprocess.run(script, env=agent_server.env, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "I wrote NOTES.md." in ran.stdout
