"""What a cluster has one of: plugins, computers' lines, and the folder of volumes."""

import signal
from contextlib import closing

import pytest

from roost.backends.storage import remove
from roost.config import Config
from roost.errors import Unsupported
from roost.schema.mounts import PACKAGES_VOLUME, VolumeMount
from roost.worker.plans import Planner
from tests.support import probe
from tests.support.cluster import Cluster
from tests.support.computers import Connected
from tests.support.server import error_of
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared(tmp_path_factory, postgres, minio):
    own = Cluster(tmp_path_factory.mktemp("steward"), postgres, minio, servers=1, workers=2)
    with closing(own.start()):
        yield own
    assert "Traceback" not in own.log, own.log


@pytest.fixture
def cluster(shared):
    return shared.with_all_workers_ready()


def steward_of(cluster):
    def find():
        return [each["id"] for each in cluster.call("GET", "/workers")["items"] if each["steward"]]

    return cluster.workers[wait_for(find, "a steward", pause_s=0.1)[0]]


def other_than(cluster, worker):
    return next(each for each in cluster.workers.values() if each is not worker)


def test_workers_share_volumes_and_one_that_starts_leaves_anothers_deletion_alone(cluster):
    mounts = [{"type": "volume", "name": "common", "path": "/data"}]
    first, second = (cluster.create_on(each, mounts=mounts) for each in cluster.workers.values())
    cluster.sh(first, "echo shared > /data/file")
    assert cluster.sh(second, "cat /data/file") == "shared\n"

    (going := cluster.folder / "volumes/.deleted-0").mkdir()
    (worker := other_than(cluster, steward_of(cluster))).kill()
    worker.start()
    assert going.exists()
    assert [each["name"] for each in cluster.call("GET", "/volumes")["items"]] == ["common"]


def test_a_cluster_without_volumes_dir_mounts_only_the_packages():
    shared = {"store_url": "s3://bucket", "token": "token", "secret_key": "k" * 32}
    planner = Planner(Config(database_url="postgresql:///none", **shared), {}, None)
    planner._mount(VolumeMount(type="volume", name=PACKAGES_VOLUME, path="/p", read_only=True), None)
    with pytest.raises(Unsupported, match="volumes_dir"):
        planner._mount(VolumeMount(type="volume", name="common", path="/data"), None)


def test_a_plugin_serves_every_worker_and_outlives_its_steward(cluster):
    probe.install(cluster)
    old = steward_of(cluster)
    workspace = cluster.create_on(new := other_than(cluster, old), extensions={"plugins": ["probe"]})
    told = probe.tell(cluster, workspace, word="é", nothing=None)
    assert (told["workspace"]["id"], told["arguments"]) == (workspace, {"word": "é", "nothing": None})
    assert cluster.tool(workspace, "probe__tell", large="x" * 2**21)["ok"]
    cluster.put(workspace, "a", b"")
    assert probe.heard(cluster, workspace, until="a") == ["workspace.created", "a"]
    crashed = cluster.tool(workspace, "probe__tell", crash=True)
    assert (crashed["ok"], crashed["data"]["error"]["code"]) == (False, "mcp_server_error")

    old.process.send_signal(signal.SIGTERM)
    while old.process.poll() is None:  # no call fails meanwhile
        probe.tell(cluster, workspace)
    cluster.put(workspace, "b", b"")
    assert {*probe.heard(cluster, workspace, until="b")} == {"workspace.created", "a", "b"}
    assert steward_of(cluster) is new

    def taken():
        return cluster.ask(
            "SELECT 1 FROM plugin_cursors WHERE workspace_id = %s AND seq >= %s", workspace, seq
        )

    seq = cluster.events(workspace, "file.")[-1]["seq"]
    wait_for(taken, "the cursor to pass the event", pause_s=0.05)
    new.kill()
    [home] = probe.homes(new)
    remove(home)
    new.start()
    assert {*probe.heard(cluster, workspace, until="b")} == {"workspace.created", "a", "b"}

    cluster.call("DELETE", "/plugins/probe")
    error_of(cluster.api.post(f"/sandboxes/{workspace}/tools/probe__tell", json={}), 404, "not_found")


def test_a_workspace_on_a_computer_follows_the_steward_with_its_unsaved_files(cluster):
    with closing(Connected(cluster, "laptop").start()) as computer:
        old = steward_of(cluster)
        living = cluster.create_on(new := other_than(cluster, old))
        cluster.sh(living, "echo first > file")
        refused = cluster.api.patch(
            f"/workspaces/{living}", json={"settings": computer.home | {"root": True}}
        )
        assert "laptop cannot honour root" in error_of(refused, 400, "unsupported")["message"]
        cluster.change(living, **computer.home)
        assert cluster.sh(living, "cat file; echo saved > ~/home") == "first\n"
        assert cluster.owner_of(living) is old

        old.stop()
        assert cluster.ask("SELECT flushed FROM copies WHERE workspace_id = %s", living) == [(True,)]
        assert (cluster.sh(living, "cat ~/home"), cluster.owner_of(living)) == ("saved\n", new)

        old.start()
        computer.go_offline()
        [copy] = computer.copies(living)
        (copy / "workspace/unsaved").write_text("kept\n")
        new.stop()
        computer.start()
        assert (cluster.sh(living, "cat unsaved"), cluster.owner_of(living)) == ("kept\n", old)
        assert (computer.copies(living), cluster.events(living, "copy.lost")) == ([copy], [])
