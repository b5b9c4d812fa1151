"""The workers of a cluster, with their Pods in one namespace."""

import shutil
import signal
from contextlib import closing

import pytest

from tests.support.chat import Chat
from tests.support.cluster import Cluster
from tests.support.model import Reply, call
from tests.support.sites import Clustered
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def namespace(node):
    return node.namespace()


@pytest.fixture(scope="module")
def shared(tmp_path_factory, node, namespace, postgres, minio, scripted):
    variables = Clustered.variables(namespace) | scripted.environment()
    own = Cluster(tmp_path_factory.mktemp("workers"), postgres, minio, servers=1, workers=2, **variables)
    with closing(own.start()):
        yield own
    assert "Traceback" not in own.log, own.log


@pytest.fixture
def cluster(shared):
    return shared.with_all_workers_ready()


@pytest.fixture
def pods(node, namespace):
    def names(workspace):
        found = node.get("-n", namespace, "pods", "-l", f"roost/workspace={workspace}")["items"]
        return [pod["metadata"]["name"] for pod in found]

    return names


def test_a_drain_loses_nothing_and_a_restart_sweeps_no_other_workers_pod(cluster, node, namespace, pods):
    cluster.sh(workspace := cluster.create(), "echo kept > ~/note")
    old = cluster.owner_of(workspace)
    [first] = pods(workspace)
    left = node.get("-n", namespace, "pod", first)
    old.process.send_signal(signal.SIGTERM)
    assert (old.process.wait(90), pods(workspace)) == (0, [])
    assert cluster.sh(workspace, "cat ~/note") == "kept\n"
    sleeper, theirs = cluster.run(workspace, "sleep 600", background=True), pods(workspace)

    node.replica(left, "unrecorded")
    old.start()
    wait_for(lambda: pods(workspace) == theirs, "the sweep", pause_s=0.5)
    assert cluster.is_running(workspace, sleeper)
    assert not cluster.events(workspace, "copy.lost")
    cluster.call("DELETE", f"/workspaces/{workspace}")
    assert pods(workspace) == []


def test_a_dead_workers_pod_is_deleted_its_run_goes_on_and_the_model_hears_of_the_loss(cluster, model, pods):
    chat, gate = Chat(cluster), model.gate()
    model.script(
        call("exec", command="echo once >> log; echo unsaved > ~/note"),
        Reply("Both are there.", gate=gate),
        call("exec", command="cat log; ls ~"),
        "Done.",
        prompt=None,
    )
    run = chat.send("Work")
    wait_for(lambda: len(model.requests) == 2, "the model to be asked again", timeout=90)
    [first], dead = pods(chat.workspace), cluster.owner_of(chat.workspace)
    dead.kill()
    shutil.rmtree(dead.data_dir)

    chat.wait(run)
    assert "The sandbox was lost" in str(model.requests[2].body)
    assert chat.told()[1].startswith("once\n")
    assert "note" not in chat.told()[1]
    [second] = pods(chat.workspace)
    assert (second != first, len(cluster.events(chat.workspace, "copy.lost"))) == (True, 1)
    cluster.check()
    cluster.call("DELETE", f"/workspaces/{chat.workspace}")


def test_a_worker_that_is_back_in_time_finds_its_pod_and_has_lost_nothing(cluster):
    cluster.sh(workspace := cluster.create(), "echo unsaved > ~/note")
    owner = cluster.owner_of(workspace)
    [other] = [each for each in cluster.workers.values() if each is not owner]
    other.stop()  # or it would take over from one that is slow to start
    owner.kill()
    owner.start()
    assert cluster.sh(workspace, "cat ~/note") == "unsaved\n"
    assert not cluster.events(workspace, "copy.lost")
