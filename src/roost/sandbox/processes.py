"""Commands in a sandbox, and the processes that they leave."""

import secrets
import signal
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from datetime import datetime
from typing import NamedTuple, TypedDict

import anyio
from anyio.abc import TaskGroup
from pydantic import AwareDatetime, Field

from roost.errors import Busy, RoostError
from roost.guest.table import MAX_RUNNING
from roost.masking import mask
from roost.sandbox import hints
from roost.sandbox.activity import Activity
from roost.sandbox.files import Content, upload
from roost.sandbox.link import PATIENCE_S, Channel, Link, Nothing
from roost.sandbox.transcript import WHOLE, Excerpt, Feed, StreamState, piece
from roost.schema.base import now
from roost.schema.commands import (
    DEFAULT_TIMEOUT_S,
    Command,
    Ending,
    Exited,
    Output,
    Process,
    ProcessEvent,
    ProcessOutput,
    SignalName,
    Started,
)
from roost.schema.events import CommandFinished, Event, ProcessStarted
from roost.schema.sandboxes import Environment

Offsets = tuple[int, int]

_LOGGED_COMMAND = 2000
_SEEN_BY_HINTS = 4000
_NOTICED_WITHIN_S = 1


class _Progress(Ending):
    command: str
    signal: str | None = Field(None, max_length=64)
    cause: str | None = Field(None, max_length=10_000)
    started_at: AwareDatetime
    finished_at: AwareDatetime | None = None
    remark: str | None = Field(None, max_length=1000)
    left_running: bool
    changes: bool = False
    streams: tuple[StreamState, StreamState]


class _Fate(TypedDict):
    exit_code: int | None
    signal: str | None
    timed_out: bool
    cause: str | None
    left_running: bool
    hint: str | None


class _Notice(NamedTuple):
    time: datetime
    text: str
    explains_kill: bool


class Processes:
    def __init__(
        self,
        link: Link,
        workspace_id: str,
        emit: Callable[[Event], None],
        environment: Environment,
        activity: Activity,
        tasks: TaskGroup,
    ) -> None:
        self._activity = activity
        self._tasks = tasks
        self._link = link
        self._workspace_id = workspace_id
        self._emit = emit
        self._environment = environment
        self._notices: deque[_Notice] = deque(maxlen=64)
        self.gather_notices: Callable[[], None] = lambda: None
        """Called before a command's fate is explained, for those who would otherwise `notice` too late."""
        self.ending = self.paused = False
        self.env: Mapping[str, str] = {}
        """The workspace's variables. They go with each command, so a change needs no restart."""

    def notice(self, text: str, *, explains_kill: bool = False) -> None:
        """Add `text` to the hint of every command that is running now: any may be the one concerned."""
        self._notices.append(_Notice(now(), text, explains_kill))

    def noticed(self, since: datetime) -> list[str]:
        return list(dict.fromkeys(each.text for each in self._notices if each.time >= since))

    async def run(self, command: Command, *, limit: int = WHOLE) -> ProcessOutput:
        """Run `command`, keeping `limit` bytes of each stream. Cancelling this ends a foreground command."""
        with self._start(command, live=False) as (process_id, channel):
            await _give_input(channel, command)
            result = await self._gather(channel, process_id, (0, 0), limit)
        self._log(process_id, command, result)
        return result

    @asynccontextmanager
    async def stream(self, command: Command) -> AsyncIterator[AsyncIterator[ProcessEvent]]:
        """Run `command` and follow it. In the foreground it waits for this reader, and ends with it."""
        if command.background:
            async with self.follow((await self.run(command)).process_id) as events:
                yield events
            return
        with self._start(command, live=True) as (process_id, channel):
            await _give_input(channel, command)
            await channel.message(Nothing)
            async with aclosing(self._events(channel, process_id, (0, 0), logged_as=command)) as events:
                yield events

    @asynccontextmanager
    async def follow(
        self, process_id: str, offsets: Offsets = (0, 0)
    ) -> AsyncIterator[AsyncIterator[ProcessEvent]]:
        """Output from `offsets` until the command exits. A reader far behind is told what it missed."""
        with self._link.open("commands.follow", None, process_id=process_id, offsets=offsets) as channel:
            await channel.message(Nothing)
            async with aclosing(self._events(channel, process_id, offsets)) as events:
                yield events

    async def output(
        self, process_id: str, offsets: Offsets = (0, 0), *, wait_s: float = 0, limit: int = WHOLE
    ) -> ProcessOutput:
        """Output from `offsets`, after waiting up to `wait_s` for the command to exit."""
        with self._link.open(
            "commands.output", wait_s + PATIENCE_S, process_id=process_id, offsets=offsets, wait_s=wait_s
        ) as channel:
            return await self._gather(channel, process_id, offsets, limit)

    async def get(self, process_id: str) -> Process:
        return self._with_cause(await self._link.call("commands.describe", Process, process_id=process_id))

    async def list(self) -> list[Process]:
        with self._link.open("commands.describe_all") as channel:
            return [*map(self._with_cause, await channel.messages(Process, limit=2 * MAX_RUNNING))]

    async def write(
        self, process_id: str, data: Content, *, close: bool = False, patience_s: float | None = None
    ) -> None:
        """Feed its stdin. While the process does not read this waits, for `patience_s` at most."""
        with (
            anyio.move_on_after(patience_s),
            self._link.open("commands.write", None, process_id=process_id, close=close) as channel,
        ):
            await upload(channel, data)
            await channel.result(Nothing)
            return
        raise Busy(
            f"process {process_id} is not reading its input, and has taken only part of it",
            hint="look at its output to see what it is waiting for",
        )

    async def signal(self, process_id: str, name: SignalName) -> None:
        """Signal the command and all that it started."""
        await self._link.call("commands.signal", Nothing, process_id=process_id, name=name)

    async def kill(self, process_id: str) -> Process:
        """End the command and all that it started: SIGTERM, and a second later SIGKILL."""
        return await self._link.call("commands.kill", Process, process_id=process_id)

    async def end_largest(self, cause: str) -> None:
        """Kill the command that has the most processes and threads."""
        await self._link.call("commands.end_largest", Nothing, cause=cause)

    async def end_all(self, cause: str, grace_s: float) -> None:
        self.ending = True
        await self._link.call("commands.end_all", Nothing, grace_s + 3, cause=cause, grace_s=grace_s)

    @asynccontextmanager
    async def frozen(self) -> AsyncIterator[None]:
        """Hold all commands still. Their timeouts run on."""
        with self._link.open("freezing.hold") as channel:
            await channel.message(Nothing)
            yield
            channel.end()
            with suppress(RoostError):
                await channel.result(Nothing)

    async def pause(self) -> None:
        """Stop the commands that there are now, and their timeouts. New ones still run."""
        await self._link.call("freezing.pause", Nothing)
        self.paused = True

    async def resume(self) -> None:
        await self._link.call("freezing.resume", Nothing)
        self.paused = False

    async def exit_on(self, channel: Channel) -> Exited:
        """The result of an operation that answers with a command's progress."""
        return self._explained(await channel.result(_Progress), "")

    def log_start(self, process_id: str, command: str) -> None:
        """Log a process for which no caller waits, and in time its end."""

        async def log_end() -> None:
            with suppress(RoostError):  # the sandbox's own end has an event
                progress = await self._link.call("commands.wait", _Progress, None, process_id=process_id)
                self._log_end(process_id, command, self._explained(progress, ""))

        line = mask(command)[:_LOGGED_COMMAND]
        self._emit(ProcessStarted(workspace_id=self._workspace_id, process_id=process_id, command=line))
        if not self._link.ended:
            self._tasks.start_soon(log_end)

    @contextmanager
    def _start(self, command: Command, *, live: bool) -> Iterator[tuple[str, Channel]]:
        process_id = new_process_id()
        self._activity.started(process_id, command.command)
        timeout_s = command.timeout_s
        if timeout_s is None and not command.background:
            timeout_s = DEFAULT_TIMEOUT_S
        with self._link.open(
            "commands.run",
            PATIENCE_S if command.background else timeout_s + PATIENCE_S if timeout_s else None,
            process_id=process_id,
            command=command.command,
            path=command.cwd,
            env=[self.env, command.env],
            has_input=command.stdin is not None,
            stdin_open=command.stdin_open or (command.background and command.stdin is None),
            timeout_s=timeout_s,
            background=command.background,
            live=live,
        ) as channel:
            yield process_id, channel

    async def _gather(self, channel: Channel, process_id: str, offsets: Offsets, limit: int) -> ProcessOutput:
        excerpts = [Excerpt(offset) for offset in offsets]
        while frame := await channel.receive():
            if not (found := piece(frame)) or not excerpts[found[0]].add(*found[1:]):
                raise channel.broken("sent malformed output")
        progress = await channel.result(_Progress)
        self._activity.reported |= progress.changes
        final = progress.exit_code is not None and not progress.left_running
        (stdout, stdout_cut, stdout_offset), (stderr, stderr_cut, stderr_offset) = (
            excerpt.render(state, limit=limit, final=final)
            for excerpt, state in zip(excerpts, progress.streams, strict=True)
        )
        return ProcessOutput(
            **self._fate(progress, stdout[-_SEEN_BY_HINTS:] + stderr[-_SEEN_BY_HINTS:]),
            process_id=process_id,
            stdout=stdout,
            stderr=stderr,
            truncated=stdout_cut or stderr_cut,
            stdout_offset=stdout_offset,
            stderr_offset=stderr_offset,
        )

    async def _events(
        self, channel: Channel, process_id: str, offsets: Offsets, *, logged_as: Command | None = None
    ) -> AsyncGenerator[ProcessEvent, None]:
        yield Started(process_id=process_id)
        feeds = Feed("stdout", offsets[0]), Feed("stderr", offsets[1])
        recent = ""
        while frame := await channel.receive():
            if not (found := piece(frame)):
                raise channel.broken("sent malformed output")
            for event in feeds[found[0]].add(*found[1:]):
                if isinstance(event, Output):
                    recent = (recent + event.text[-_SEEN_BY_HINTS:])[-_SEEN_BY_HINTS:]
                yield event
        for feed in feeds:
            for event in feed.finish():
                yield event
        exited = self._explained(await channel.result(_Progress), recent)
        if logged_as:
            self._log(process_id, logged_as, exited)
        yield exited

    def _explained(self, progress: _Progress, recent_output: str) -> Exited:
        return Exited(**self._fate(progress, recent_output))

    def _fate(self, progress: _Progress, recent_output: str) -> _Fate:
        notices = self._notices_for(progress)
        cause = _cause(progress, notices)
        advice = [progress.remark] if progress.remark else []
        advice += [f"meanwhile in this sandbox, {notice.text}" for notice in notices if notice.text != cause]
        if not progress.remark:  # out of room, a write fails with words that would mislead
            advice += hints.for_ending(progress, progress.command, recent_output, self._environment)
        return _Fate(
            exit_code=progress.exit_code,
            signal=progress.signal,
            timed_out=progress.timed_out,
            cause=cause,
            left_running=progress.left_running,
            hint="\n".join(list(dict.fromkeys(advice))[:5]) or None,
        )

    def _with_cause(self, process: Process) -> Process:
        return process.model_copy(update={"cause": _cause(process, self._notices_for(process))})

    def _notices_for(self, process: _Progress | Process) -> Sequence[_Notice]:
        self.gather_notices()
        if not self._notices:
            return ()
        until = (process.finished_at or now()).timestamp() + _NOTICED_WITHIN_S
        since = process.started_at.timestamp()
        return [notice for notice in self._notices if since <= notice.time.timestamp() <= until]

    def _log(self, process_id: str, command: Command, ending: Ending) -> None:
        if command.background:
            self.log_start(process_id, command.command)
        else:
            self._log_end(process_id, command.command, ending)

    def _log_end(self, process_id: str, command: str, ending: Ending) -> None:
        fate = {name: getattr(ending, name) for name in Ending.model_fields}
        line = mask(command)[:_LOGGED_COMMAND]
        self._emit(
            CommandFinished(workspace_id=self._workspace_id, process_id=process_id, command=line, **fate)
        )


def _cause(ending: _Progress | Process, notices: Sequence[_Notice]) -> str | None:
    killed = ending.exit_code == 128 + signal.SIGKILL
    lately = (ending.finished_at or now()).timestamp() - _NOTICED_WITHIN_S
    explanations = (each.text for each in notices if each.explains_kill and each.time.timestamp() >= lately)
    explanation = next(explanations, None) if killed else None
    return ending.cause or explanation or hints.cause(ending)


def new_process_id() -> str:
    return "p" + secrets.token_hex(4)  # short, since models have to repeat it


async def _give_input(channel: Channel, command: Command) -> None:
    if command.stdin is not None:
        await upload(channel, command.stdin.encode())
