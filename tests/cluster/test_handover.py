"""A worker drains, or dies, in the middle of a run."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from tests.support.chat import Chat
from tests.support.cluster import Cluster
from tests.support.minio import BUCKET
from tests.support.model import Reply, call
from tests.support.server import alive, error_of
from tests.support.waiting import wait_for

UNTIL_TOLD = "touch began; until [ -e go ]; do sleep 0.05; done; echo once >> log"
FOR_A_LATER_OWNER = """
INSERT INTO dbos.workflow_status
SELECT (jsonb_populate_record(own, jsonb_build_object('workflow_uuid', %s || '.99', 'queue_name', 'other'))).*
FROM dbos.workflow_status own WHERE starts_with(workflow_uuid, %s)
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory, postgres, minio, scripted):
    variables = {"ROOST_ALLOWED_BUCKETS": f"s3://{BUCKET}"} | scripted.environment()
    variables["ROOST_SPARES"] = 1
    own = Cluster(tmp_path_factory.mktemp("handover"), postgres, minio, servers=1, workers=2, **variables)
    with closing(own.start()):
        yield own
    assert "Traceback" not in own.log, own.log


@pytest.fixture
def cluster(shared):
    return shared.with_all_workers_ready()


def with_an_s3_mount(cluster, minio):
    return cluster.create(settings={"mounts": [{"type": "s3", "url": minio.new_prefix(), "path": "/data"}]})


def workflows_of(cluster, run):
    query = "SELECT workflow_uuid FROM dbos.workflow_status WHERE starts_with(workflow_uuid, %s)"
    return {name for (name,) in cluster.ask(query, run)}


@pytest.mark.slow
def test_a_run_that_the_queue_has_let_go_unheard_is_executed_all_the_same(cluster, model):
    chat, gate = Chat(cluster), model.gate()
    model.script(Reply("Done.", gate=gate), "Also done.")
    chat.send("First")
    [workflow] = wait_for(partial(workflows_of, cluster, run := chat.send("Second")))
    wait_for(lambda: model.requests, "the first run to begin")
    # As when the database crashes between the commit of a dequeue and its answer.
    cluster.ask("UPDATE dbos.workflow_status SET status = 'PENDING' WHERE workflow_uuid = %s", workflow)
    gate.set()
    assert chat.wait(run)["output"] == "Also done."


def test_sigterm_lets_the_step_end_and_another_worker_goes_on_in_order(cluster, model):
    chat = Chat(cluster)
    model.script(
        call("exec", command=UNTIL_TOLD), call("exec", command="cat log ~/home"), "Done.", "Also done."
    )
    chat.sh("echo kept > ~/home")
    runs, old = [chat.send("First"), chat.send("Second")], cluster.owner_of(chat.workspace)
    chat.wait_for_file("began")

    old.process.send_signal(signal.SIGTERM)
    wait_for(lambda: old.api.get(f"{old.url}/readyz").status_code == 503, "the worker to drain")
    assert cluster.owner_of(cluster.create()) is not old
    (old.copy_of(chat.workspace) / "go").touch()

    first, second = map(chat.wait, runs)
    assert (old.process.wait(60), cluster.state_of(old)) == (0, "stopped")
    assert (first["warnings"], second["output"]) == ([], "Also done.")
    assert [str(each.turns).count("moved to another machine") for each in model.requests] == [0, 1, 1, 1]
    assert chat.told()[1].startswith("once\nkept")
    assert first["finished_at"] <= second["started_at"]
    assert cluster.owner_of(chat.workspace) is not old
    assert not cluster.events(chat.workspace, "copy.lost")


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_cancel_passes_a_drain_and_what_s3_cannot_hold_is_set_aside(cluster, minio, model):
    chat = Chat(cluster, with_an_s3_mount(cluster, minio))
    model.script(call("exec", command="ln -s nowhere /data/link; touch began; sleep 600"))
    run, old = chat.send("Work"), cluster.owner_of(chat.workspace)
    chat.wait_for_file("began")

    cluster.call("POST", f"/workers/{old.id}/drain")
    wait_for(lambda: old.api.get(f"{old.url}/readyz").status_code == 503, "the worker to drain")
    assert chat.cancel(run)["status"] == "cancelled"
    assert "was cancelled during this call" in chat.told()[0]

    assert chat.sh("ls") == "began\n"
    [folder] = wait_for(lambda: list(old.data.copies.glob(f"{chat.workspace}.aside-*/objects/*/")))
    assert ((folder / "link").is_symlink(), cluster.state_of(old)) == (True, "drained")


@pytest.mark.slow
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
    [former] = workflows_of(cluster, run)
    cluster.ask(FOR_A_LATER_OWNER, run, run)
    with ThreadPoolExecutor(1) as thread:
        command = {
            "json": {"command": "touch /tmp/began; sleep 30"},
            "headers": {"Idempotency-Key": "unheeded"},
        }
        answer = thread.submit(cluster.api.post, f"/sandboxes/{chat.workspace}/commands", **command)
        chat.wait_for_file("/tmp/began")
        dead.kill()
        shutil.rmtree(dead.data_dir)
        error_of(answer.result(), 503, "worker_lost")

    assert chat.sh("cat log") == "once\n"  # a request waits for the takeover
    chat.wait(run)
    assert "The sandbox was lost" in str(model.requests[2].body)
    assert chat.told()[1].startswith("once\n")
    assert "note" not in chat.told()[1]
    assert (cluster.state_of(dead), len(cluster.events(chat.workspace, "copy.lost"))) == ("lost", 1)
    wait_for(lambda: former not in workflows_of(cluster, run), "the dead worker's workflow to be dropped")
    assert f"{run}.99" in workflows_of(cluster, run)
    cluster.check()


@pytest.mark.slow
def test_a_frozen_worker_ends_its_sandboxes_when_it_thaws_and_sets_their_files_aside(cluster, minio):
    cluster.sh(workspace := with_an_s3_mount(cluster, minio), "echo saved > note")
    cluster.snapshot(workspace)
    cluster.sh(workspace, "echo unsaved > ~/note; touch /data/unsent; sleep 600 &")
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
    wait_for(lambda: list(aside.parents[1].glob("objects/*/unsent")), "what S3 must not get any more")
    assert "S3 mounts" in cluster.events(workspace, "copy.lost")[0]["message"]
