"""The worker's end of `inside/driver.js`, which works the browser through Playwright, inside the sandbox."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import anyio
from anyio.abc import TaskStatus
from pydantic import Base64Bytes, Field, JsonValue, ValidationError

from roost.desktop import programs
from roost.desktop.prerequisites import Found
from roost.desktop.programs import Program
from roost.desktop.supervisor import Supervisor
from roost.errors import RoostError, SandboxLost, Unavailable
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.services import Service
from roost.schema.base import Model

_MAX_LINE = 16 * 2**20
_GRACE_S = 60
"""Beyond an action's own time: for the browser to start, the page to settle and its snapshot to be taken."""


class Tab(Model):
    number: int
    url: str = Field(max_length=1000)
    title: str = Field(max_length=1000)
    in_front: bool


class Answer(Model):
    id: int
    error: str | None = Field(None, max_length=2000)
    tabs: list[Tab] = Field([], max_length=200)
    text: str | None = None
    """What was asked for; after an action, the page's snapshot."""
    png: Base64Bytes | None = None
    notes: list[str] = Field([], max_length=50)


class Driver:
    """It is started when first asked, and ends with the browser that it has attached to."""

    def __init__(self, sandbox: Sandbox, supervisor: Supervisor) -> None:
        self._sandbox = sandbox
        self._supervisor = supervisor
        self._attaching = anyio.Lock()
        self._line: _Line | None = None

    async def ask(self, request: Mapping[str, JsonValue], time_s: float) -> Answer:
        """Calls overlap. Input that queued here could go in after a person had taken control."""
        line = await self._attached()
        # What is downloaded meanwhile is the caller's doing.
        with line.browser.engaged(), anyio.move_on_after(time_s + _GRACE_S):
            if answer := await line.exchange({**request, "time_s": time_s}):
                return answer
        if self._supervisor.ending:
            raise SandboxLost("the sandbox has stopped", hint="the action may have happened")
        try:
            raise Unavailable(
                f"the browser has gone, or is stuck: its driver {await line.service.fate()}",
                hint="the action may have happened; take a snapshot, or look with `computer`",
            )
        finally:
            line.scope.cancel()

    async def _attached(self) -> "_Line":
        async with self._attaching:
            browser = await self._supervisor.browser()
            if self._line and self._line.browser is not browser:
                self._line.scope.cancel()
            if not self._line or self._line.scope.cancel_called:
                program = programs.driver(await Found.playwright(self._sandbox))
                if self._supervisor.ending:
                    raise SandboxLost("the sandbox has stopped", hint="any use starts it again")
                self._line = await self._sandbox.tasks.start(self._keep, program, browser)
            assert self._line
            return self._line

    async def _keep(self, program: Program, browser: Service, *, task_status: TaskStatus["_Line"]) -> None:
        async with program.open(self._sandbox) as service:
            task_status.started(line := _Line(service, browser))
            await line.listen()


@dataclass
class _Call:
    over: anyio.Event = field(default_factory=anyio.Event)
    answer: Answer | None = None


class _Line:
    def __init__(self, service: Service, browser: Service) -> None:
        self.service = service
        self.browser = browser
        self.scope = anyio.CancelScope()
        """Cancelled once the line is of no more use."""
        self._ids = count()
        self._sending = anyio.Lock()
        self._calls: dict[int, _Call] = {}
        self._unread = bytearray()

    async def listen(self) -> None:
        """Until the driver ends, talks nonsense, or answers what was not asked."""
        try:
            with self.scope, suppress(RoostError, ValidationError, KeyError):
                while line := await self._next_line():
                    answer = Answer.model_validate_json(line)
                    call = self._calls.pop(answer.id)
                    call.answer = answer
                    call.over.set()
        finally:
            self.scope.cancel()
            for call in self._calls.values():
                call.over.set()

    async def exchange(self, request: Mapping[str, JsonValue]) -> Answer | None:
        self._calls[number := next(self._ids)] = call = _Call()
        with suppress(anyio.BrokenResourceError, RoostError):
            async with self._sending:  # the first newline ends what an earlier caller left half sent
                await self.service.send(f"\n{json.dumps({**request, 'id': number})}\n".encode())
            if not self.scope.cancel_called:
                await call.over.wait()
        return call.answer

    async def _next_line(self) -> bytes | None:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            if (searched := len(self._unread)) > _MAX_LINE or not (data := await self.service.receive()):
                return None
            self._unread += data
        line = bytes(self._unread[: end + 1])
        del self._unread[: end + 1]
        return line
