import select
import signal
from dataclasses import replace
from pathlib import Path

import anyio
import psutil
import pytest

from roost.backends.containers import owners
from roost.backends.containers.containerd.engine import Containerd
from roost.backends.containers.containerd.images import Layers, reference
from roost.backends.containers.engine import Container
from roost.backends.containers.images import Images
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import RoostError, SandboxFailed
from roost.schema.limits import Limits
from tests.support.engines import BUSYBOX, DEBIAN, busybox
from tests.support.server import alive
from tests.support.waiting import wait_for

UNFILTERED = """
import ctypes, fcntl, socket
libc = ctypes.CDLL(None, use_errno=True)
def errno(result):
    return ctypes.get_errno() if result < 0 else 0
print([errno(libc.socket(family, socket.SOCK_DGRAM, 0)) for family in (socket.AF_INET, socket.AF_VSOCK)])
print(errno(libc.syscall(425, 0, 0)), errno(libc.ioctl(0, 0x5412, b"x")), errno(libc.unshare(0x50000000)))
print(*(line.split()[1] for line in open("/proc/self/status") if line.startswith(("CapB", "CapE", "NoNew"))))
print(open("/proc/timer_list").read(), socket.gethostbyname("localhost"))
"""


@pytest.fixture
def server(site):
    return site("containerd")


@pytest.fixture
def config(server, tmp_path):
    variables = server.engine.variables.items()
    settings = {name[6:].lower(): str(value) for name, value in variables if "CONTAINERD" in name}
    return Config(data_dir=tmp_path, **settings)


@pytest.fixture
def engine(config):
    """One of another data folder, without a backend or a guest."""
    return Containerd(config)


async def output(engine, container):
    async with engine.run(container) as running:
        return b"".join([each async for each in running.stdio]).decode() + running.last_words()


@pytest.mark.anyio
async def test_an_images_own_programs_are_confined_before_any_guest_runs(engine):
    command = ["python3", "-c", UNFILTERED]
    container = Container("c", await engine.find(DEBIAN), command, 0, 0, [], capabilities=["SETUID"])
    only_setuid = f"{1 << 7:016x}"
    assert await output(engine, container) == f"[0, 97]\n38 1 1\n{only_setuid} {only_setuid} 1\n 127.0.0.1\n"


@pytest.mark.anyio
async def test_a_lasting_system_outlives_its_container_until_it_is_discarded(server, engine, tmp_path):
    command = ["sh", "-c", "echo -n x >> /count; cat /count"]
    container = Container("c", await engine.find(BUSYBOX), command, 0, 0, [], lasting=True)
    assert await output(engine, container) == "x"
    await engine.sweep(["c"])
    assert await engine.keeps("c")
    assert await output(engine, replace(container, memory={"/more": 1})) == "xx"
    await engine.sweep([])
    assert not await engine.keeps("c")
    assert server.engine.holdings(tmp_path) == []


@pytest.mark.anyio
async def test_a_cancelled_start_leaves_nothing(server, engine, tmp_path):
    container = Container("c", await engine.find(BUSYBOX), ["sleep", "600"], 0, 0, [])
    async with anyio.create_task_group() as group:
        group.start_soon(output, engine, container)
        await anyio.to_thread.run_sync(wait_for, lambda: any(tmp_path.glob("engines/*/c/hosts")))
        group.cancel_scope.cancel()
    assert server.engine.holdings(tmp_path) == []


@pytest.mark.anyio
async def test_it_ends_with_its_stdin_although_its_output_is_unread(engine):
    container = Container("c", await engine.find(BUSYBOX), ["cat"], 0, 0, [])
    async with engine.run(container) as running:
        first = psutil.Process(running.pid)
        await running.stdio.send(b".")
        await running.stdio.receive()
        (output := running.stdio.receive_stream._line.transport).pause_reading()
        await running.stdio.send(b"unread")
        output_socket = output.get_extra_info("socket")
        await anyio.to_thread.run_sync(wait_for, lambda: select.select([output_socket], [], [], 0)[0])
        await running.stdio.aclose()
        await anyio.to_thread.run_sync(wait_for, lambda: not alive(first))


@pytest.mark.anyio
async def test_a_running_container_keeps_its_snapshot_when_the_lease_runs_out(server, engine, tmp_path):
    async with engine.run(Container("c", await engine.find(BUSYBOX), ["cat"], 0, 0, [])):
        [root] = await anyio.to_thread.run_sync(lambda: list(tmp_path.glob("engines/*/c/root-*")))
        server.engine.ctr("leases", "delete", "--sync", root)
        assert str(root) in server.engine.ctr("snapshots", "list")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("runtime", "message", "hint"),
    [("io.containerd.runc.v2", "has no Python", "Python 3.9"), ("io.containerd.none.v1", "none", "'s log")],
)
async def test_an_image_is_blamed_only_for_what_it_lacks(config, tmp_path, runtime, message, hint):
    (tmp_path / "toolkit/portable").mkdir(parents=True)  # it has no Python to lend
    engine = Containerd(config.model_copy(update={"containerd_runtime": runtime}))
    images = Images(engine, config, Toolkit(tmp_path / "toolkit", None, {}), owners.usual(config))
    with pytest.raises(SandboxFailed, match=message) as caught:
        await images.get(BUSYBOX, Limits(), None)
    assert hint in caught.value.hint


def test_awkward_paths_are_mounted_and_limits_hold(server, create):
    source, path = server.folder({'a,b:"c"=d\\/f': "seen\n"}) / 'a,b:"c"=d\\', '/mnt/x,rw:"y"'
    mounts = [{"type": "host", "source": str(source), "path": path}]
    workspace = create(image=BUSYBOX, mounts=mounts, limits={"memory_mb": 64, "pids": 20, "cpus": 0.5})
    assert server.sh(workspace, f"cat '{path}/f'; ! echo > '{path}/f'") == "seen\n"
    assert server.run(workspace, "python -c \"b'x' * 2**27\"")["exit_code"] == 137
    files = "pids/pids.max cpu/cpu.cfs_quota_us pids.max cpu.max"  # of cgroups 1 and 2
    assert server.run(workspace, f"cd /sys/fs/cgroup; cat {files}")["stdout"].split()[:2] == ["52", "50000"]


@pytest.mark.slow
def test_a_restart_clears_its_own_leftovers_and_no_other_servers(server, create, another):
    workspace, doomed = create(image=BUSYBOX), another()
    neighbour = server.run(workspace, "sleep 600", background=True)
    doomed.sh(doomed.create(), "true")
    [guest] = doomed.descendants("roost-guest")
    guest.send_signal(signal.SIGSTOP)  # so that it never sees its stream close
    doomed.kill()
    left = server.engine.holdings(doomed.data_dir)
    assert (alive(guest), bool(left)) == (True, True)
    assert str(doomed.data_dir) not in Path(f"/proc/{server.engine.pid}/mountinfo").read_text()
    doomed.start()
    assert not alive(guest)
    wait_for(lambda: not server.engine.holdings(doomed.data_dir), "the saving of its copy to end")
    assert server.is_running(workspace, neighbour)


@pytest.mark.slow
def test_a_change_made_with_sudo_lasts_until_the_sandbox_is_deleted(server, create):
    workspace = create(root=True, mounts=[{"type": "memory", "path": "fast", "size_mb": 1}])
    server.sh(workspace, "touch fast/mine && sudo sh -c 'echo kept > /usr/mark'")
    server.call("POST", f"/sandboxes/{workspace}/stop")
    assert not any(workspace in name for name in server.engine.containers(server))
    server.change(workspace, limits={"pids": 99})
    assert server.sh(workspace, "stat -c %U /usr/mark; cat /usr/mark") == "root\nkept\n"
    server.evict(workspace)
    assert not any(workspace in str(each) for each in server.engine.holdings(server.data_dir))


def test_an_image_is_found_under_dockers_name_for_it(server, create):
    server.engine.add_image("docker.io/library/made-up:3.13", busybox("found"), Env=["A=b"], User="7")
    assert server.sh(create(image="made-up:3.13"), "cat /marker; echo $A; whoami") == "foundb\nuser\n"


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("python", "docker.io/library/python:latest"),
        ("index.docker.io/python:3", "docker.io/library/python:3"),
        ("team/tool@sha256:0", "docker.io/team/tool@sha256:0"),
        ("some.tool:1", "docker.io/library/some.tool:1"),
        ("localhost/a", "localhost/a:latest"),
        ("registry:5000/a/b", "registry:5000/a/b:latest"),
    ],
)
def test_a_name_is_completed_as_docker_does(name, full):
    assert reference(name) == full


def test_progress_is_read_from_the_tables_of_both_major_versions():
    layers, bar = Layers(), "|\x1b[32m++\x1b[0m--|"
    layers.note(f"layer-sha256:{'a' * 64}:  downloading  {bar} 1023.9 K/2.0 MiB")
    layers.note(f"   ├──layer ({'b' * 12})  \tdownloading\t{bar}\t   0.0 B/1.0 MiB\t")
    assert layers.progress == (round(1023.9 * 1024), 3 * 2**20)
    layers.note(f"layer-sha256:{'a' * 64}:  done  {bar}")
    layers.note(f"   ├──layer ({'b' * 12})  \textracting\t{bar}\t   0.0 B/9.0 MiB\t")
    assert layers.progress == (3 * 2**20, 3 * 2**20)


def test_what_is_missing_is_named(server, tmp_path):
    def failure(**settings):
        with pytest.raises(RoostError) as caught:
            Containerd(Config(data_dir=tmp_path, **settings)).probe()
        return f"{caught.value.message}; {caught.value.hint}"

    assert "containerd_address" in failure(containerd_address=str(tmp_path / "none"))
    assert "containerd_ctr" in failure(containerd_address=str(server.engine.socket), containerd_ctr="/none")
