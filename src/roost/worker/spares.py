"""Sandboxes that are started before anyone wants them.

Mounts are fixed at launch, so a spare has the default settings and empty folders of its own. Those are
renamed when a workspace claims it, and become that workspace's copy. Nothing has run in a spare before, and
it ends as any other sandbox does: none ever serves a second workspace.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup

from roost.backends import etc
from roost.backends.base import Backend, Launched, SandboxPlan
from roost.backends.storage import identity, new_spare_id
from roost.errors import RoostError, SandboxFailed
from roost.sandbox.link import Link, Nothing
from roost.sandbox.ports import Ports
from roost.schema.settings import Settings
from roost.worker.copies.copy import Facilities
from roost.worker.plans import needs_restart

logger = logging.getLogger(__name__)

_PAUSE_S = 0.1
"""Before one is replaced, so that the launch does not slow the first command of the one that was claimed."""
_RETRY_S = 60


class Spare:
    """One task has it `stand_by`, and then waits until it is `released`. Another may `claim` it."""

    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._link = Link(launched.stream)
        self._system = _system()
        self._greeted = self.claimed = False
        self._unheard = anyio.Event()
        self.released = anyio.Event()
        self.gone = anyio.Event()

    @property
    def is_ready(self) -> bool:
        return self._greeted and not self._link.ended

    @property
    def is_outdated(self) -> bool:
        """The host has since installed a package, of which its `/etc` knows nothing."""
        return self._system != _system()

    async def stand_by(self) -> None:
        """Return once it is claimed or dismissed, or has died. Raises if it could not start."""
        failure = None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._link.run)
            try:
                await self._launched.greet(self._link)
                await self._link.call("main.limber_up", Nothing)
                await Ports(self._link).listen(self._launched.proxy_port)
                self._greeted = True
            except RoostError as error:
                failure = None if self.released.is_set() else self._launched.last_words() or error.message
                self.dismiss()
        self._unheard.set()
        if failure:
            raise SandboxFailed(failure)

    def claim(self, plan: SandboxPlan) -> None:
        """The caller must `end` it, also if this fails."""
        assert self._launched.reassign
        self.claimed = True
        self._link.abort("it was claimed")
        self._launched.reassign(plan)

    @asynccontextmanager
    async def launch(self) -> AsyncIterator[Launched]:
        """In place of `Backend.launch`, for the one who has claimed it."""
        try:
            await self._unheard.wait()  # the stream can have only one reader
            yield replace(self._launched, hello=None, confirm=None, listens_at_proxy_port=True)
        finally:
            await self.end()

    def dismiss(self) -> None:
        self.released.set()
        self._link.abort("it was dismissed")

    async def end(self) -> None:
        self.dismiss()
        with anyio.CancelScope(shield=True):
            await self.gone.wait()


class Spares:
    def __init__(self, facilities: Facilities, tasks: TaskGroup) -> None:
        self._facilities = facilities
        self._config = facilities.config
        self._tasks = tasks
        self._unclaimed: list[Spare] = []
        self._closed = anyio.Event()

    @property
    def ready(self) -> int:
        return sum(each.is_ready for each in self._unclaimed)

    def open(self) -> None:
        """Keep as many as the settings say from now on, if the default backend can."""
        backend = self._facilities.planner.backends.get(self._config.backend)
        if backend and "spares" in backend.abilities and backend.examine().usable:
            for _ in range(self._config.spares):
                self._tasks.start_soon(self._provide, backend, 0)

    def find(self, plan: SandboxPlan) -> Spare | None:
        """One that suits `plan`, and can be claimed until the caller next waits."""
        usual = Settings(backend=plan.settings.backend and self._config.backend)
        if plan.attach or needs_restart(usual, plan.settings):
            return None
        for each in self._unclaimed:
            if each.is_outdated:
                each.dismiss()
            if each.is_ready:
                return each
        return None

    def close(self) -> None:
        self._closed.set()
        for each in self._unclaimed:
            each.dismiss()

    async def _provide(self, backend: Backend, delay_s: float) -> None:
        """One spare, from its launch to its end. It sees to its own successor."""
        with anyio.move_on_after(delay_s):
            await self._closed.wait()
        if self._closed.is_set():
            return
        plan, spare, replaced = SandboxPlan(new_spare_id(), Settings(), None), None, False
        try:
            async with backend.launch(plan) as launched:
                await self._offer(spare := Spare(launched))
                self._tasks.start_soon(self._provide, backend, _PAUSE_S)
                replaced = True
                if spare.claimed:
                    await spare.released.wait()
        except Exception as error:  # noqa: BLE001 - even a bug must cost one spare, not the server
            logger.warning("a spare sandbox failed: %r", error)
            if not replaced:
                self._tasks.start_soon(self._provide, backend, _RETRY_S)
        finally:
            if spare:
                spare.gone.set()
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._facilities.storage.destroy_spare, plan)

    async def _offer(self, spare: Spare) -> None:
        if self._closed.is_set():
            return
        self._unclaimed.append(spare)
        try:
            await spare.stand_by()
        finally:
            self._unclaimed.remove(spare)


def _system() -> list[object]:
    return [identity(f"/etc/{name}") for name in etc.LIVE]
