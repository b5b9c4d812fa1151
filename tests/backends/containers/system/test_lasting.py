import json

import anyio
import pytest

import roost
from roost.backends.containers.docker.engine import Docker
from roost.config import Config
from tests.cli.command import Roost
from tests.support.engines import BUSYBOX, busybox
from tests.support.server import error_of
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def mark(server, workspace, text):
    server.sh(workspace, f"echo {text} | sudo tee /etc/mark > file")


def marks(server, workspace):
    """That of the system, and that of the files."""
    return server.sh(workspace, "cat /etc/mark || echo none; cat file").split()


def losses(server, workspace):
    return [each["reason"] for each in server.events(workspace, "system.discarded")]


def images(server):
    ours = json.dumps({"label": [f"roost.owner={server.data.owner()}"]})
    return server.engine.call("GET", "/images/json", params={"all": "1", "filters": ours}).json()


def test_a_system_outlasts_changes_and_goes_only_when_it_must(server, create):
    workspace = create(root=True)
    mark(server, workspace, "a")
    server.change(workspace, limits={"pids": 200})
    assert marks(server, workspace) == ["a", "a"]
    assert images(server)

    server.engine.add_image("localhost/other:test", busybox())
    server.change(workspace, image="localhost/other:test")
    assert marks(server, workspace) == ["none", "a"]
    assert images(server) == []

    mark(server, workspace, "b")
    server.call("POST", f"/sandboxes/{workspace}/stop")
    [stopped] = server.engine.containers(server)
    server.engine.call("DELETE", f"/containers/{stopped['Id']}")
    assert marks(server, workspace) == ["none", "b"]

    server.evict(workspace)
    assert server.engine.containers(server) == []
    assert losses(server, workspace) == [
        "the image is now localhost/other:test",
        "its container was removed, and so the sandbox starts from the image",
        "its sandbox was deleted on request",
    ]


def test_a_system_is_no_image_for_others_and_a_commit_of_it_is_not_ours(server, create):
    engine, workspace = server.engine, create(root=True)
    mark(server, workspace, "a")
    server.change(workspace, limits={"pids": 200})
    [system], [container] = images(server), engine.containers(server)
    assert anyio.run(Docker(Config(docker_host=str(engine.socket))).find, system["Id"][7:19]) is None

    engine.call("POST", "/commit", params={"container": container["Id"], "repo": "localhost/mine"}, json={})
    mine = engine.call("POST", "/containers/create", json={"Image": "localhost/mine"}).json()["Id"]
    server.stop()
    server.start()
    engine.call("DELETE", f"/containers/{mine}")
    server.call("DELETE", f"/workspaces/{workspace}")
    engine.call("DELETE", "/images/localhost/mine")
    assert images(server) == []


def test_the_commands_take_and_leave_a_system(server, create, tmp_path):
    workspace, env = create(root=True), {"ROOST_URL": server.url, "ROOST_TOKEN": server.token}
    with Roost(tmp_path / "data", tmp_path) as command:
        assert command.json("snapshot", "create", workspace, "with", "--system", env=env)["system"]
        for flags, taken in (((), True), (["--no-system"], False)):
            assert (
                command.json("snapshot", "restore", workspace, "with", "-y", *flags, env=env)["system"]
                == taken
            )


def test_a_change_that_was_cut_short_and_the_janitor_cost_no_system(server, create):
    workspace = create(root=True)
    mark(server, workspace, "a")
    server.stop()
    [stopped] = server.engine.containers(server)
    server.engine.call(
        "POST", f"/containers/{stopped['Id']}/rename", params={"name": stopped["Name"][1:] + "-next"}
    )
    server.env["ROOST_EVICT_AFTER_S"] = "0.1"
    server.start()
    del server.env["ROOST_EVICT_AFTER_S"]
    wait_for(lambda: server.status(workspace)["state"] == "stored")
    assert marks(server, workspace) == ["a", "a"]
    assert losses(server, workspace) == []


def test_a_snapshot_rolls_the_system_back_and_forth(server, create, client):
    workspace = create(root=True)
    handle = client.workspace(workspace)
    assert handle.snapshots.create("bare", system=True).system == roost.SavedSystem(image=BUSYBOX, size=0)
    mark(server, workspace, "a")
    assert handle.snapshots.create("a", system=True).system.size > 0
    server.evict(workspace)  # the engine has nothing of it now
    server.collect()
    mark(server, workspace, "b")

    assert handle.restore("a", dry_run=True).system
    assert not handle.restore("a", paths=["file"]).system
    assert marks(server, workspace) == ["b", "a"]
    safety = handle.restore("a").safety_snapshot_id
    assert marks(server, workspace) == ["a", "a"]
    handle.restore(safety)
    assert marks(server, workspace) == ["b", "a"]

    fork = handle.fork(snapshot="a")
    handle.restore("bare")
    assert server.sh(workspace, "ls /etc/mark file || echo none") == "none\n"
    server.call("DELETE", f"/workspaces/{workspace}")
    [first] = fork.snapshots.list()
    fork.snapshots.delete(first.id)
    server.collect()
    server.check()
    assert marks(server, fork.id) == ["a", "a"]
    server.call("DELETE", f"/workspaces/{fork.id}")
    assert server.engine.containers(server) == images(server) == []


@pytest.mark.parametrize(
    ("settings", "status", "code", "named"),
    [
        ({"backend": "bubblewrap"}, 400, "unsupported", "cannot honour system"),
        ({"root": False}, 409, "conflict", "the setting root"),
        ({"image": "localhost/other:test"}, 409, "conflict", BUSYBOX),
    ],
)
def test_what_cannot_take_a_system_says_so_and_can_take_the_files(
    server, create, settings, status, code, named
):
    workspace = create(root=True)
    route = f"/workspaces/{workspace}"
    server.call("POST", f"{route}/snapshots", json={"name": "with", "system": True})
    server.change(workspace, **settings)
    for verb in ("restore", "fork"):
        error = error_of(server.api.post(f"{route}/{verb}", json={"snapshot": "with"}), status, code)
        assert named in error["message"]
        assert "system=false" in error["hint"]
    assert not server.restore(workspace, "with", system=False)["system"]
    if "image" not in settings:
        error_of(server.api.post(f"{route}/snapshots", json={"system": True}), status, code)
