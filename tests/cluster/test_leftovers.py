"""What stays on a worker's disk when the worker leaves."""

from contextlib import closing

import pytest

from tests.support.cluster import Cluster
from tests.support.engines import BUSYBOX, Docker
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared(tmp_path_factory, postgres, minio):
    variables = Docker.shared().variables | {"ROOST_BACKEND": "bubblewrap", "ROOST_IMAGE": BUSYBOX}
    own = Cluster(tmp_path_factory.mktemp("leftovers"), postgres, minio, servers=1, workers=2, **variables)
    with closing(own.start()):
        yield own
    assert "Traceback" not in own.log, own.log


@pytest.fixture
def cluster(shared):
    yield shared.with_all_workers_ready()
    shared.with_all_workers_ready()
    for each in shared.call("GET", "/workspaces")["items"]:
        shared.call("DELETE", f"/workspaces/{each['id']}")


def test_an_evicted_workspace_returns_to_the_worker_that_has_its_private_mount(cluster):
    workspace = cluster.create(settings={"mounts": [{"type": "private", "path": "/cache"}]})
    cluster.sh(workspace, "echo kept > /cache/note")
    worker = cluster.owner_of(workspace)
    assert cluster.evict(workspace)["state"] == "stored"
    worker.stop()
    cluster.with_all_workers_ready()

    for _ in range(2):  # by load alone, it would now go to the other
        cluster.create_on(worker)
    for each in cluster.call("GET", "/workspaces")["items"]:
        if each["state"] == "active" and cluster.owner_of(each["id"]) is not worker:
            cluster.call("DELETE", f"/workspaces/{each['id']}")
    assert cluster.sh(workspace, "cat /cache/note") == "kept\n"
    assert cluster.owner_of(workspace) is worker
    assert not cluster.events(workspace, "copy.lost")


def test_a_system_that_stays_with_its_worker_is_logged_as_lost(cluster):
    workspace = cluster.create(settings={"backend": "docker", "root": True})
    cluster.sh(workspace, "echo mark | sudo tee /etc/mark > file")
    (worker := cluster.owner_of(workspace)).stop()

    assert cluster.sh(workspace, "cat file; cat /etc/mark || echo none").split() == ["mark", "none"]
    assert cluster.owner_of(workspace) is not worker
    [loss] = cluster.events(workspace, "copy.lost")
    assert "a container's system" in loss["message"]
    assert "last checkpoint" not in loss["message"]


def test_deleting_a_workspace_clears_its_copy_from_a_worker_that_was_away(cluster):
    cluster.sh(workspace := cluster.create(), "touch file")
    (worker := cluster.owner_of(workspace)).stop()
    cluster.call("DELETE", f"/workspaces/{workspace}")
    assert (worker.copy_of(workspace) / "file").exists()

    worker.start()
    wait_for(lambda: not list(worker.data.copies.glob(f"{workspace}*")), "the copy to be cleared away")
