"""One server for each way that a sandbox can be started, with a folder of the host that it may hand out."""

import json
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml
from e2b import Sandbox, SandboxQuery

from roost.backends.jails import record
from roost.backends.storage import remove
from tests.support.computers import Connected
from tests.support.engines import DEBIAN, Containerd, Docker, Podman
from tests.support.kubernetes import Node
from tests.support.needs import need, need_root
from tests.support.server import Server
from tests.support.waiting import wait_for

CHECKOUT = Path(__file__).parents[2]
NSJAIL = ".cache/nsjail/nsjail/bin"
ORDINARY_UID = 61999
SECRET = "only-the-server-knows"

ISOLATED = ("bubblewrap", "ordinary-user", "python3.9", "nsjail")
CONTAINED = ("docker", "gvisor", "podman", "containerd")
EVERY = (*ISOLATED, *CONTAINED, "host", "e2b", "computer")


def make_site(kind, shared):
    """One that is not yet started. `shared` gives the running site of another kind."""
    if kind == "e2b":
        return Provided(shared("bubblewrap")).forked()
    if kind == "computer":
        return Dialled()
    if kind == "kubernetes":
        return Clustered()
    if kind in CONTAINED:
        return Contained(kind)
    return Site(kind) if kind in ISOLATED else Site(kind).forked()


def without_bubblewrap(folder):
    """A PATH on which it cannot run."""
    (folder / "bwrap").write_text("#!/bin/sh\necho ' --perms'; echo no namespaces >&2; exit 1\n")
    (folder / "bwrap").chmod(0o755)
    return f"{folder}:/usr/bin:/bin"


class Site(Server):
    nursery = None  # a forked server would not have the secret in /proc/PID/environ
    starts_slowly = False
    lacks = frozenset()
    """The abilities that its backend does without."""

    def __init__(self, kind, **variables):
        # Not under pytest's temporary folder, which only its owner can enter.
        self.base = Path(tempfile.mkdtemp(prefix="roost-test-")).resolve()
        self.kind = kind
        self.uid = ORDINARY_UID if kind.endswith("ordinary-user") else os.geteuid()
        self.root = self.base / "allowed"
        self.root.mkdir()
        self.specs = self.base / "cdi"
        self.specs.mkdir()
        options = {"ROOST_ALLOWED_ROOTS": self.root, "HOME": self.base, "SERVER_SECRET": SECRET}
        options["ROOST_SPARES"] = 2
        options |= {"ROOST_CDI_DIRS": self.specs, "ROOST_ALLOWED_DEVICES": "*.test/*", **variables}
        if kind == "host":
            options["ROOST_BACKEND"] = "host"
        elif kind == "python3.9":
            python = CHECKOUT / ".cache/python3.9/bin/python3.9"
            options["ROOST_SANDBOX_PYTHON"] = need(python.exists() and python, "Python 3.9 in .cache")
        elif kind.endswith("ordinary-user"):
            options |= self._as_an_ordinary_user()
        if kind.startswith("nsjail"):
            need((CHECKOUT / NSJAIL).exists(), "nsjail in .cache")
            checkout = CHECKOUT if kind == "nsjail" else self.base / "checkout"
            path = f"{checkout / NSJAIL}:{options.get('PATH', os.environ['PATH'])}"
            options |= {"ROOST_BACKEND": "nsjail", "PATH": path}
        self.base.chmod(0o755)
        self.hand_over(self.base)
        super().__init__(self.base / "data", **options)

    def twin(self):
        """Another server of its kind, not yet started."""
        return Site(self.kind).forked()

    def forked(self):
        """For a server whose secret no test looks for."""
        self.nursery = Server.nursery
        return self

    def need(self, ability):
        if ability in self.lacks:
            pytest.skip(f"the {self.kind} backend does not have the ability {ability!r}")

    def folder(self, files=None):
        """A new folder beneath the allowed root, which belongs to the server's user."""
        folder = Path(tempfile.mkdtemp(dir=self.root))
        folder.chmod(0o755)
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return self.hand_over(folder)

    def hand_over(self, folder):
        if self.uid != os.geteuid():
            for path in (folder, *folder.rglob("*")):
                os.chown(path, self.uid, self.uid, follow_symlinks=False)
        return folder

    def close(self):
        self.stop()
        log = self.log
        remove(self.base)
        assert "Traceback" not in log, log

    def _as_an_ordinary_user(self):
        """The checkout may lie where that user cannot go, so the server alone sees it at a second place."""
        need_root()
        view = self.base / "checkout"
        view.mkdir()
        python = view / Path(sys.executable).relative_to(CHECKOUT)
        become = f"setpriv --reuid {self.uid} --regid {self.uid} --clear-groups"
        script = f'mount -o bind,ro "$1" "$2" && shift 2 && exec {become} "$@"'
        program = ["unshare", "--mount", "sh", "-c", script, "sh", CHECKOUT, view, python, "-m", "roost"]
        return {"program": program, "PYTHONPATH": view / "src", "PATH": "/usr/local/bin:/usr/bin:/bin"}


class Contained(Site):
    """Its sandboxes are the containers of `engine`."""

    nursery = property(lambda _: Server.nursery)
    starts_slowly = True

    def __init__(self, kind, **variables):
        self.engine = {"podman": Podman, "containerd": Containerd}.get(kind, Docker).shared()
        runtime = {"ROOST_DOCKER_RUNTIME": "runsc"} if kind == "gvisor" else {}
        self.lacks = frozenset({"holes", "Ctrl-C"} if kind == "gvisor" else ())
        super().__init__(kind, **self.engine.variables | runtime | variables)

    def twin(self, **variables):
        return Contained(self.kind, **variables)

    def descendants(self, name=None):
        """Those in its containers. Under gVisor the host sees only the kernel, which stands for the guest."""
        found = []
        for pid in self.engine.first_processes(self):
            with suppress(psutil.NoSuchProcess):
                first = psutil.Process(pid)
                found += [first] * (name in (None, "roost-guest"))
                found += [each for each in first.children(recursive=True) if name in (None, each.name())]
        return found


class Clustered(Site):
    """Its sandboxes are Pods in `namespace`, where it has only the rights that the manual lists."""

    nursery = property(lambda _: Server.nursery)
    starts_slowly = True
    lacks = frozenset({"attach"})

    def __init__(self, namespace=None, rules=None, **settings):
        """`settings` are those that begin with `kubernetes_`."""
        self.node = Node.shared()
        self.namespace = namespace or self.node.namespace()
        super().__init__("kubernetes", **self.variables(self.namespace, rules, **settings))

    @classmethod
    def variables(cls, namespace, rules=None, **settings):
        """For a server or a worker, with a new account."""
        account = Node.shared().account(namespace, rules or cls.documented_rules())
        return {"ROOST_BACKEND": "kubernetes", "ROOST_IMAGE": DEBIAN} | {
            f"ROOST_KUBERNETES_{name.upper()}": json.dumps(value) if isinstance(value, dict) else value
            for name, value in {"config": account, "namespace": namespace, **settings}.items()
        }

    @staticmethod
    def documented_rules():
        manual = (CHECKOUT / "docs/containers.md").read_text()
        return yaml.safe_load(re.search(r"^rules:\n.*?(?=^```)", manual, re.M | re.S)[0])["rules"]

    def twin(self, **settings):
        return Clustered(self.namespace, **settings)

    def pods(self, workspace=None):
        ours = f"roost/owner={self.data.owner()}" + (f",roost/workspace={workspace}" if workspace else "")
        return self.node.get("-n", self.namespace, "pods", "-l", ours)["items"]

    def copy_of(self, workspace):
        [only] = self.pods(workspace)
        return self.node.volume(only, "files") / "workspace"

    def descendants(self, name=None):
        """Those of its relays. A container's first process is none of a sandbox's."""
        found = []
        for pid in (pid for pod in self.pods() for pids in self.node.pids(pod).values() for pid in pids):
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                relayed = any(parent.name() == "roost-relay" for parent in process.parents())
                found += [process] * (relayed and name in (None, process.name()))
        return found


class Dialled(Site):
    """Its workspaces live on `computer`, where every tool call is allowed."""

    nursery = property(lambda _: Server.nursery)
    lacks = frozenset({"attach"})

    def __init__(self, **variables):
        super().__init__("computer", **variables)
        self.computer = None

    def twin(self):
        return Dialled()

    def start(self):
        super().start()
        if self.computer is None:
            self._command += ["--port", self.url.rpartition(":")[2]]  # where the computer will look again
            self.computer = Connected(self, "laptop").start()
        wait_for(lambda: self.computer.listed["online"], "the computer to dial again")
        return self

    def create(self, settings=None, **body):
        allowed = {"approval": {"rules": [{"tool": "*", "computer": "*", "decision": "allow"}]}}
        return super().create(settings=self.computer.home | allowed | (settings or {}), **body)

    def copy_of(self, workspace):
        [only] = self.computer.copies(workspace)
        return only / "workspace"

    def descendants(self, name=None):
        return self.computer.descendants(name)

    def close(self):
        try:
            self.computer.close()
        finally:
            super().close()


class Provided(Site):
    """Its provider is `e2b`, and the service is another Roost: `remote`, perhaps reached by way of `url`."""

    starts_slowly = True
    lacks = frozenset({"attach", "read-only mounts"})

    def __init__(self, remote, url=None, **variables):
        self.remote = remote
        key, url = remote.call("GET", "/system/e2b")["api_key"], url or remote.url
        self.sdk_options = {"api_key": key, "api_url": remote.url, "sandbox_url": remote.url, "debug": False}
        settings = {"API_KEY": key, "API_URL": url, "SANDBOX_URL": url, "DOMAIN": "localhost"}
        options = {f"ROOST_E2B_{name}": value for name, value in settings.items()}
        self._workspaces = []
        super().__init__("e2b", **{"ROOST_PROVIDER": "e2b"} | options | variables)

    def twin(self, url=None, **variables):
        """Its guests and idle copies are given up sooner."""
        return Provided(self.remote, url, ROOST_E2B_TIMEOUT_S=60, **variables).forked()

    def create(self, **body):
        self._workspaces.append(super().create(**body))
        return self._workspaces[-1]

    def remotes(self, workspace=None):
        """The service's sandboxes for one workspace, or for all that `create` has made."""
        query = SandboxQuery(metadata={"roost_workspace": workspace} if workspace else None)
        found = Sandbox.list(query, limit=100, **self.sdk_options).next_items()
        return [each for each in found if each.metadata.get("roost_workspace") in self._workspaces]

    def copy_of(self, workspace):
        [only] = self.remotes(workspace)
        return self.remote.copy_of(only.sandbox_id)

    def descendants(self, name=None):
        """Those of its relays, which are the remote server's."""
        found = []
        for each in self.remotes():
            first = record.read(self.remote.data.scratch / each.sandbox_id)["child-pid"]
            for process in psutil.Process(first).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    relayed = any(parent.name() == "roost-relay" for parent in process.parents())
                    found += [process] * (relayed and name in (None, process.name()))
        return found
