"""Containers, in the Engine API's words."""

import json
import logging
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import cached_property
from typing import Any

import anyio

from roost.backends.base import Ability
from roost.backends.containers import engine
from roost.backends.containers.docker import images
from roost.backends.containers.docker.api import Api
from roost.backends.containers.docker.attachment import Attachment
from roost.backends.containers.docker.lasting import OWNER, SYSTEM, Lasting
from roost.backends.containers.engine import Advance, Container, Facts, Image, Running
from roost.backends.containers.recipe import Recipe
from roost.backends.mounting.layout import Bind
from roost.config import Config
from roost.errors import Conflict, NotFound, RoostError, SandboxFailed, Unsupported
from roost.schema.sandboxes import Check

logger = logging.getLogger(__name__)

_MB = 2**20
_PERIOD_US = 100_000
_LIMITS = {"cpus": "CpuCfsQuota", "memory_mb": "MemoryLimit", "pids": "PidsLimit"}
_UPGRADE = {"Connection": "Upgrade", "Upgrade": "tcp"}
_STDIO = dict.fromkeys(("stream", "stdin", "stdout", "stderr"), "1")


class Docker:
    name = "docker"
    offers: frozenset[Ability] = frozenset(["root", "devices"])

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
        name = self._named(container.name)
        path = f"/containers/{name}"
        create, finish = (
            (self._lasting.prepare, self._lasting.end) if container.lasting else (self._create, self._delete)
        )
        try:
            description = self._describe(container)
            with _attaching(container):
                await create(name, description)
            async with self._api.stream(
                "POST", f"{path}/attach", params=_STDIO, headers=_UPGRADE
            ) as attached:
                stdio = Attachment(attached.extensions["network_stream"])
                with _attaching(container):
                    await self._api.call("POST", f"{path}/start")
                found = await self._api.call("GET", f"{path}/json")
                yield Running(
                    stdio, stdio.last_words, engine.pid_in_cgroup(found["State"]["Pid"], found["Id"])
                )
        finally:
            with anyio.CancelScope(shield=True):
                try:
                    await finish(name)
                except RoostError as error:  # its stdin has closed, so it is ending
                    logger.warning("the container %s is left for later: %s", name, error.message)

    async def keeps(self, name: str) -> bool:
        return await self._lasting.find(self._named(name)) is not None

    async def discard(self, name: str) -> None:
        await self._lasting.discard(self._named(name))

    def export(self, name: str) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        return self._lasting.export(self._named(name))

    async def adopt(self, name: str, tar: AsyncIterator[bytes]) -> str:
        return await self._lasting.adopt(self._named(name), tar)

    async def sweep(self, keep: Collection[str]) -> None:
        ours, kept = json.dumps({"label": [f"{OWNER}={self._owner}"]}), set(map(self._named, keep))
        for each in await self._api.call("GET", "/containers/json", all="1", filters=ours):
            # Labels pass to whatever is run from a container that someone has committed.
            if any(name.lstrip("/").startswith(self._named("")) for name in each["Names"]):
                await (self._lasting.end if each["Labels"].get(SYSTEM) in kept else self._delete)(each["Id"])
        await self._lasting.sweep_images(kept)

    def _named(self, name: str) -> str:
        return f"roost-{self._owner[:8]}-{name}"

    @cached_property
    def _lasting(self) -> Lasting:
        return Lasting(self._api, self._owner)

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
        limits, memory, devices = container.limits, dict(container.memory), list(container.devices.names)
        if self._is_podman:
            _vet_for_podman(container)
        uid, gid = container.owner or (container.uid, container.gid)
        # runc gives a file system in memory the mode of the folder beneath, so it must be the user's.
        owner = "U" if self._is_podman else f"uid={uid},gid={gid}"
        host = {
            "Runtime": self._config.docker_runtime or "",
            "NetworkMode": "none",
            "IpcMode": "private",
            "CapDrop": ["ALL"],
            "CapAdd": list(container.capabilities),
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": not container.lasting,
            "Init": False,
            "LogConfig": {"Type": "none"},  # a log would hold all that passes through the channel
            "Mounts": [_mount(bind) for bind in container.binds],
            "ShmSize": memory.pop("/dev/shm", 64) * _MB,
            "Tmpfs": {path: f"exec,size={size_mb}m,{owner}" for path, size_mb in memory.items()},
            "Memory": (limits.memory_mb or 0) * _MB,
            "MemorySwap": (limits.memory_mb or 0) * _MB,
            "CpuPeriod": _PERIOD_US if limits.cpus else 0,  # NanoCpus would refuse more than the machine has
            "CpuQuota": round((limits.cpus or 0) * _PERIOD_US),
            "PidsLimit": limits.pids,
            "DeviceRequests": [{"Driver": "cdi", "DeviceIDs": devices}] if devices else None,
        }
        return {
            "Image": container.image.digest,
            "Entrypoint": list(container.command),
            "Cmd": [],
            "User": f"{container.uid}:{container.gid}",
            "WorkingDir": "/",
            "Hostname": "roost",
            "Labels": {OWNER: self._owner},
            "Healthcheck": {"Test": ["NONE"]},
            "StopSignal": "SIGKILL",
            **dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True),
            "HostConfig": host,
        }


def _mount(bind: Bind) -> dict[str, Any]:
    # What the host has mounted within a read-only folder is left out, since it would stay writable.
    access = {} if bind.writable else {"ReadOnly": True, "BindOptions": {"NonRecursive": True}}
    return {"Type": "bind", "Source": str(bind.source), "Target": bind.path, **access}


@contextmanager
def _attaching(container: Container) -> Iterator[None]:
    """An engine's own words about a device say neither which it was nor what would help."""
    try:
        yield
    except RoostError as error:
        if not container.devices.names:
            raise
        raise SandboxFailed(
            f"cannot start a container with {', '.join(container.devices.names)}: {error.message}",
            hint="devices take Podman 5, or Docker 25 or newer with CDI on, reading the specs in cdi_dirs",
        ) from error


def _vet_for_podman(container: Container) -> None:
    """It joins a mount's fields with commas, and splits them again: a path could name any source."""
    paths = [str(each) for bind in container.binds for each in (bind.path, bind.source)]
    unsafe = [path for path in paths if set(path) & set(',"\r\n')]
    if unsafe := unsafe + [path for path in container.memory if set(path) & set(',":')]:
        raise Unsupported(f"Podman cannot mount {unsafe[0]!r}", hint="choose a path without , : or quotes")
