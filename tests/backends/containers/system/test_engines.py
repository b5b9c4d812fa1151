"""What differs between engines and runtimes."""

import pytest

from tests.support.engines import BUSYBOX
from tests.support.server import error_of
from tests.support.sites import Contained

pytestmark = pytest.mark.slow


def test_root_works_under_gvisor_and_its_system_lasts(site):
    server = site("gvisor")
    workspace = server.create(settings={"root": True})
    server.sh(workspace, "sudo touch /etc/mark roots")
    server.call("POST", f"/sandboxes/{workspace}/stop")
    assert server.sh(workspace, "find /etc/mark roots -printf %u,") == "root,user,"
    server.call("DELETE", f"/workspaces/{workspace}")


def test_podman_changes_a_container_and_rolls_it_back(site):
    server = site("podman")
    workspace = server.create(settings={"root": True, "image": BUSYBOX})
    server.sh(workspace, "sudo sh -c 'echo a > /etc/mark; chown 7 /etc/mark; touch roots'")
    server.call("POST", f"/workspaces/{workspace}/snapshots", json={"name": "a", "system": True})
    server.change(workspace, mounts=[{"type": "memory", "path": "/mnt/fast", "size_mb": 1}])
    look = "touch /dev/shm/a /mnt/fast/a && stat -c %U roots /mnt/fast; cat /etc/mark; sudo rm /etc/mark"
    assert server.sh(workspace, look).split() == ["user", "user", "a"]
    server.restore(workspace, "a")
    assert server.sh(workspace, "cat /etc/mark; stat -c %u /etc/mark") == "a\n7\n"
    server.call("DELETE", f"/workspaces/{workspace}")
    assert [each for each in server.engine.containers(server) if workspace in each["Name"]] == []
    assert workspace not in server.engine.call("GET", "/images/json", params={"all": "1"}).text


def test_a_runtime_that_would_forget_the_system_is_refused():
    server = Contained("docker", ROOST_DOCKER_RUNTIME="runsc-overlay").start()
    try:
        started = server.api.post(f"/sandboxes/{server.create(settings={'root': True})}/start")
        assert "--overlay2=none" in error_of(started, 400, "unsupported")["hint"]
        assert server.engine.containers(server) == []
    finally:
        server.close()
