"""The worker's end of `inside/driver.js`, which works the browser through Playwright, inside the sandbox."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

import anyio
from anyio.abc import TaskStatus
from pydantic import Field, JsonValue, ValidationError

from roost.desktop.prerequisites import Found
from roost.desktop.programs import CDP_PORT
from roost.desktop.supervisor import Supervisor
from roost.errors import RoostError, SandboxLost, Unavailable
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.services import Service, open_service
from roost.schema.base import Model

_SOURCE = (Path(__file__).with_name("inside") / "driver.js").read_text("utf-8")
_COMMAND = f'# the driver of the desktop\'s browser\nexec "$PLAYWRIGHT/node" -e "$SOURCE" {CDP_PORT}'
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
    png: str | None = Field(None, pattern=r"^[A-Za-z0-9+/]*={0,2}$")
    notes: list[str] = Field([], max_length=50)


class Driver:
    """It is started when first asked, and ends with the browser that it has attached to."""

    def __init__(self, sandbox: Sandbox, supervisor: Supervisor) -> None:
        self._sandbox = sandbox
        self._supervisor = supervisor
        self._turn = anyio.Lock()
        self._ids = count()
        self._line: _Line | None = None

    async def ask(self, request: Mapping[str, JsonValue], time_s: float) -> Answer:
        async with self._turn:
            browser = await self._supervisor.browser()
            if not (self._line and self._line.browser is browser and not self._line.scope.cancel_called):
                await self._attach(browser)
            line, number = self._line, next(self._ids)
            assert line
            with (
                browser.engaged(),
                anyio.move_on_after(time_s + _GRACE_S),
            ):  # a download is the caller's doing
                if answer := await line.exchange({**request, "id": number, "time_s": time_s}):
                    return answer
            fate = await line.service.fate()
            line.scope.cancel()
            raise Unavailable(
                f"the browser has gone, or is stuck: its driver {fate}",
                hint="the action may have happened; take a snapshot, or look with `computer`",
            )

    async def _attach(self, browser: Service) -> None:
        if self._line:
            self._line.scope.cancel()
        env = {
            "PLAYWRIGHT": (await Found.playwright(self._sandbox)).require_playwright(),
            "SOURCE": _SOURCE,
            "NODE_OPTIONS": "",
            "NODE_USE_ENV_PROXY": "",
        }
        if self._sandbox.ending:
            raise SandboxLost("the sandbox was stopped as the call began", hint="try again")
        self._line = await self._sandbox.tasks.start(self._keep, browser, env)

    async def _keep(self, browser: Service, env: dict[str, str], *, task_status: TaskStatus["_Line"]) -> None:
        async with open_service(self._sandbox, _COMMAND, cwd="/", env=env, pauses=True) as service:
            line = _Line(service, browser)
            with line.scope:
                task_status.started(line)
                await anyio.sleep_forever()


class _Line:
    def __init__(self, service: Service, browser: Service) -> None:
        self.service = service
        self.browser = browser
        self.scope = anyio.CancelScope()
        self._unread = bytearray()

    async def exchange(self, request: Mapping[str, JsonValue]) -> Answer | None:
        """None if the driver has ended or talks nonsense. An earlier caller may have left either half."""
        with suppress(anyio.BrokenResourceError, RoostError, ValidationError):
            await self.service.send(f"\n{json.dumps(request)}\n".encode())
            while line := await self._next_line():
                if (answer := Answer.model_validate_json(line)).id == request["id"]:
                    return answer
        return None

    async def _next_line(self) -> bytes | None:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            if (searched := len(self._unread)) > _MAX_LINE or not (data := await self.service.receive()):
                return None
            self._unread += data
        line = bytes(self._unread[: end + 1])
        del self._unread[: end + 1]
        return line
