"""What differs between engines and runtimes."""

import pytest

from tests.support.engines import BUSYBOX
from tests.support.server import error_of
from tests.support.sites import Contained


@pytest.mark.parametrize("kind", ["gvisor", "podman"])
def test_a_system_is_changed_kept_and_rolled_back(site, kind):
    server = site(kind)
    workspace = server.create(settings={"root": True, "image": BUSYBOX})
    server.sh(workspace, "sudo sh -c 'echo a > /etc/mark; chown 7 /etc/mark; touch roots'")
    server.call("POST", f"/workspaces/{workspace}/snapshots", json={"name": "a", "system": True})
    server.change(workspace, mounts=[{"type": "memory", "path": "/mnt/fast", "size_mb": 1}])
    assert server.sh(
        workspace, "stat -c %U roots; echo b | sudo tee -a /etc/mark; cat /etc/mark"
    ).split() == [*("user", "b", "a", "b")]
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
