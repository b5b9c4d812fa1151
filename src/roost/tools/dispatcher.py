"""The one way to a tool, whether the call comes from a run, from MCP or from the tools route."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import anyio
from pydantic import JsonValue

from roost.db.database import Transaction
from roost.errors import Blocked, LimitReached, NotFound, RoostError, SandboxLost
from roost.masking import mask
from roost.sandbox.activity import acting
from roost.schema.base import ErrorDetail, Input
from roost.schema.hooks import HookEvent
from roost.schema.tools import ToolResult
from roost.tools import aiming
from roost.tools.audit import Audit
from roost.tools.calls import Call
from roost.tools.clearance import Clearance
from roost.tools.hooking import Hooks, Occurrence, Verdict, listens
from roost.tools.tool import MAX_TEXT, AnyTool, Context
from roost.tools.wording import cut
from roost.worker.checkpoints import checkpoint
from roost.worker.copies.saving import Occasion
from roost.worker.errands import Errands
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog

logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self, worker: Worker, errands: Errands, log: EventLog, clearance: Clearance, hooks: Hooks
    ) -> None:
        self._worker = worker
        self._errands = errands
        self._log = log
        self._clearance = clearance
        self._hooks = hooks

    async def call(self, call: Call) -> ToolResult:
        """Whatever goes wrong is a result too, so that a model can read it and try something else."""
        audit = Audit(self._log, call)
        try:
            with acting(call.actor):
                result = await self._pass(call, audit)
        except RoostError as error:
            result = failure(error)
        except Exception:
            logger.exception("the tool %s failed", call.name)
            result = failure(RoostError(f"{call.name} met a fault in Roost", hint="see the server's log"))
        except BaseException:
            audit.cancelled()
            raise
        audit.finished(result := _presentable(result))
        return result

    def decline(self, call: Call, result: ToolResult, *, started: bool) -> None:
        """Put a call on record that its caller has answered without the tool."""
        Audit(self._log, call).finished(result, started_earlier=started)

    async def _pass(self, call: Call, audit: Audit) -> ToolResult:
        tool, arguments = await self._admit(call, audit)
        before = await self._consult(call, "before_tool", {})
        if before.blocked:
            raise Blocked(before.blocked)
        if isinstance(rewritten := before.patch.get("tool_input"), dict):
            call = replace(call, arguments=rewritten)
            tool, arguments = await self._admit(call, audit)

        audit.started(call.arguments)  # first, so that a run's record of the start commits it too
        await call.attendant.starting()
        if not tool.sandboxed:
            return await self._execute(
                call, tool, Context(call.id, call.kit.sandbox_id, None), arguments, before
            )
        aim = aiming.aim_of(arguments)
        async with self._errands.use(call.kit.sandbox_id, aim, patient=call.origin.via == "run") as sandbox:
            context = Context(call.id, call.kit.sandbox_id, sandbox, self._worker.desktop_of(sandbox))
            if aim:
                aiming.check_network(arguments, (await self._worker.workspace(sandbox.id)).settings, sandbox)
            if aim or tool.read_only or (copy := self._worker.copy_of(sandbox)) is None:
                return await self._execute(call, tool, context, arguments, before)
            if not copy.is_saved:
                await checkpoint(copy, Occasion("change"))  # so that the next holds this call's work alone
            result = await self._execute(call, tool, context, arguments, before)
            occasion = Occasion("tool_call", along=_ending(call, audit, _presentable(result)))
            return _noting(result, await checkpoint(copy, occasion))

    async def _admit(self, call: Call, audit: Audit) -> tuple[AnyTool, Input]:
        tool, arguments = call.kit.check(call.name, call.arguments)
        settings = (await self._worker.workspace(call.kit.sandbox_id)).settings
        audit.note_computer(aiming.computer_of(tool, arguments, settings))
        await self._clearance.clear(call, arguments)
        return tool, arguments

    async def _execute(
        self, call: Call, tool: AnyTool, context: Context, arguments: Input, before: Verdict
    ) -> ToolResult:
        """With the hooks that follow it, so that what a formatter does is part of the call."""
        try:
            with anyio.move_on_after(call.timeout_s) as clock:
                result = await tool.execute(context, arguments)
            if clock.cancelled_caught:
                raise LimitReached(
                    f"the call was stopped after {call.timeout_s:g} s, the agent's limit",
                    hint="it may have partly run",
                )
        except RoostError as error:
            result = failure(error)
        after = await self._consult(call, "after_tool", {"tool_output": result.text, "tool_ok": result.ok})
        if after.blocked:
            result = failure(Blocked(f"the call ran, and its result is {after.blocked}"))
        elif isinstance(text := after.patch.get("tool_output"), str):
            result = ToolResult(ok=result.ok, text=text)  # the rest may hold what the hook took out
        if notes := [*before.context, *after.context]:
            return result.model_copy(update={"text": "\n\n".join([result.text, *notes])})
        return result

    async def _consult(self, call: Call, event: HookEvent, facts: dict[str, JsonValue]) -> Verdict:
        workspace, origin = await self._worker.workspace(call.kit.sandbox_id), call.origin
        if not listens(call.kit.hooks, workspace, event):
            return Verdict()
        occurrence = Occurrence(
            event,
            call.name,
            {"tool_name": call.name, "tool_input": dict(call.arguments), **mask(facts)},
            workspace.parent_id or workspace.id,
            workspace.id,
            origin.session_id,
            origin.run_id,
            origin.agent,
        )
        verdict = await self._hooks(call.kit.hooks, workspace, occurrence)
        for warning in verdict.warnings:
            await call.attendant.warn(warning)
        return verdict


def failure(error: RoostError) -> ToolResult:
    detail = ErrorDetail.of(error)
    text = f"Error: {detail.message}" + (f"\nHint: {detail.hint}" if detail.hint else "")
    return ToolResult(ok=False, text=text, data={"error": detail.model_dump()})


def _presentable(result: ToolResult) -> ToolResult:
    result = mask(result)
    return result.model_copy(update={"text": cut(result.text, MAX_TEXT)})


def _ending(call: Call, audit: Audit, result: ToolResult) -> Callable[[Transaction], None]:
    """A call's end commits with its checkpoint, so that no crash comes between the two."""
    record = call.attendant.recording(result)

    def change(tx: Transaction) -> None:
        with suppress(NotFound):  # its run is gone, and the files must still be saved
            record(tx)
        audit.finish_in(tx, result)

    return change


def _noting(result: ToolResult, unsaved: RoostError | None) -> ToolResult:
    if unsaved is None or isinstance(unsaved, SandboxLost):
        return result
    detail = ErrorDetail.of(unsaved)
    text = f"{result.text}\n[any changes are on disk, but cannot be undone yet: {detail.message}]"
    return result.model_copy(
        update={"text": text, "data": result.data | {"checkpoint_error": detail.model_dump()}}
    )
