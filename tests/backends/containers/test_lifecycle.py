import re
import shutil
import signal

import pytest

from tests.cli.command import Roost
from tests.support.engines import BUSYBOX, DEBIAN
from tests.support.server import alive, error_of
from tests.support.sites import without_bubblewrap
from tests.support.waiting import wait_for


def test_removing_the_container_or_changing_image_or_backend_loses_nothing(server, workspace, sh):
    sh("echo 1 > f; echo home > ~/h")
    [container] = (each for each in server.engine.containers(server) if each["Name"].endswith(workspace))
    server.engine.call("DELETE", f"/containers/{container['Id']}", params={"force": "1"})
    wait_for(lambda: server.status(workspace)["state"] == "stopped")
    sh("echo 2 >> f")
    assert server.status(workspace)["image"] == DEBIAN

    server.change(workspace, image=BUSYBOX, limits={"cpus": 1000})
    sh("busybox echo 3 >> f")
    assert sh("cd /sys/fs/cgroup; cat cpu/cpu.cfs_quota_us || cat cpu.max").split()[0] == "100000000"
    assert server.call("GET", f"/workspaces/{workspace}/versions")["items"][-1]["reason"] == "image"
    response = server.api.patch(f"/workspaces/{workspace}", json={"settings": {"backend": "bubblewrap"}})
    assert "cannot honour image" in error_of(response, 400, "unsupported")["message"]
    server.change(workspace, backend="bubblewrap", image=None, limits=None)
    assert sh("cat f ~/h") == "1\n2\n3\nhome\n"
    assert not any(workspace in each["Name"] for each in server.engine.containers(server))


@pytest.mark.slow
def test_a_restart_clears_its_own_leftovers_and_no_other_servers(server, workspace, run, another):
    neighbour, doomed = run("sleep 600", background=True), another()
    doomed.sh(doomed.create(), "true")
    [guest], [left] = doomed.descendants("roost-guest"), server.engine.containers(doomed)
    guest.send_signal(signal.SIGSTOP)  # so that it never sees its stream close
    doomed.kill()
    assert alive(guest)
    doomed.start()
    assert not alive(guest)
    assert left["Id"] not in [each["Id"] for each in server.engine.containers(doomed)]
    assert server.is_running(workspace, neighbour)


@pytest.mark.slow
def test_an_engine_that_is_away_is_an_error_and_may_come_later(server, start_server, tmp_path):
    own = start_server(ROOST_DOCKER_HOST=tmp_path / "later.sock", ROOST_IMAGE=BUSYBOX)
    assert (
        "later.sock" in error_of(own.refusal(settings={"backend": "docker"}), 400, "unsupported")["message"]
    )
    (tmp_path / "later.sock").symlink_to(server.engine.socket)
    usable = {each["name"]: each["usable"] for each in own.call("GET", "/system?examine=1")["backends"]}
    assert usable["docker"]
    own.create(settings={"backend": "docker"})


@pytest.mark.slow
def test_docker_is_chosen_and_announced_only_where_bubblewrap_cannot_run(server, start_server, tmp_path):
    engine = server.engine.variables | {"ROOST_BACKEND": ""}
    assert start_server(**engine).call("GET", "/system")["default_backend"] == "bubblewrap"
    own = start_server(**engine, PATH=without_bubblewrap(tmp_path))
    assert own.sh(workspace := own.create(), "echo hi | tee file") == "hi\n"
    assert own.status(workspace)["backend"] == "docker"
    assert re.search(r"Docker's containers: .*\(no namespaces\)", own.log)

    own.stop()
    shutil.rmtree(own.data_dir / "store/packs")
    with Roost(
        own.data_dir, tmp_path
    ) as roost:  # a repair, without the server, reads the copy in a container
        roost.out("check", "--rebuild-index", env=own.env)
