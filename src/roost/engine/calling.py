"""Executing the calls of a reply, each at most once unless repeating it is safe."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import dataclass
from itertools import takewhile

import anyio
from pydantic import JsonValue
from pydantic_core import from_json

from roost.catalog.catalog import Policy
from roost.db.database import Transaction
from roost.engine.directives import DELEGATE, Directives
from roost.engine.history import OpenCall
from roost.engine.pace import Pace
from roost.engine.transcript import Transcript
from roost.errors import RoostError
from roost.schema.tools import ToolResult
from roost.tools.calls import Attendant, Call, Kit
from roost.tools.dispatcher import Dispatcher

_SIDE_BY_SIDE = 8
_SUBAGENTS = 4
_INTERRUPTED = (
    "The server restarted during this call, and has not repeated it. It may have run in part, in full or "
    "not at all, and any process that it started has ended. Check its effects before you go on."
)
_CUT = (
    "Not run: your reply reached the output token limit before this call's arguments were complete. "
    "Do it in smaller pieces; for a long file, write the start and append the rest."
)


@dataclass(frozen=True)
class Caller:
    dispatcher: Dispatcher
    transcript: Transcript
    pace: Pace
    directives: Directives | None = None

    async def call_next(self, kit: Kit, agent: str | None, policy: Policy) -> None:
        """Answer the first open call, and with it those that follow and can run beside it."""
        batch, width = _batch(self.transcript.open_calls, kit, policy)
        if len(batch) == 1:
            return await self._call(batch[0], kit, agent, policy)
        limiter, failures = anyio.Semaphore(width), []

        async def one(pending: OpenCall) -> None:
            try:
                async with limiter:
                    await self._call(pending, kit, agent, policy)
            except RoostError as error:  # raised outside, or it would come out wrapped in a group
                failures.append(error)
                tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            for pending in batch:
                tasks.start_soon(one, pending)
        if failures:
            raise failures[0]
        return None

    async def _call(self, pending: OpenCall, kit: Kit, agent: str | None, policy: Policy) -> None:
        async with AsyncExitStack() as until_recorded:
            await self._answer(
                _Attendant(self.transcript, pending, self.pace, until_recorded), kit, agent, policy
            )

    async def _answer(self, attendant: "_Attendant", kit: Kit, agent: str | None, policy: Policy) -> None:
        pending = attendant.pending
        wanted, arguments, refusal = pending.call, {}, _refusal(pending, kit)
        if not refusal:
            try:
                arguments = _parse(wanted.arguments)
            except ValueError as error:
                refusal = f"Not run: the arguments are not valid: {error}."
        call = Call(
            kit,
            wanted.name,
            arguments,
            self.transcript.ticket.origin(agent),
            wanted.id,
            None if wanted.name == DELEGATE else policy.tool_timeout_seconds,
            attendant,
        )
        if refusal:
            self.dispatcher.decline(
                call, result := ToolResult(ok=False, text=refusal), started=pending.started
            )
        else:
            result = await self.dispatcher.call(call)
        if self.transcript.has_outcome(pending):  # it was committed with the call's files
            return
        entry = pending.answered(result)
        entry, events = self.directives.applied(entry) if self.directives else (entry, [])
        await self.transcript.record(entry, *events)


@dataclass(frozen=True)
class _Attendant(Attendant):
    transcript: Transcript
    pending: OpenCall
    pace: Pace
    until_recorded: AsyncExitStack

    def may_have_asked(self) -> bool:
        return self.pending.call.id in self.transcript.found_open

    def waiting(self) -> AbstractContextManager[None]:
        return self.transcript.budget.waiting()

    async def starting(self) -> None:
        if self.pending.call.name != DELEGATE:  # whose steps are the subagent's
            await self.until_recorded.enter_async_context(self.pace.step())
        await self.transcript.record(self.pending.draft)  # a crash past this line must not run the call twice

    def recording(self, result: ToolResult) -> Callable[[Transaction], None]:
        return self.transcript.recording(self.pending.answered(result))

    async def warn(self, message: str) -> None:
        await self.transcript.warn(message)


def _batch(calls: Sequence[OpenCall], kit: Kit, policy: Policy) -> tuple[list[OpenCall], int]:
    """Readers go together, and so do subagents. Anything else has the files to itself."""

    def kind(pending: OpenCall) -> str | None:
        tool = kit.tools.get(pending.call.name)
        return (
            None
            if tool is None
            else "reader"
            if tool.read_only
            else DELEGATE
            if tool.name == DELEGATE
            else None
        )

    if (first := kind(calls[0])) is None or policy.parallel_tool_calls is False:
        return [calls[0]], 1
    width = (policy.max_concurrent_subagents or _SUBAGENTS) if first == DELEGATE else _SIDE_BY_SIDE
    return list(takewhile(lambda each: kind(each) == first, calls)), width


def _refusal(pending: OpenCall, kit: Kit) -> str | None:
    tool = kit.tools.get(pending.call.name)
    if pending.started and not (tool and (tool.read_only or tool.repeatable)):
        return _INTERRUPTED
    # Even if the arguments parse: some servers close the JSON themselves, around half a file.
    return _CUT if pending.cut else None


def _parse(arguments: str) -> dict[str, JsonValue]:
    parsed = from_json(arguments, allow_inf_nan=False)
    if not isinstance(parsed, dict):
        raise ValueError("they must be a JSON object")
    return parsed
