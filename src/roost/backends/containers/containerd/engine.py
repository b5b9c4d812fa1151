"""Containers, with what `ctr` has from 1.6 to 2.3.

Given a spec, `ctr run` makes no root file system. So `ctr images mount` makes a snapshot and mounts it in the
container's folder, until the runtime has it in a namespace of its own. The mount point's path is the name of
the snapshot and of its lease. containerd collects a snapshot once no lease or container refers to it,
unless it is marked as a root, as a lasting container's is.
"""

import json
import logging
import os
import platform
import re
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path

import anyio

from roost.backends.base import Ability
from roost.backends.child import Child
from roost.backends.containers import engine
from roost.backends.containers.containerd import images, spec
from roost.backends.containers.engine import Advance, Container, Facts, Image, Running
from roost.backends.containers.program import PATIENCE_S, Program
from roost.config import Config
from roost.errors import NotFound, RoostError, SandboxFailed, Unsupported
from roost.schema.sandboxes import Check

logger = logging.getLogger(__name__)

_OWNER = "roost.owner"
_REFERS_TO = "containerd.io/gc.ref.snapshot.overlayfs"
_KEPT = "containerd.io/gc.root=roost"
_SNAPSHOTS = ("snapshots", "--snapshotter", "overlayfs")
_LASTING = "root-lasting"
_UNPACKING_S = 900
_CONTROLLERS = {"cpus": "cpu", "memory_mb": "memory", "pids": "pids"}
_START = "start containerd, or name its socket in containerd_address"


class Containerd:
    name = "containerd"
    offers: frozenset[Ability] = frozenset(["root", "devices"])

    def __init__(self, config: Config) -> None:
        self._config = config
        self._address = config.containerd_address.removeprefix("unix://")
        self._ctr = Program(
            config.containerd_ctr,
            to_install="install containerd's ctr, or give its path in containerd_ctr",
            to_mend="see containerd's log",
            not_found=": not found",
            options=["--address", self._address, "--namespace", config.containerd_namespace],
            env={"CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS": "1"},
        )
        self._images = images.Store(self._ctr)
        self._folders = config.data.engines / "containerd-containers"

    def probe(self) -> Facts:
        if sys.platform != "linux":
            raise Unsupported("containerd needs Linux", hint="choose another backend")
        self._require_socket()
        if os.geteuid() != 0:
            raise Unsupported("only root can mount containerd's images", hint="run Roost as root")
        release = re.findall(r"Version:\s+(\S+)", self._ctr.ask("version"))[-1]
        detail = f"containerd {release} at {self._address}, with {self._config.containerd_runtime}"
        limits = _limits()
        checks = [Check(name="engine", status="ok", detail=detail), engine.limits_check(limits)]
        return Facts(checks, platform.machine(), engine.memory_here(), limits)

    async def find(self, name: str) -> Image | None:
        self._require_socket()
        return await self._images.find(name)

    async def pull(self, name: str, advance: Advance) -> None:
        await self._images.pull(name, advance)

    @asynccontextmanager
    async def run(self, container: Container) -> AsyncIterator[Running]:
        name, folder = self._id(container.name), self._folders / container.name
        if (folder / "config.json").exists():
            await self._delete(container.name)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._clear_away, container.name)
            root = await anyio.to_thread.run_sync(self._prepare, container, folder)
            image = images.reference(container.image.name)
            await self._ctr.call("images", "mount", "--rw", image, str(root), patience_s=_UNPACKING_S)
            if container.lasting:
                await self._ctr.call(*_SNAPSHOTS, "label", str(root), _KEPT)
            run = [
                *("run", "--rm", "--runtime", self._config.containerd_runtime),
                *("--label", f"{_OWNER}={self._owner}", "--label", f"{_REFERS_TO}={root}"),
                *("--config", f"{folder}/config.json", "--pid-file", f"{folder}/pid", name),
            ]
            with anyio.CancelScope(shield=True):  # before it exists, neither a kill nor its stdin can end it
                child = await stack.enter_async_context(self._ctr.start(*run))
                stack.push_async_callback(self._kill, name)
                pid = await self._created(child, folder / "pid")
            await self._ctr.call("images", "unmount", str(root))
            yield Running(child.stream, child.last_words, engine.pid_in_cgroup(pid, name))

    async def keeps(self, name: str) -> bool:
        self._require_socket()
        try:
            await self._ctr.call(*_SNAPSHOTS, "info", str(self._folders / name / _LASTING))
        except NotFound:
            return False
        return True

    async def discard(self, name: str) -> None:
        await self._delete(name)
        await self._ctr.ensure_gone(*_SNAPSHOTS, "delete", str(root := self._folders / name / _LASTING))
        for folder in (root, root.parent):
            with suppress(OSError):
                folder.rmdir()

    async def sweep(self, keep: Collection[str]) -> None:
        self._require_socket()
        listed = await self._ctr.call("containers", "list", "--quiet", f'labels."{_OWNER}"=={self._owner}')
        names = {each.removeprefix(self._id("")) for each in listed.split()}
        for name in names | {file.parent.name for file in self._folders.glob("*/config.json")}:
            await self._delete(name)
        for name in {folder.name for folder in self._folders.glob("*")} - set(keep):
            await self.discard(name)

    @cached_property
    def _owner(self) -> str:
        return self._config.data.owner()

    def _id(self, name: str) -> str:
        return f"roost-{self._owner[:8]}-{name}"

    def _require_socket(self) -> None:
        """`ctr` would wait ten seconds for one."""
        if not os.path.exists(self._address):
            raise SandboxFailed(f"there is no socket at {self._address}", hint=_START)

    def _prepare(self, container: Container, folder: Path) -> Path:
        """Its spec comes first and goes last: while that is there, the container needs deleting."""
        root = folder / (_LASTING if container.lasting else f"root-{container.image.digest[-12:]}")
        cgroup = f"{self._config.containerd_cgroup}/{self._id(container.name)}"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps(spec.of(container, root, folder / "hosts", cgroup)))
        (folder / "hosts").write_text(spec.HOSTS)
        (folder / "hosts").chmod(0o644)
        root.mkdir(exist_ok=True)
        return root

    async def _created(self, child: Child, pid_file: Path) -> int:
        with anyio.move_on_after(PATIENCE_S):
            while child.process.poll() is None and _number_in(pid_file) is None:  # noqa: ASYNC110
                await anyio.sleep(0.005)
        if pid := _number_in(pid_file):
            return pid
        child.process.kill()
        failure = self._ctr.refusal(child.last_words())
        raise SandboxFailed(failure.message, hint=failure.hint)

    async def _kill(self, name: str) -> None:
        with anyio.CancelScope(shield=True), suppress(RoostError):  # its deletion tries again
            await self._ctr.call("tasks", "kill", "--signal", "KILL", name)

    async def _clear_away(self, name: str) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self._delete(name)
            except RoostError as error:
                logger.warning("the container %s is left for later: %s", self._id(name), error.message)

    async def _delete(self, name: str) -> None:
        """All but a lasting system, and the empty mount point that tells of it."""
        self._require_socket()
        await self._ctr.ensure_gone("tasks", "delete", "--force", self._id(name))
        await self._ctr.ensure_gone("containers", "delete", self._id(name))
        folder = self._folders / name
        for root in folder.glob("root-*"):
            await self._ctr.call("images", "unmount", str(root))
            await self._ctr.ensure_gone("leases", "delete", "--sync", str(root))
            if root.name != _LASTING:
                root.rmdir()
        for file in ("pid", "hosts", "config.json"):
            (folder / file).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()


def _number_in(file: Path) -> int | None:
    with suppress(FileNotFoundError):
        return int(file.read_text())
    return None


def _limits() -> frozenset[str]:
    top = Path("/sys/fs/cgroup")
    unified = top / "cgroup.controllers"
    offered = unified.read_text().split() if unified.exists() else [each.name for each in top.glob("*")]
    return frozenset(limit for limit, controller in _CONTROLLERS.items() if controller in offered)
