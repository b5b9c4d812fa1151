"""Programs: processes that are known by their pid, and that clients attach to and leave again.

Each is also a process like any other, and is written to and listed as one.
"""

import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pydantic import Field, JsonValue

from roost.guest.table import MAX_RUNNING
from roost.masking import mask
from roost.sandbox.link import Channel, Nothing
from roost.sandbox.processes import new_process_id
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.transcript import piece
from roost.schema.base import Model
from roost.schema.commands import Exited, SignalName, StreamName


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    cwd: str
    env: Sequence[Mapping[str, str]]
    """Laid over the workspace's variables, in this order."""
    stdin_open: bool = False
    terminal: tuple[int, int] | None = None
    """Columns and rows."""
    timeout_s: float | None = None
    root: bool = False
    tag: str | None = None
    note: JsonValue = None
    """Kept for `running`."""


class Program(Model):
    id: str = Field(max_length=64)
    pid: int = Field(ge=0, lt=2**32)
    terminal: bool
    ended: bool


class Listed(Program):
    tag: str | None
    note: JsonValue


class _Found(Model):
    program: Program | None


class Attached:
    """The program waits for this reader, and goes on without it."""

    def __init__(self, sandbox: Sandbox, channel: Channel, program: Program) -> None:
        self._sandbox = sandbox
        self._channel = channel
        self.program = program
        channel.patience_s = None

    async def read(self) -> tuple[StreamName, bytes] | None:
        """None once it has exited and its pipes have closed."""
        if (frame := await self._channel.receive()) is None:
            return None
        if not (found := piece(frame)):
            raise self._channel.broken("sent malformed output")
        return "stderr" if found[0] else "stdout", found[2]

    async def exit(self) -> Exited:
        return await self._sandbox.processes.exit_on(self._channel)


@asynccontextmanager
async def start(sandbox: Sandbox, launch: Launch) -> AsyncIterator[Attached]:
    process_id, command = new_process_id(), _as_typed(launch.argv)
    sandbox.activity.started(process_id, command)
    with sandbox.link.open(
        "programs.start",
        process_id=process_id,
        command=command,
        argv=launch.argv,
        path=launch.cwd,
        env=[sandbox.processes.env, *launch.env],
        stdin_open=launch.stdin_open,
        terminal=launch.terminal,
        timeout_s=launch.timeout_s,
        root=launch.root,
        label={"tag": launch.tag, "note": launch.note},
    ) as channel:
        program = await channel.message(Program)
        sandbox.processes.log_start(process_id, command)
        yield Attached(sandbox, channel, program)


@asynccontextmanager
async def attach(sandbox: Sandbox, process_id: str) -> AsyncIterator[Attached]:
    """For its output from now on."""
    with sandbox.link.open("programs.attach", process_id=process_id) as channel:
        yield Attached(sandbox, channel, await channel.message(Program))


async def find(sandbox: Sandbox, *, pid: int | None, tag: str | None) -> Program | None:
    """One that has ended is found for a little while longer."""
    return (await sandbox.link.call("programs.find", _Found, pid=pid, tag=tag)).program


async def running(sandbox: Sandbox) -> list[Listed]:
    with sandbox.link.open("programs.describe_all") as channel:
        return await channel.messages(Listed, limit=2 * MAX_RUNNING)


async def signal(sandbox: Sandbox, process_id: str, name: SignalName) -> None:
    """Signal the program itself, and nothing that it started."""
    await sandbox.link.call("programs.signal", Nothing, process_id=process_id, name=name)


def _as_typed(argv: Sequence[str]) -> str:
    """For lists and logs, in which a shell's command stands for itself."""
    match argv:
        case [shell, "-l", "-c", command] | [shell, "-c", command] if shell.endswith("sh"):
            return command
    return shlex.join(map(mask, argv))  # once quoted, a secret might not be recognised
