"""Terminals in a sandbox. Each is a process, and is read, written and ended as any other is."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

from roost.errors import Conflict
from roost.guest.output import KEPT
from roost.sandbox.link import Nothing
from roost.sandbox.processes import new_process_id
from roost.sandbox.sandbox import Sandbox
from roost.schema.commands import Omitted, ProcessEvent
from roost.schema.terminals import Attachment


class Terminal:
    def __init__(self, sandbox: Sandbox, process_id: str, events: AsyncIterator[ProcessEvent]) -> None:
        self._sandbox = sandbox
        self._id = process_id
        self.events = events

    async def type(self, keys: bytes) -> None:
        with suppress(Conflict):  # it has ended, as `events` will tell
            await self._sandbox.processes.write(self._id, keys)

    async def resize(self, columns: int, rows: int) -> None:
        with suppress(Conflict):
            await resize(self._sandbox, self._id, columns, rows)


async def resize(sandbox: Sandbox, process_id: str, columns: int, rows: int) -> None:
    await sandbox.link.call("terminals.resize", Nothing, process_id=process_id, columns=columns, rows=rows)


@asynccontextmanager
async def attach(sandbox: Sandbox, wanted: Attachment) -> AsyncIterator[Terminal]:
    """A new terminal, or an old one from its scrollback on. Leaving the block leaves it running."""
    process_id, start = wanted.process, 0
    if process_id is None:
        process_id = await _start(sandbox, wanted)
    elif (process := await sandbox.processes.get(process_id)).terminal:
        start = min(max(wanted.offset, process.stdout_size - KEPT), process.stdout_size)
    else:
        raise Conflict(f"process {process_id} has no terminal", hint="follow its output instead")
    async with (
        sandbox.processes.follow(process_id, (start, 0)) as followed,
        aclosing(_after_a_gap(followed, start - wanted.offset if wanted.process else 0)) as events,
    ):
        terminal = Terminal(sandbox, process_id, events)
        if wanted.process and wanted.columns and wanted.rows:
            await terminal.resize(wanted.columns, wanted.rows)
        yield terminal


async def _start(sandbox: Sandbox, wanted: Attachment) -> str:
    process_id = new_process_id()
    sandbox.activity.started(process_id, wanted.command or "")
    await sandbox.link.call(
        "terminals.start",
        Nothing,
        process_id=process_id,
        command=wanted.command,
        path=wanted.cwd,
        env=sandbox.processes.env,
        columns=wanted.columns or 80,
        rows=wanted.rows or 24,
    )
    sandbox.processes.log_start(process_id, wanted.command or "a terminal's shell")
    return process_id


async def _after_a_gap(events: AsyncIterator[ProcessEvent], gap: int) -> AsyncGenerator[ProcessEvent, None]:
    yield await anext(events)
    if gap > 0:
        yield Omitted(stream="stdout", size=gap)
    async for event in events:
        yield event
