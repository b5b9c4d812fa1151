"""Each container is a virtual machine.

All that a container's first process prints is also written to a log, which would then hold all that passes
through the channel. So that process only keeps the machine up, and the command is run beside it.
"""

import json
import logging
import platform
import re
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from typing import Any

import anyio

from roost.backends.base import Ability
from roost.backends.child import Child
from roost.backends.containers import engine
from roost.backends.containers.apple import arguments
from roost.backends.containers.engine import Advance, Container, Facts, Image, Running
from roost.backends.containers.program import Program
from roost.config import Config
from roost.errors import NotFound, RoostError, SandboxFailed, Unsupported
from roost.schema.sandboxes import Check

logger = logging.getLogger(__name__)

_UNPACKING_S = 900
_LIMITS = frozenset(["cpus", "memory_mb"])
_RELEASES = "install release 1.0 or later of Apple's container"


class Apple:
    name = "apple"
    offers: frozenset[Ability] = frozenset()

    def __init__(self, config: Config) -> None:
        self._config = config
        self._program = Program(
            "container",
            to_install=_RELEASES,
            to_mend="run `container system start`, or see `container system logs`",
            not_found="image not found",
        )

    def probe(self) -> Facts:
        if (sys.platform, platform.machine()) != ("darwin", "arm64"):
            raise Unsupported("it needs macOS 26 on Apple silicon (and is untested)", hint=None)
        release = re.search(r"version ((\d+)\.\S+)", self._program.ask("--version"))
        if not release or int(release[2]) < 1:
            raise Unsupported("this `container` is too old, or is another program", hint=_RELEASES)
        self._program.ask("system", "status")
        untested = f"Apple's container {release[1]}; Roost is untested with it"
        checks = [
            Check(name="engine", status="warning", detail=untested),
            Check(name="limits", status="warning", detail="whole cpus, memory_mb from 200; not pids"),
        ]
        return Facts(checks, "aarch64", engine.memory_here(), _LIMITS)

    async def find(self, name: str) -> Image | None:
        try:
            found, *_ = await self._json("image", "inspect", name)
        except NotFound:
            return None
        for variant in found["variants"]:
            if (variant["platform"]["os"], variant["platform"]["architecture"]) == ("linux", "arm64"):
                env = engine.variables((variant["config"].get("config") or {}).get("Env"))
                return Image(name, variant["digest"], "aarch64", env)
        return None

    async def pull(self, name: str, advance: Advance) -> None:
        """Its progress is drawn for people only, so there is none to pass on."""
        try:
            await self._program.follow(
                "image", "pull", "--progress", "none", "--platform", "linux/arm64", name
            )
        except RoostError as error:
            hint = (
                "check its name, and that it is made for arm64; for a private one, `container registry login`"
            )
            raise SandboxFailed(f"cannot pull {name}: {error.message}", hint=hint) from error

    @asynccontextmanager
    async def run(self, container: Container) -> AsyncIterator[Running]:
        name = f"roost-{self._owner[:8]}-{container.name}"
        run = arguments.of(container, name, self._owner)
        await self._delete({name})
        async with AsyncExitStack() as children:
            try:
                await self._booted(await children.enter_async_context(self._program.start(*run)))
                beside = self._program.start("exec", "--interactive", name, *container.command)
                child = await children.enter_async_context(beside)
                yield Running(child.stream, child.last_words)
            finally:
                with anyio.CancelScope(shield=True):
                    try:
                        await self._delete({name})
                    except RoostError as error:  # it ends with its stdin, which is closed next
                        logger.warning("the container %s is left to end itself: %s", name, error.message)

    async def keeps(self, name: str) -> bool:
        return False

    async def discard(self, name: str) -> None:
        """It has no lasting containers."""

    async def sweep(self, keep: Collection[str]) -> None:
        await self._delete(None)

    @cached_property
    def _owner(self) -> str:
        return self._config.data.owner()

    async def _booted(self, first: Child) -> None:
        with anyio.move_on_after(_UNPACKING_S), suppress(anyio.EndOfStream, anyio.BrokenResourceError):
            await first.stream.receive()
            return
        failure = self._program.refusal(first.last_words())
        raise SandboxFailed(failure.message, hint=failure.hint)

    async def _delete(self, only: Collection[str] | None) -> None:
        for each in await self._json("list", "--all", "--format", "json"):
            ours = each["configuration"]["labels"].get(arguments.OWNER) == self._owner
            if ours and (only is None or each["id"] in only):
                await self._program.call("delete", "--force", each["id"])

    async def _json(self, *words: str) -> Any:
        try:
            return json.loads(await self._program.call(*words))
        except ValueError as error:
            raise SandboxFailed(
                f"the answer of `container {words[0]}` is not JSON", hint=_RELEASES
            ) from error
