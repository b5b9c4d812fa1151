import re
import subprocess
import sys
from pathlib import Path

import pytest

from roost import Client, MessageDelta, NotFound
from tests.support.model import Reply, ScriptedModel, call
from tests.support.server import Server

DOCS = Path(__file__).parents[2] / "docs/client.md"


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="module")
def agent_server(tmp_path_factory, model):
    started = Server(tmp_path_factory.mktemp("agent") / "data", **model.environment()).start()
    yield started
    started.stop()


@pytest.fixture
def session(agent_server):
    with Client(agent_server.url, agent_server.token) as client:
        yield client.workspaces.create().create_session(title="a test")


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


def test_the_examples_in_the_docs_run(agent_server, model, tmp_path):
    model.script(call("write", path="NOTES.md", content="Notes"), "I wrote NOTES.md.")
    examples = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)
    script = [sys.executable, "-c", "\n".join(examples)]
    ran = subprocess.run(script, env=agent_server.env, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "I wrote NOTES.md." in ran.stdout
