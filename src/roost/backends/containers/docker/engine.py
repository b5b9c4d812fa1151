"""Containers, in the Engine API's words."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import anyio

from roost.backends.containers import engine
from roost.backends.containers.docker import images
from roost.backends.containers.docker.api import Api
from roost.backends.containers.docker.attachment import Attachment
from roost.backends.containers.engine import Advance, Container, Facts, Image, Running
from roost.backends.containers.recipe import Recipe
from roost.config import Config
from roost.errors import Conflict, NotFound, RoostError, Unsupported
from roost.schema.sandboxes import Check

logger = logging.getLogger(__name__)

_MB = 2**20
_OWNER = "roost.owner"
_LIMITS = {"cpus": "CpuCfsQuota", "memory_mb": "MemoryLimit", "pids": "PidsLimit"}
_UPGRADE = {"Connection": "Upgrade", "Upgrade": "tcp"}
_STDIO = dict.fromkeys(("stream", "stdin", "stdout", "stderr"), "1")


class Docker:
    name = "docker"

    def __init__(self, config: Config) -> None:
        self._config = config
        self._api = Api(config.docker_host)
        self._is_podman = True
        """Until a probe says otherwise."""

    def probe(self) -> Facts:
        info, runtime = self._api.ask("/info"), self._config.docker_runtime
        if info["OSType"] != "linux":
            raise Unsupported(
                f"the engine runs {info['OSType']} containers", hint="switch it to Linux containers"
            )
        if runtime and runtime not in info["Runtimes"]:
            raise Unsupported(
                f"the engine has no runtime {runtime}",
                hint=f"set docker_runtime to one of {', '.join(info['Runtimes'])}",
            )
        self._is_podman = "BuildahVersion" in info
        product = "Podman" if self._is_podman else "Docker"
        runtime = runtime or info["DefaultRuntime"]
        detail = f"{product} {info['ServerVersion']} at {self._api.socket}, with {runtime}"
        limits = frozenset(name for name, flag in _LIMITS.items() if info.get(flag))
        checks = [Check(name="engine", status="ok", detail=detail), engine.limits_check(limits)]
        return Facts(checks, engine.machine(info["Architecture"]), info["MemTotal"], limits)

    async def find(self, name: str) -> Image | None:
        return await images.find(self._api, name)

    async def pull(self, name: str, advance: Advance) -> None:
        await images.pull(self._api, name, advance)

    async def build(self, name: str, recipe: Recipe, advance: Advance) -> None:
        await images.build(self._api, name, recipe, advance)

    @asynccontextmanager
    async def run(self, container: Container) -> AsyncIterator[Running]:
        name = f"roost-{self._owner[:8]}-{container.name}"
        path = f"/containers/{name}"
        try:
            await self._create(name, self._describe(container))
            async with self._api.stream(
                "POST", f"{path}/attach", params=_STDIO, headers=_UPGRADE
            ) as attached:
                stdio = Attachment(attached.extensions["network_stream"])
                await self._api.call("POST", f"{path}/start")
                yield Running(
                    stdio, stdio.last_words, _local_pid(await self._api.call("GET", f"{path}/json"))
                )
        finally:
            with anyio.CancelScope(shield=True):
                try:
                    await self._delete(name)
                except RoostError as error:  # its stdin has closed, so it is ending
                    logger.warning("the container %s is left for later: %s", name, error.message)

    async def sweep(self) -> None:
        ours = json.dumps({"label": [f"{_OWNER}={self._owner}"]})
        for each in await self._api.call("GET", "/containers/json", all="1", filters=ours):
            await self._delete(each["Id"])

    @cached_property
    def _owner(self) -> str:
        return self._config.data.owner()

    async def _create(self, name: str, description: dict[str, Any]) -> None:
        with anyio.CancelScope(shield=True):  # or it could come into being after its deletion
            try:
                await self._api.call("POST", "/containers/create", description, name=name)
            except RoostError:  # Podman does not say which of its failures is a name that is taken
                await self._delete(name)
                await self._api.call("POST", "/containers/create", description, name=name)

    async def _delete(self, container: str) -> None:
        with suppress(NotFound, Conflict):  # someone else has deleted it, or is doing so
            await self._api.call("DELETE", f"/containers/{container}", force="1", v="1")

    def _describe(self, container: Container) -> dict[str, Any]:
        limits, memory = container.limits, dict(container.memory)
        if self._is_podman:
            _vet_for_podman(container)
        # runc gives a file system in memory the mode of the folder beneath, so it must be the user's.
        owner = "U" if self._is_podman else f"uid={container.uid},gid={container.gid}"
        host = {
            "Runtime": self._config.docker_runtime or "",
            "NetworkMode": "none",
            "IpcMode": "private",
            "CapDrop": ["ALL"],
            "CapAdd": list(container.capabilities),
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": True,
            "Init": False,
            "LogConfig": {"Type": "none"},  # a log would hold all that passes through the channel
            "Mounts": [
                {
                    "Type": "bind",
                    "Source": str(bind.source),
                    "Target": bind.path,
                    "ReadOnly": not bind.writable,
                }
                for bind in container.binds
            ],
            "ShmSize": memory.pop("/dev/shm", 64) * _MB,
            "Tmpfs": {path: f"exec,size={size_mb}m,{owner}" for path, size_mb in memory.items()},
            "Memory": (limits.memory_mb or 0) * _MB,
            "MemorySwap": (limits.memory_mb or 0) * _MB,
            "NanoCpus": round((limits.cpus or 0) * 1e9),
            "PidsLimit": limits.pids,
        }
        return {
            "Image": container.image.digest,
            "Entrypoint": list(container.command),
            "Cmd": [],
            "User": f"{container.uid}:{container.gid}",
            "WorkingDir": "/",
            "Hostname": "roost",
            "Labels": {_OWNER: self._owner},
            "Healthcheck": {"Test": ["NONE"]},
            "StopSignal": "SIGKILL",
            **dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True),
            "HostConfig": host,
        }


def _vet_for_podman(container: Container) -> None:
    """It joins a mount's fields with commas, and splits them again: a path could name any source."""
    paths = [str(each) for bind in container.binds for each in (bind.path, bind.source)]
    unsafe = [path for path in paths if set(path) & set(',"\r\n')]
    if unsafe := unsafe + [path for path in container.memory if set(path) & set(',":')]:
        raise Unsupported(f"Podman cannot mount {unsafe[0]!r}", hint="choose a path without , : or quotes")


def _local_pid(inspected: dict[str, Any]) -> int | None:
    """An engine in a virtual machine, or in another PID namespace, has numbers of its own."""
    pid: int = inspected["State"]["Pid"]
    with suppress(OSError):
        if inspected["Id"] in Path(f"/proc/{pid}/cgroup").read_text():
            return pid
    return None
