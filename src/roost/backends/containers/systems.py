"""Which lasting container holds each workspace's system.

A new system gets a new container, and is noted only once that has started. So a crash or a failure leaves the
old system in place, and at worst a container without a note, which the next sweep deletes.
"""

import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
from pydantic import BaseModel

from roost.backends.base import SandboxPlan, System
from roost.backends.containers.engine import Container, Engine, Shipping, first_line
from roost.backends.containers.notes import Notes
from roost.backends.containers.survey import Survey
from roost.errors import RoostError, Unsupported

logger = logging.getLogger(__name__)

_GONE = "its container was removed, and so the sandbox starts from the image"
_TRIAL = "if [ -e /trial ]; then echo kept; else : >/trial; echo new; fi"
_TRIAL_S = 120


class Kept(BaseModel):
    name: str
    """The container's."""
    image: str
    """As `LastingBackend.image` names it."""
    survey: Survey
    """Of the image that it began as, whose tag may have moved since."""


class Systems:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self._notes = Notes(folder, Kept)
        self._runtime_keeps = False
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    @property
    def names(self) -> set[str]:
        return {each.name for each in self._notes.all.values()}

    @asynccontextmanager
    async def starting(self, plan: SandboxPlan, image: str, survey: Survey) -> AsyncIterator[Kept]:
        """The system for a launch on this image. The block starts its container."""
        workspace_id = plan.workspace_id
        async with self._turn(workspace_id):
            old = self._notes.all.get(workspace_id)
            restored = plan.system if plan.system and plan.system.image == image else None
            loss = None
            if plan.system or (old and old.image != image):
                loss = None if restored else f"the image is now {image}"
            elif old and await self._engine.keeps(old.name):
                yield old
                return
            elif old:
                loss = _GONE
            new = Kept(name=f"{workspace_id}-{secrets.token_hex(4)}", image=image, survey=survey)
            await self._check_runtime(survey)
            try:
                if restored and restored.tar:
                    new.survey = await self._adopt(new.name, restored.facts, restored.tar, survey)
                yield new
                await self._notes.put(workspace_id, new)
            except BaseException:
                await self._delete(new.name)
                raise
            if loss:
                plan.on_discard(loss)
            if old:
                await self._delete(old.name)

    @asynccontextmanager
    async def export(self, workspace_id: str, image: str) -> AsyncIterator[System]:
        assert isinstance(self._engine, Shipping)
        async with self._turn(workspace_id):
            kept = self._notes.all.get(workspace_id)
            if kept and kept.image == image and await self._engine.keeps(kept.name):
                async with self._engine.export(kept.name) as tar:
                    yield System(image, kept.model_dump_json().encode(), tar)
            else:
                yield System(image)

    async def discard(self, workspace_id: str) -> bool:
        async with self._turn(workspace_id):
            if kept := self._notes.all.get(workspace_id):
                await self._notes.put(workspace_id, None)
                await self._delete(kept.name)
        return kept is not None

    async def _check_runtime(self, survey: Survey) -> None:
        """A runtime may lay a layer of its own over the system, and drop that at each stop, as gVisor can."""
        if self._runtime_keeps:
            return
        name, answer = f"trial-{secrets.token_hex(4)}", b""
        trial = Container(
            name, survey.image, ["/bin/sh", "-c", _TRIAL], 0, 0, [], ["DAC_OVERRIDE"], lasting=True
        )
        try:
            for _ in range(2):
                async with self._engine.run(trial) as running:
                    answer = await first_line(running, _TRIAL_S)
        finally:
            await self._delete(name)
        if answer != b"kept":
            raise Unsupported(
                "the setting root needs a container that keeps what is written to its system, and this "
                "engine's did not",
                hint="under gVisor, give runsc the argument --overlay2=none",
            )
        self._runtime_keeps = True

    async def _adopt(self, name: str, facts: bytes, tar: AsyncIterator[bytes], here: Survey) -> Survey:
        assert isinstance(self._engine, Shipping)
        then = Kept.model_validate_json(facts).survey
        image = replace(then.image, digest=await self._engine.adopt(name, tar))
        return replace(then, image=image, owner=here.owner)

    async def _delete(self, name: str) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self._engine.discard(name)
            except RoostError as error:
                logger.warning("the system %s is left for the next server: %s", name, error.message)

    def _turn(self, workspace_id: str) -> anyio.Lock:
        return self._turns.setdefault(workspace_id, anyio.Lock(fast_acquire=True))
