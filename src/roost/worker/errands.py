"""Guests on the roots of the computers that a workspace has bound.

Each belongs to the workspace's own sandbox, and so is stopped when that idles, stops or is deleted. Its files
are the computer's, and in no snapshot.
"""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from weakref import WeakKeyDictionary

import anyio

from roost.backends.base import Launched
from roost.backends.computers import protocol
from roost.backends.computers.registry import Computers
from roost.errors import Forbidden, RoostError, SandboxFailed, SandboxLost
from roost.sandbox.link import Link
from roost.sandbox.sandbox import Sandbox
from roost.schema.events import Event
from roost.schema.settings import Settings
from roost.worker.egress.dialer import Dialer
from roost.worker.egress.egress import Egress
from roost.worker.worker import Worker

logger = logging.getLogger(__name__)

_APPLYING_S = 10


class _Errand:
    def __init__(self, name: str, dialer: Dialer, emit: Callable[[Event], None]) -> None:
        self._name = name
        self._dialer = dialer
        self._emit: Callable[[Event], None] = lambda event: emit(event.model_copy(update={"computer": name}))
        self._egress: Egress | None = None
        self._ready = anyio.Event()
        self.turn = anyio.Lock(fast_acquire=True)
        self._sandbox: Sandbox | None = None
        self._error: RoostError = SandboxLost("the sandbox was stopped as the call began", hint="try again")

    @property
    def over(self) -> bool:
        return self._ready.is_set() and (self._sandbox is None or self._sandbox.ending)

    async def sandbox(self) -> Sandbox:
        await self._ready.wait()
        if self._sandbox is None:
            raise self._error
        return self._sandbox

    async def live(self, computers: Computers, workspace_id: str) -> None:
        try:
            async with (await computers.line(self._name)).launch(protocol.Errand()) as launched:
                await self._serve(launched, workspace_id)
        except RoostError as error:
            self._error = error
        except Exception:  # a bug must cost one errand, not the workspace's sandbox
            logger.exception("a sandbox on the computer %s failed", self._name)
            self._error = SandboxFailed("the sandbox on the computer failed", hint="see the server's log")
        finally:
            self._ready.set()

    async def follow(self, settings: Settings) -> None:
        """Take on the workspace's settings, or end."""
        if (sandbox := self._sandbox) is None:
            return
        if self._name not in settings.computers:
            sandbox.link.abort(f"the computer {self._name} was unbound")
        elif self._egress:
            try:
                with anyio.fail_after(_APPLYING_S):
                    await self._egress.configure(settings.network)
            except (RoostError, TimeoutError):
                sandbox.link.abort("the workspace's network rules could not be applied to it")

    async def _serve(self, launched: Launched, workspace_id: str) -> None:
        link = Link(launched.stream)
        async with anyio.create_task_group() as tasks:
            self._sandbox = Sandbox(workspace_id, link, launched.environment, self._emit, tasks)
            if launched.environment.enforced["network"]:
                self._egress = Egress(self._sandbox, launched.proxy_port, self._dialer, self._emit, tasks)
            self._ready.set()
            await link.run()
            tasks.cancel_scope.cancel()


class Errands:
    def __init__(self, worker: Worker, computers: Computers, dialer: Dialer) -> None:
        self._worker = worker
        self._computers = computers
        self._dialer = dialer
        self._emit = worker.copies.facilities.log.emit
        self._running: WeakKeyDictionary[Sandbox, dict[str, _Errand]] = WeakKeyDictionary()

    @asynccontextmanager
    async def use(self, workspace_id: str, computer: str | None, *, patient: bool) -> AsyncIterator[Sandbox]:
        """The workspace's sandbox on the root of `computer`, or without one its own."""
        async with self._worker.use(workspace_id, patient=patient) as own:
            yield own if computer is None else await self._on(computer, own)

    async def _on(self, computer: str, own: Sandbox) -> Sandbox:
        check_bound(computer, (await self._worker.workspace(own.id)).settings)
        if own.ending:
            raise SandboxLost("the sandbox was stopped as the call began", hint="try again")
        if (errands := self._running.get(own)) is None:
            errands = self._running[own] = {}
            own.on_reconfigure.append(partial(self._follow_all, own.id, errands))
        if (errand := errands.get(computer)) is None or errand.over:
            errand = errands[computer] = _Errand(computer, self._dialer, self._emit)
            own.tasks.start_soon(errand.live, self._computers, own.id)
        sandbox = await errand.sandbox()
        await self._follow(own.id, errand)
        return sandbox

    async def _follow_all(self, workspace_id: str, errands: dict[str, _Errand]) -> None:
        for errand in list(errands.values()):
            await self._follow(workspace_id, errand)

    async def _follow(self, workspace_id: str, errand: _Errand) -> None:
        async with errand.turn:
            await errand.follow((await self._worker.workspace(workspace_id)).settings)


def check_bound(computer: str, settings: Settings) -> None:
    if computer not in settings.computers:
        raise Forbidden(
            f"the workspace has not bound a computer {computer[:100]!r}",
            hint=f"its setting computers has {', '.join(settings.computers) or 'none'}",
        )
