"""What the container backend needs of an engine. Whatever goes wrong in one is a RoostError."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from anyio.abc import ByteStream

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
    """It has no network but loopback, gains no privileges, and keeps no log. Its system is read-only."""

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
    limits: Limits = field(default_factory=Limits)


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

    def probe(self) -> Facts:
        """Raise, with the fix as its hint, unless containers can run. This blocks, briefly."""

    async def find(self, name: str) -> Image | None:
        """An image that the engine already has."""

    async def pull(self, name: str, advance: Advance) -> None: ...

    def run(self, container: Container) -> AbstractAsyncContextManager[Running]:
        """Create and start it, in place of any of that name. On exit it is deleted.

        If the server dies, its stdin is closed.
        """

    async def sweep(self) -> None:
        """End and delete what an earlier server has left."""


@runtime_checkable
class Builder(Protocol):
    """An engine that can also build."""

    async def build(self, name: str, recipe: Recipe, advance: Advance) -> None: ...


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
