"""What the container backend needs of an engine. Whatever goes wrong in one is a RoostError."""

import os
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

import anyio
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from roost.backends.base import Ability
from roost.backends.cdi.edits import Edits
from roost.backends.containers.recipe import Recipe
from roost.backends.mounting.layout import Bind
from roost.schema.limits import Limits
from roost.schema.sandboxes import Check

LIMITS = ("cpus", "memory_mb", "pids")

Advance = Callable[[int, int | None], None]
"""Hears how much is done, and of how much."""


@dataclass(frozen=True)
class Facts:
    checks: list[Check]
    """For `roost doctor`. None of them has failed."""
    machine: str
    """As Linux's `uname -m` names it."""
    memory_bytes: int
    limits: frozenset[str]
    """Those of LIMITS that it enforces."""


@dataclass(frozen=True)
class Image:
    name: str
    digest: str
    machine: str
    env: Mapping[str, str]


@dataclass(frozen=True)
class Container:
    """It has no network but loopback, gains no privileges, and keeps no log."""

    name: str
    image: Image
    command: Sequence[str]
    """PID 1, in place of the image's entry point."""
    uid: int
    gid: int
    binds: Sequence[Bind]
    """Files or folders, each after those that it lies in."""
    capabilities: Sequence[str] = ()
    """All that it has, named as in `SETUID`."""
    memory: Mapping[str, int] = field(default_factory=dict)
    """The size in MB of each file system in memory, by its path."""
    owner: tuple[int, int] | None = None
    """The user and group that those and its devices belong to, if not the ones that it starts as."""
    limits: Limits = field(default_factory=Limits)
    lasting: bool = False
    """Its system is writable, and is kept under its name. Any other container's is read-only."""
    devices: Edits = field(default_factory=Edits)
    """An engine that knows CDI takes their names. Another applies the rest, or raises `edits.refusal`.
    Their variables are seen to by the guest."""


@dataclass(frozen=True)
class Running:
    stdio: ByteStream
    last_words: Callable[[], str]
    """The end of its stderr."""
    pid: int | None = None
    """Of its first process, if that is one of this machine's and in a cgroup of the container's own."""


class Engine(Protocol):
    """It sees only the containers of one owner, a data folder."""

    name: str
    offers: frozenset[Ability]
    """`root` if its containers can last, and `devices` if it can attach any."""

    def probe(self) -> Facts:
        """Raise, with the fix as its hint, unless containers can run. This blocks, briefly."""

    async def find(self, name: str) -> Image | None:
        """An image that the engine already has."""

    async def pull(self, name: str, advance: Advance) -> None: ...

    def run(self, container: Container) -> AbstractAsyncContextManager[Running]:
        """Create and start it, in place of any of that name. On exit it is deleted.

        A lasting one is only ended. It starts on the system that is kept under its name, whatever else has
        changed in `container`, and on its image if there is none. If the server dies, its stdin is closed.
        """

    async def keeps(self, name: str) -> bool:
        """Whether it has the system of a lasting container."""

    async def discard(self, name: str) -> None:
        """Delete all that there may be of a lasting container."""

    async def sweep(self, keep: Collection[str]) -> None:
        """End what an earlier server has left, and delete it, but for the lasting containers in `keep`."""


@runtime_checkable
class Shipping(Protocol):
    """An engine that can hand out a system, and take one in."""

    def export(self, name: str) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        """The system of a lasting container, running or not, as a tar without what is mounted in it."""

    async def adopt(self, name: str, tar: AsyncIterator[bytes]) -> str:
        """The digest of a new image for the lasting container `name`, with which it is discarded."""


@runtime_checkable
class Builder(Protocol):
    """An engine that can also build."""

    async def build(self, name: str, recipe: Recipe, advance: Advance) -> None: ...


async def first_line(running: Running, patience_s: float) -> bytes:
    """Of a container that answers in a word. It is empty if there is no answer."""
    with (
        anyio.move_on_after(patience_s),
        suppress(anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError),
    ):
        return await BufferedByteReceiveStream(running.stdio).receive_until(b"\n", 100)
    return b""


def limits_check(limits: Collection[str]) -> Check:
    if missing := [name for name in LIMITS if name not in limits]:
        detail = f"the engine cannot enforce limits on {', '.join(missing)}"
        return Check(name="limits", status="warning", detail=detail, fix="give it those cgroup controllers")
    return Check(name="limits", status="ok", detail=", ".join(LIMITS))


def machine(architecture: str) -> str:
    """From Go's name for it, which images and some engines use."""
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(architecture, architecture)


def variables(assignments: Sequence[str] | None) -> dict[str, str]:
    pairs = (each.partition("=") for each in assignments or ())
    return {name: value for name, _, value in pairs if name}


def memory_here() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def pid_in_cgroup(pid: int, name: str) -> int | None:
    """An engine in a virtual machine, or in another PID namespace, has numbers of its own."""
    with suppress(OSError):
        if name in Path(f"/proc/{pid}/cgroup").read_text():
            return pid
    return None
