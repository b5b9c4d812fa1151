"""Every hog here also stops by itself, at a size that this machine can bear."""

from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.server import error_of
from tests.support.waiting import wait_for

HOG = "python -c 'held = [b\"x\" * 2**20 for _ in range(1000)]'"
BOMB = "ulimit -u 1000; bomb() { bomb | bomb & sleep 20; }; bomb"


@pytest.fixture
def limited(server, create, workspace):
    """Makes a workspace with limits that this host is known to enforce."""

    def with_limits(**limits):
        enforced = server.status(workspace)["enforced"]
        need(all(enforced[name] for name in limits), f"cgroups for {', '.join(limits)}")
        return create(limits=limits)

    return with_limits


def test_a_fork_bomb_ends_only_itself(server, limited, sh):
    workspace = limited(pids=64)
    bystander = server.run(workspace, "sleep 600", background=True)
    bomb = server.run(workspace, BOMB, background=True)
    route = f"/sandboxes/{workspace}/processes/{bomb['process_id']}"
    wait_for(lambda: "fork" in server.api.get(f"{route}/output").json()["stderr"], "a fork to fail")
    assert len(server.api.get(route).json()["children"]) <= 64
    assert sh("echo neighbour") == "neighbour\n"
    server.put(workspace, "note", "the guest still answers")
    server.api.delete(route)
    assert server.sh(workspace, "cat note") == "the guest still answers"
    assert server.is_running(workspace, bystander)


def test_a_limit_that_cannot_be_enforced_is_refused(server, workspace):
    enforced = server.status(workspace)["enforced"]
    for name in ("cpus", "memory_mb", "pids", "io_mbps", "disk_mb", "files"):
        response = server.api.patch(f"/workspaces/{workspace}", json={"settings": {"limits": {name: 512}}})
        if enforced[name]:
            assert server.api.get(f"/sandboxes/{workspace}/environment").json()["limits"][name] == 512
        else:
            assert f"limits.{name}" in error_of(response, 400, "unsupported")["message"]


class TestWithCgroups:
    @pytest.fixture(params=["bubblewrap", "docker"])
    def server(self, request, site):
        return site(request.param)

    def test_there_are_limits_by_default(self, server, limited):
        workspace = limited(pids=None, memory_mb=None)
        environment = server.api.get(f"/sandboxes/{workspace}/environment").json()
        assert environment["limits"]["pids"] == 4096
        assert environment["limits"]["memory_mb"] > 0

    def test_a_memory_hog_ends_only_itself_and_is_told_why(self, server, limited):
        workspace = limited(memory_mb=64)
        bystander = server.run(workspace, "sleep 600", background=True)
        for command in (HOG, f"{HOG} && echo survived"):
            result = server.run(workspace, command)
            assert result["exit_code"] == 137
            assert "limits.memory_mb is 64" in result["cause"]
        assert server.is_running(workspace, bystander)
        assert server.status(workspace)["usage"]["memory_mb"] <= 64
        route = f"/sandboxes/{workspace}/processes/{bystander['process_id']}"
        server.api.post(f"{route}/signal", json={"signal": "SIGKILL"})
        assert "on request" in server.api.get(f"{route}/output", params={"wait_s": 30}).json()["cause"]

    def test_files_in_memory_cannot_take_all_of_it(self, server, limited):
        workspace = limited(memory_mb=64)
        assert "No space left" in server.run(workspace, "head -c 200M /dev/zero > /dev/shm/big")["stderr"]
        server.sh(workspace, "rm /dev/shm/big")
        mounts = [{"type": "memory", "path": "/scratch", "size_mb": 60}]
        refusal = server.refusal(settings={"limits": {"memory_mb": 64}, "mounts": mounts})
        assert "limits.memory_mb" in error_of(refusal, 400, "invalid_request")["message"]

    def test_a_fork_bomb_is_ended_without_anyones_help(self, server, limited):
        workspace = limited(pids=64)
        result = server.run(workspace, BOMB)
        assert result["exit_code"] != 0
        assert "limits.pids is 64" in result["cause"]
        assert server.sh(workspace, "echo ok") == "ok\n"

    def test_a_busy_loop_gets_only_its_share(self, server, limited):
        """A slow machine can only make the share smaller."""
        workspace = limited(cpus=0.2)
        spin = "import time\nend = time.time() + 2\nwhile time.time() < end: pass\nprint(time.process_time())"
        assert float(server.sh(workspace, "python -", stdin=spin)) < 0.7
        assert server.status(workspace)["usage"]["cpu_s"] > 0


class TestWithCgroupsOfItsOwn:
    @pytest.fixture
    def server(self, site):
        return site("bubblewrap")

    def test_the_disk_is_throttled(self, server, limited):
        """A slow machine can only make it take longer."""
        workspace = limited(io_mbps=2)
        write = "dd if=/dev/zero of=file bs=1M count=6 oflag=direct status=none"
        assert int(server.sh(workspace, f"SECONDS=0; {write}; echo $SECONDS")) >= 2
        version_2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()
        assert server.status(workspace)["enforced"]["io_mbps_cached_writes"] == version_2

    @pytest.mark.slow
    def test_a_fork_bomb_is_ended_though_it_goes_off_long_after_the_last_use(self, server, limited):
        workspace = limited(pids=64)
        server.run(workspace, f"sleep 10; {BOMB.replace('sleep 20', 'sleep 60')}", background=True)
        [ending] = wait_for(lambda: server.events(workspace, "command."), "its end", timeout=120)
        assert "limits.pids is 64" in ending["cause"]

    def test_commands_are_in_the_group_and_the_guest_is_not(self, server, limited):
        workspace = limited(pids=64)
        assert workspace in server.sh(workspace, "cat /proc/self/cgroup")
        assert workspace not in server.sh(workspace, "cat /proc/1/cgroup")
