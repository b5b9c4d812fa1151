"""A worker drains, or dies, in the middle of a run."""

import shutil
import signal
from contextlib import closing

import pytest

from tests.support.chat import Chat
from tests.support.cluster import Cluster
from tests.support.model import Reply, call
from tests.support.server import alive, error_of
from tests.support.waiting import wait_for

UNTIL_TOLD = "touch began; until [ -e go ]; do sleep 0.05; done; echo once >> log"


@pytest.fixture(scope="module")
def shared(tmp_path_factory, postgres, minio, scripted):
    own = Cluster(
        tmp_path_factory.mktemp("handover"), postgres, minio, servers=1, workers=2, **scripted.environment()
    )
    with closing(own.start()):
        yield own
    assert "Traceback" not in own.log, own.log


@pytest.fixture
def cluster(shared):
    """With both its workers ready."""
    for worker in shared.workers.values():
        if worker.process.poll() is not None or shared.state_of(worker) != "ready":
            worker.stop()
            worker.start()
    return shared


def test_sigterm_lets_the_step_end_and_another_worker_goes_on_in_order(cluster, model):
    chat = Chat(cluster)
    model.script(
        call("exec", command=UNTIL_TOLD), call("exec", command="cat log ~/home"), "Done.", prompt="First"
    )
    model.script("Also done.", prompt="Second")
    chat.sh("echo kept > ~/home")
    runs, old = [chat.send("First"), chat.send("Second")], cluster.owner_of(chat.workspace)
    chat.wait_for_file("began")

    old.process.send_signal(signal.SIGTERM)
    wait_for(lambda: old.api.get(f"{old.url}/readyz").status_code == 503, "the worker to drain")
    assert cluster.owner_of(cluster.create()) is not old
    (old.copy_of(chat.workspace) / "go").touch()

    first, second = map(chat.wait, runs)
    assert (old.process.wait(60), cluster.state_of(old)) == (0, "stopped")
    assert (first["warnings"], len(model.asked("First"))) == ([], 3)
    assert chat.told()[1].startswith("once\nkept")
    assert first["finished_at"] <= second["started_at"]
    assert cluster.owner_of(chat.workspace) is not old
    assert not cluster.events(chat.workspace, "copy.lost")


def test_a_drain_on_request_takes_a_waiting_call_along(cluster, model):
    chat = Chat(cluster, cluster.create(settings={"approval": {"default": "ask"}}))
    model.script(call("write", path="note", content="approved"), "Done.")
    run, [approval], old = chat.send("Write"), chat.pending(), cluster.owner_of(chat.workspace)

    cluster.call("POST", f"/workers/{old.id}/drain")
    cluster.await_state(old, "drained")
    assert cluster.call("GET", f"/workers/{old.id}")["workspaces"] == 0
    chat.decide(approval)
    chat.wait(run)
    assert chat.sh("cat note") == "approved"
    error_of(cluster.api.post("/workers/nobody/drain"), 404, "not_found")


def test_a_worker_that_is_back_in_time_has_lost_nothing(cluster):
    cluster.sh(workspace := cluster.create(), "echo unsaved > ~/note")
    (owner := cluster.owner_of(workspace)).kill()
    owner.start()
    assert cluster.sh(workspace, "cat ~/note") == "unsaved\n"
    assert not cluster.events(workspace, "copy.lost")


def test_a_dead_workers_run_goes_on_from_its_last_step_and_the_model_hears_of_the_loss(cluster, model):
    chat, gate = Chat(cluster), model.gate()
    model.script(
        call("exec", command="echo once >> log; echo unsaved > ~/note"),
        Reply("Both are there.", gate=gate),
        call("exec", command="cat log; ls ~"),
        "Done.",
        prompt=None,
    )
    run, dead = chat.send("Work"), cluster.owner_of(chat.workspace)
    wait_for(lambda: len(model.requests) == 2, "the model to be asked again")
    dead.kill()
    shutil.rmtree(dead.data_dir)

    assert chat.sh("cat log") == "once\n"  # a request waits for the takeover
    chat.wait(run)
    assert "The sandbox was lost" in str(model.requests[2].body)
    assert chat.told()[1].startswith("once\n")
    assert "note" not in chat.told()[1]
    assert (cluster.state_of(dead), len(cluster.events(chat.workspace, "copy.lost"))) == ("lost", 1)
    cluster.check()


def test_a_frozen_worker_ends_its_sandboxes_when_it_thaws_and_sets_their_files_aside(cluster):
    cluster.sh(workspace := cluster.create(), "echo saved > note")
    cluster.snapshot(workspace)
    cluster.sh(workspace, "echo unsaved > ~/note; sleep 600 &")
    stale = cluster.owner_of(workspace)
    sleepers = stale.descendants("sleep")
    with stale.frozen():
        assert cluster.get(workspace, "note") == b"saved\n"  # sent to the frozen one first
        cluster.sh(workspace, "echo newer > note")
        assert [*map(alive, sleepers)] == [True]

    cluster.await_state(stale, "ready")
    assert not any(map(alive, sleepers))
    [aside] = wait_for(lambda: list(stale.data.copies.glob(f"{workspace}.aside-*/home/note")))
    assert (aside.read_text(), cluster.sh(workspace, "cat note")) == ("unsaved\n", "newer\n")
    assert cluster.owner_of(workspace) is not stale
