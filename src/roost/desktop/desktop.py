"""One sandbox's desktop. Nothing of it runs until it is used."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from roost.backends.playwright import would_be_lent
from roost.desktop.audience import Audience
from roost.desktop.driver import Driver
from roost.desktop.prerequisites import Found
from roost.desktop.programs import CDP_PORT, VNC_PORT
from roost.desktop.screen import Screen
from roost.desktop.supervisor import Supervisor
from roost.errors import Conflict
from roost.sandbox.ports import Socket
from roost.sandbox.sandbox import Sandbox
from roost.schema.desktop import DesktopStatus
from roost.schema.events import Event


class Desktop:
    def __init__(self, sandbox: Sandbox, emit: Callable[[Event], None]) -> None:
        sandbox.ports.private |= {VNC_PORT, CDP_PORT}
        self._sandbox = sandbox
        self.supervisor = Supervisor(sandbox, emit)
        self.audience = Audience(sandbox.id, emit)
        self.screen = Screen(sandbox, self.supervisor)
        self.driver = Driver(sandbox, self.supervisor)

    @asynccontextmanager
    async def vnc(self) -> AsyncIterator[Socket]:
        await self.supervisor.display()
        async with self._sandbox.ports.connect(VNC_PORT, private=True) as socket:
            yield socket


async def describe(sandbox: Sandbox, desktop: Desktop | None) -> DesktopStatus:
    later = desktop is None and would_be_lent(sandbox.environment.backend)
    prerequisites = (await Found.everything(sandbox)).checks(yet_to_be_lent=later)
    if desktop is None:
        return DesktopStatus(state="off", prerequisites=prerequisites)
    return DesktopStatus(
        state=desktop.supervisor.state,
        error=desktop.supervisor.error,
        prerequisites=prerequisites,
        viewers=desktop.audience.viewers,
        controlled_since=desktop.audience.controlled_since,
    )


def required(desktop: Desktop | None) -> Desktop:
    if desktop is None:
        raise Conflict("the workspace has no desktop", hint="turn it on with the setting desktop=true")
    return desktop
