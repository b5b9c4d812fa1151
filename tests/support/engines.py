"""Real container engines, each in a network and a mount namespace of its own.

Starting one and giving it its images takes seconds, so all of a run's processes share it: the first to ask
starts it, and it ends with the run.
"""

import ctypes
import fcntl
import hashlib
import io
import json
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

from roost.backends.storage import remove
from tests.support.needs import need, need_root
from tests.support.origins import Listening
from tests.support.server import alive
from tests.support.waiting import wait_for

CACHE = Path(__file__).parents[2] / ".cache"
PATH = ":".join(
    [*(f"{CACHE}/engines/usr/{each}" for each in ("bin", "sbin")), "/usr/bin:/usr/sbin:/bin:/sbin"]
)
DEBIAN = "localhost/debian:test"
"""It has all that the toolkit image has, but npm."""
BUSYBOX = "localhost/busybox:test"

_VARIABLE = "ROOST_TESTS_ENGINES"
_REGISTRY = "127.0.0.1:5000"
_ALONE = "mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /var/lib && ip link set lo up"


@contextmanager
def run():
    """Enter this before the run's other processes start. The engines end even if this process is killed."""
    top = os.environ[_VARIABLE] = tempfile.mkdtemp(prefix="roost-engines-")
    os.chmod(top, 0o755)
    afterwards = [
        "sh",
        "-c",
        'read -r _; rmdir "$0" 2>/dev/null || exec "$@"',
        top,
        sys.executable,
        "-m",
        __name__,
    ]
    with subprocess.Popen(afterwards, cwd=CACHE.parent, stdin=subprocess.PIPE, start_new_session=True):
        yield


def _end_all():
    top = Path(os.environ[_VARIABLE])
    for kind in Engine.kinds:
        if (top / kind.__name__.lower() / "pid").exists():
            kind().stop()
    remove(top)


def busybox(marker=""):
    """A root file system with no C library and no Python, as a tar. `marker` is the text of /marker."""
    program = CACHE / "engines/bin/busybox"
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(program, "bin/busybox")
        (member := tarfile.TarInfo("marker")).size = len(marker)
        tar.addfile(member, io.BytesIO(marker.encode()))
        for name in subprocess.check_output([program, "--list"], text=True).split():
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            if name != "busybox":
                tar.addfile(link)
    return archive.getvalue()


def image_archive(name, tar, **config):
    """An image of one layer, as `docker save` writes it. `config` is the image's own, such as `Env`."""
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(tar).hexdigest()}"]}
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    described = {"os": "linux", "architecture": architecture, "config": config, "rootfs": layers}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    files = {"config.json": json.dumps(described), "manifest.json": json.dumps(manifest)}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as saved:
        for path, content in [
            ("layer.tar", tar),
            *((path, text.encode()) for path, text in files.items()),
        ]:
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            saved.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


class Engine:
    kinds = ()

    def __init_subclass__(cls):
        Engine.kinds += (cls,)

    def __init__(self):
        self.folder = Path(os.environ[_VARIABLE]) / type(self).__name__.lower()
        self.socket = self.folder / "socket"
        self.cgroup = f"/{self.folder.parent.name}-{self.folder.name}"

    @classmethod
    def shared(cls):
        need_root()
        need((CACHE / "images/debian.made").exists(), "the container engines and the image in .cache")
        engine = cls()
        engine.folder.mkdir(exist_ok=True)
        with (engine.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (engine.folder / "pid").exists():
                engine.start()
                engine.add_image(DEBIAN, (CACHE / "images/debian.tar").read_bytes())
                engine.add_image(BUSYBOX, busybox())
        return engine

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def start(self):
        command = ["unshare", "--net", "--mount", "sh", "-c", f"{_ALONE} && {{ {self.script()}; }}"]
        with (self.folder / "log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            env = {"PATH": PATH, "HOME": str(self.folder)}
            process = subprocess.Popen(command, cwd=self.folder, env=env, start_new_session=True, **streams)
        (self.folder / "pid").write_text(str(process.pid))

        def is_up():
            assert process.poll() is None, (self.folder / "log").read_text()
            return self.answers()

        wait_for(is_up, "the engine to answer", timeout=90)
        process.returncode = 0  # it outlives this object

    @contextmanager
    def registry(self):
        """The address of a new registry, which only the engine can reach."""
        address = _REGISTRY
        with tempfile.TemporaryDirectory() as folder, (self.folder / "registry.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            settings = {"storage": {"filesystem": {"rootdirectory": folder}}, "http": {"addr": address}}
            Path(folder, "settings").write_text(json.dumps({"version": 0.1, **settings}))
            inside = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
            command = [*inside, "docker-registry", "serve", f"{folder}/settings"]
            quiet = {"env": {"PATH": PATH}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, **quiet) as process:
                try:
                    ask = [*inside, "curl", "--fail", f"http://{address}/v2/"]
                    wait_for(
                        lambda: subprocess.run(ask, **quiet, check=False).returncode == 0, "the registry"
                    )
                    yield address
                finally:
                    process.kill()

    @contextmanager
    def mounting(self, source, place):
        """A bind mount that only the engine sees."""
        inside = ["nsenter", f"--mount=/proc/{self.pid}/ns/mnt"]
        subprocess.run([*inside, "mount", "--bind", source, place], check=True)
        try:
            yield
        finally:
            subprocess.run([*inside, "umount", "--lazy", place], check=True)

    def listening(self, handler):
        """A server on the engine's own loopback."""
        return self.inside(Listening, handler, "127.0.0.1")

    def inside(self, make, *arguments):
        """What `make` returns. The sockets that it makes are in the engine's network."""

        def enter():
            with open(f"/proc/{self.pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return make(*arguments)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter).result()

    def stop(self):
        """End all that is in its mount namespace or its cgroup."""
        groups = [path for top in Path("/sys/fs/cgroup").glob("*") for path in _tree(top / self.cgroup[1:])]
        groups += _tree(Path("/sys/fs/cgroup") / self.cgroup[1:])
        pids = {int(pid) for group in groups for pid in (group / "cgroup.procs").read_text().split()}
        if namespace := _mounts_of(self.pid):
            pids |= {pid for pid in psutil.pids() if _mounts_of(pid) == namespace}
        processes = [each for each in psutil.process_iter() if each.pid in pids]
        for process in processes:  # all first, since one that gVisor traces waits for its tracer
            with suppress(psutil.NoSuchProcess):
                process.kill()
        wait_for(lambda: not any(map(alive, processes)), "the engine to end")
        for group in groups:
            with suppress(OSError):
                group.rmdir()


class Docker(Engine):
    """With the runtimes `runc` and `runsc`."""

    def script(self):
        folder = self.folder
        (folder / "containerd.toml").write_text(
            f'version = 2\nroot = "{folder}/containerd"\n'
            'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n'
        )
        settings = {
            "hosts": [f"unix://{self.socket}"],
            "data-root": f"{folder}/data",
            "containerd": "/run/containerd/containerd.sock",
            "deprecated-key-path": f"{folder}/key.json",
            "cgroup-parent": self.cgroup,
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "runtimes": {
                "runsc": {"path": f"{CACHE}/engines/usr/bin/runsc", "runtimeArgs": ["--network=none"]}
            },
            "bridge": "none",
            **dict.fromkeys(("iptables", "ip-forward", "ip-masq"), False),
        }
        runsc = settings["runtimes"]["runsc"]
        overlaid = {"runtimeArgs": [*runsc["runtimeArgs"], "--overlay2=root:memory"]}
        settings["runtimes"]["runsc-overlay"] = runsc | overlaid
        (folder / "daemon.json").write_text(json.dumps(settings))
        return "containerd --config containerd.toml & exec dockerd --config-file daemon.json"

    @property
    def variables(self):
        return {
            "ROOST_BACKEND": "docker",
            "ROOST_DOCKER_HOST": f"unix://{self.socket}",
            "ROOST_IMAGE": DEBIAN,
        }

    def call(self, method, path, **options):
        with httpx2.Client(
            transport=httpx2.HTTPTransport(uds=str(self.socket), verify=False), timeout=170
        ) as client:
            response = client.request(method, f"http://engine{path}", **options)
        assert response.is_success, response.text
        return response

    def answers(self):
        with suppress(httpx2.TransportError):
            return self.call("GET", "/_ping")

    def add_image(self, name, tar, *changes):
        """`changes` are lines of a Dockerfile."""
        self.call(
            "POST", "/images/create", params={"fromSrc": "-", "repo": name, "changes": changes}, content=tar
        )

    def publish(self, registry, marker):
        """The name of a new image that the registry has, and the engine has not."""
        name = f"{registry}/{marker}"
        self.add_image(f"{name}:latest", busybox(marker))
        anonymous = {"X-Registry-Auth": "e30="}
        assert "error" not in (
            said := self.call("POST", f"/images/{name}/push?tag=latest", headers=anonymous).text
        ), said
        self.call("DELETE", f"/images/{name}")
        return name

    def containers(self, server):
        """Those of one server, running or not, as the engine describes them."""
        ours = json.dumps({"label": [f"roost.owner={server.data.owner()}"]})
        found = []
        for each in self.call("GET", "/containers/json", params={"all": "1", "filters": ours}).json():
            with suppress(AssertionError):  # it has just gone
                found.append(self.call("GET", f"/containers/{each['Id']}/json").json())
        return found

    def first_processes(self, server):
        return [pid for each in self.containers(server) if (pid := each["State"]["Pid"])]


class Podman(Docker):
    @property
    def specs(self):
        """Where it looks for CDI specs: in its own /run."""
        (folder := Path(f"/proc/{self.pid}/root/run/cdi")).mkdir(exist_ok=True)
        return folder

    def script(self):
        folder, prefix = self.folder, CACHE / "podman"
        (folder / "containers.conf").write_text(
            f'[containers]\ndefault_ulimits = []\n[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\n'
            f'events_logger = "none"\nlock_type = "file"\nconmon_path = ["{prefix}/bin/conmon"]\n'
            f'helper_binaries_dir = ["{prefix}/lib/podman", "{prefix}/bin"]\n'
        )
        (policy := folder / ".config/containers/policy.json").parent.mkdir(parents=True, exist_ok=True)
        policy.write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))
        (policy.parent / "registries.conf").write_text(
            f'[[registry]]\nlocation = "{_REGISTRY}"\ninsecure = true\n'
        )
        command = [prefix / "bin/podman", "--root", folder / "data", "--storage-driver", "overlay"]
        command += ["system", "service", "--time", "0", f"unix://{self.socket}"]
        serve = f"CONTAINERS_CONF=$PWD/containers.conf exec {shlex.join(map(str, command))}"
        return f"{self._confinement()} && {serve}"

    def _confinement(self):
        """It has no setting for its parent cgroup, so it is shown its own as each hierarchy's top."""
        tops = [Path(each.mountpoint) for each in psutil.disk_partitions(all=True) if "cgroup" in each.fstype]
        for top in tops:
            (own := top / self.cgroup[1:]).mkdir(exist_ok=True)
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (top / name).exists():
                    (own / name).write_text((top / name).read_text())
        # runc goes by a hierarchy's first mount, so that must go and not only be covered.
        swap = "mount --bind {0}{1} /run/own && umount {0} && mount --move /run/own {0}"
        return " && ".join(["mkdir /run/own", *(swap.format(top, self.cgroup) for top in tops)])


class Containerd(Engine):
    """`ctr` mounts and downloads by itself, so it runs in the engine's namespaces too."""

    def script(self):
        (self.folder / "containerd.toml").write_text(
            f'version = 2\nroot = "{self.folder}/data"\n'
            'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n'
            f'[grpc]\naddress = "{self.socket}"\n'
        )
        enter = f"nsenter --mount --net --target $(cat {self.folder}/pid)"
        (self.folder / "ctr").write_text(f'#!/bin/sh\nPATH={PATH}\nexec {enter} ctr "$@"\n')
        (self.folder / "ctr").chmod(0o755)
        return "exec containerd --config containerd.toml"

    @property
    def variables(self):
        return {
            "ROOST_BACKEND": "containerd",
            "ROOST_CONTAINERD_ADDRESS": self.socket,
            "ROOST_CONTAINERD_CTR": self.folder / "ctr",
            "ROOST_CONTAINERD_CGROUP": self.cgroup,
            "ROOST_IMAGE": DEBIAN,
        }

    def ctr(self, *arguments, **options):
        command = [self.folder / "ctr", "--address", self.socket, "--namespace", "roost", *arguments]
        done = subprocess.run(command, capture_output=True, timeout=170, check=False, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def answers(self):
        return self.socket.exists() and self.ctr("version")

    def add_image(self, name, tar, **config):
        self.ctr("images", "import", "-", input=image_archive(name, tar, **config))

    def publish(self, registry, marker):
        name = f"{registry}/{marker}"
        self.add_image(f"{name}:latest", busybox(marker))
        self.ctr("images", "push", "--plain-http", f"{name}:latest")
        self.ctr("images", "delete", "--sync", f"{name}:latest")
        return name

    def containers(self, server):
        """The names of one server's, running or not."""
        return self.ctr("containers", "list", "-q", f'labels."roost.owner"=={server.data.owner()}').split()

    def holdings(self, data_dir):
        """The snapshots, leases and folders of a data folder's containers."""
        rows = (self.ctr("snapshots", "list") + self.ctr("leases", "list")).splitlines()
        return [*(row for row in rows if f"{data_dir}/" in row), *data_dir.glob("engines/*-containers/*")]

    def first_processes(self, server):
        ours, tasks = self.containers(server), map(str.split, self.ctr("tasks", "list").splitlines())
        return [int(pid) for name, pid, state in tasks if name in ours and state != "STOPPED"]


def _tree(group):
    """A cgroup and those in it, the innermost first."""
    return [Path(folder) for folder, _, _ in os.walk(group, topdown=False)]


def _mounts_of(pid):
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/ns/mnt")


if __name__ == "__main__":
    _end_all()
