"""Keeping a desktop's programs running, from its first use to the sandbox's end."""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import TaskStatus

from roost.desktop import programs
from roost.desktop.prerequisites import Found
from roost.desktop.programs import Program
from roost.errors import Conflict, RoostError, SandboxLost, Unavailable
from roost.sandbox.programs import signal
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.services import Service
from roost.schema.desktop import DesktopState
from roost.schema.events import DesktopFailed, DesktopStarted, Event

_START_S = 30
_QUIT_S = 3
_STEADY_S = 10
_FIRST_DELAY_S, _LONGEST_DELAY_S = 0.1, 30
_TOLERATED = 2
"""How many quick endings in a row a caller sits through."""

_Work = Callable[[], Coroutine[Any, Any, None]]


class _Part:
    """One program, started again whenever it ends."""

    def __init__(self) -> None:
        self.service: Service | None = None
        self.error: str | None = None
        self.failures = 0


class Supervisor:
    def __init__(self, sandbox: Sandbox, emit: Callable[[Event], None]) -> None:
        self._sandbox = sandbox
        self._emit = emit
        self._display, self._manager, self._browser = self._parts = _Part(), _Part(), _Part()
        self._begun = self._over = False
        self._changed = anyio.Event()

    @property
    def state(self) -> DesktopState:
        if all(part.service for part in self._parts):
            return "running"
        return "failed" if self._beyond_hope(self._parts) else "starting" if self._begun else "stopped"

    @property
    def error(self) -> str | None:
        return next((part.error for part in self._parts if not part.service), None)

    async def display(self) -> None:
        """Start it all if need be, and return once there is a screen."""
        await self._up(self._display)

    async def browser(self) -> Service:
        return await self._up(self._browser)

    async def quit(self) -> None:
        """Chromium saves its cookies only if its first process is the first to go."""
        self._over = True
        with suppress(RoostError), anyio.move_on_after(_QUIT_S):
            if service := self._browser.service:
                if self._sandbox.processes.paused:
                    for each in filter(None, [part.service for part in self._parts]):
                        await self._sandbox.processes.signal(each.process_id, "SIGCONT")
                await signal(self._sandbox, service.process_id, "SIGINT")
                while self._browser.service:
                    await self._changed.wait()

    async def _up(self, part: _Part) -> Service:
        if self._begun and self._sandbox.processes.paused:
            raise Conflict("the sandbox is paused, and its desktop with it", hint="resume it")
        if not self._begun:
            (found := await Found.programs(self._sandbox)).require_a_screen()
            if not (self._begun or self.ending):
                self._begun = True
                self._sandbox.tasks.start_soon(self._run, found)
        while part.service is None:
            if self.ending:
                raise SandboxLost("the sandbox has stopped", hint="any use starts it again")
            if stuck := self._beyond_hope(self._parts[: self._parts.index(part) + 1]):
                raise Unavailable(f"{stuck.error}", hint="it is started again and again; see /desktop")
            await self._changed.wait()
        return part.service

    async def _run(self, found: Found) -> None:
        async def on_the_display() -> None:
            self._emit(DesktopStarted(workspace_id=self._sandbox.id))
            async with anyio.create_task_group() as tasks:
                await tasks.start(self._keep, self._manager, programs.window_manager(found))
                await self._keep(self._browser, programs.browser(found, self._sandbox.paths))

        try:
            await self._keep(self._display, programs.display(found), on_the_display)
        finally:
            self._over = True
            self._notify()

    async def _keep(
        self,
        part: _Part,
        program: Program,
        meanwhile: _Work = anyio.sleep_forever,
        *,
        task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
    ) -> None:
        """`meanwhile` runs anew beside each of its lives."""
        while True:
            began = anyio.current_time()
            try:
                async with program.open(self._sandbox) as service:
                    with anyio.move_on_after(_START_S):
                        part.service = service if await service.receive() else None
                    if part.service:
                        task_status.started()
                        task_status = anyio.TASK_STATUS_IGNORED
                        await self._attend(part, service, meanwhile)
                    part.error = f"{program.title} {await service.fate()}"
            except RoostError as error:
                part.error = f"{program.title} could not start: {error.message}"
            if self.ending:
                self._notify()
                await anyio.sleep_forever()
            part.failures = 1 + part.failures * (anyio.current_time() < began + _STEADY_S)
            self._emit(DesktopFailed(workspace_id=self._sandbox.id, reason=part.error))
            self._notify()
            await anyio.sleep(min(_FIRST_DELAY_S * 2 ** min(part.failures, 10), _LONGEST_DELAY_S))

    async def _attend(self, part: _Part, service: Service, meanwhile: _Work) -> None:
        """Until the program ends."""
        self._notify()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(meanwhile)
                with suppress(RoostError):
                    while await service.receive():  # noqa: ASYNC110
                        await anyio.sleep(0.01)  # a flood is not worth the worker's time
                tasks.cancel_scope.cancel()
        finally:
            part.service = None

    @property
    def ending(self) -> bool:
        return self._over or self._sandbox.ending

    def _beyond_hope(self, parts: Sequence[_Part]) -> _Part | None:
        return next((part for part in parts if not part.service and part.failures > _TOLERATED), None)

    def _notify(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()
