"""The one way to a tool, whether the call comes from a run, from MCP or from the tools route."""

import difflib
import logging
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import JsonValue, ValidationError

from roost.errors import InvalidRequest, NotFound, RoostError, SandboxLost
from roost.masking import mask
from roost.sandbox.activity import acting
from roost.schema.base import ErrorDetail, Input, explain, new_id, printable
from roost.schema.events import ToolFinished, ToolStarted
from roost.schema.snapshots import Actor
from roost.schema.tools import ToolResult
from roost.tools.tool import MAX_TEXT, AnyTool, Context
from roost.worker.checkpoints import checkpoint
from roost.worker.copies.saving import Occasion
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog

logger = logging.getLogger(__name__)

_LOGGED_TEXT = 4000
_LOGGED_ITEMS = 32
_LOGGED_DEPTH = 2


@dataclass(frozen=True)
class Origin:
    via: Literal["run", "api", "mcp"]
    session_id: str | None = None
    run_id: str | None = None
    call_id: str = field(default_factory=lambda: new_id("c"))

    def actor(self, tool: str) -> Actor:
        call_id = printable(self.call_id[:200])
        return Actor(via=self.via, session_id=self.session_id, run_id=self.run_id, tool=tool, call_id=call_id)


class Dispatcher:
    def __init__(self, worker: Worker, log: EventLog, tools: Iterable[AnyTool]) -> None:
        self._worker = worker
        self._log = log
        self.tools: Mapping[str, AnyTool] = {tool.name: tool for tool in tools}

    def check(self, name: str, arguments: Mapping[str, JsonValue]) -> tuple[AnyTool, Input]:
        """The tool and its parsed arguments, or the reason why this is no call."""
        tool = self.tools.get(name)
        if tool is None:
            near = difflib.get_close_matches(name[:100].lower(), self.tools, n=1)
            raise NotFound(
                f"there is no tool {name[:100]!r}",
                hint=f"did you mean {near[0]}?" if near else f"the tools are {', '.join(self.tools)}",
            )
        try:
            return tool, tool.arguments.model_validate(arguments)
        except ValidationError as error:
            raise InvalidRequest(
                f"bad arguments for {name}: {explain(error.errors())}",
                hint=f"it takes {', '.join(tool.arguments.model_fields)}",
            ) from error

    async def call(
        self, workspace_id: str, name: str, arguments: Mapping[str, JsonValue], origin: Origin
    ) -> ToolResult:
        """Whatever goes wrong is a result too, so that a model can read it and try something else."""
        call: dict[str, Any] = {
            "workspace_id": workspace_id,
            "session_id": origin.session_id,
            "run_id": origin.run_id,
            "call_id": printable(origin.call_id),
            "tool": printable(name[:100]),
        }
        self._log.emit(
            ToolStarted(
                **call, via=origin.via, arguments=_abridged_object(mask(dict(arguments)), _LOGGED_DEPTH)
            )
        )
        began = time.monotonic()
        result = ToolResult(ok=False, text="The call was cancelled.")
        try:
            result = mask(await self._execute(workspace_id, name, arguments, origin))
            result = result.model_copy(update={"text": _cut(result.text, MAX_TEXT)})
            return result
        finally:
            text, duration_s = _cut(result.text, _LOGGED_TEXT), round(time.monotonic() - began, 4)
            self._log.emit(ToolFinished(**call, ok=result.ok, text=text, duration_s=duration_s))

    async def _execute(
        self, workspace_id: str, name: str, arguments: Mapping[str, JsonValue], origin: Origin
    ) -> ToolResult:
        try:
            tool, parsed = self.check(name, arguments)
            async with self._worker.use(workspace_id, patient=origin.via == "run") as sandbox:
                if tool.read_only or (copy := self._worker.copy_of(sandbox)) is None:
                    return await tool.execute(Context(sandbox), parsed)
                await checkpoint(copy, Occasion("change"))  # so that the next holds this call's work alone
                try:
                    with acting(origin.actor(name)):
                        result = await tool.execute(Context(sandbox), parsed)
                except RoostError as error:
                    result = _failure(error)
                return _noting(result, await checkpoint(copy, Occasion("tool_call")))
        except RoostError as error:
            return _failure(error)
        except Exception:
            logger.exception("the tool %s failed", name)
            return _failure(RoostError(f"{name} met a fault in Roost", hint="see the server's log"))


def _failure(error: RoostError) -> ToolResult:
    detail = ErrorDetail.of(error)
    text = f"Error: {detail.message}" + (f"\nHint: {detail.hint}" if detail.hint else "")
    return ToolResult(ok=False, text=text, data={"error": detail.model_dump()})


def _noting(result: ToolResult, unsaved: RoostError | None) -> ToolResult:
    if unsaved is None or isinstance(unsaved, SandboxLost):
        return result
    detail = ErrorDetail.of(unsaved)
    text = f"{result.text}\n[any changes are on disk, but cannot be undone yet: {detail.message}]"
    return result.model_copy(
        update={"text": text, "data": result.data | {"checkpoint_error": detail.model_dump()}}
    )


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = (limit - 60) // 2
    return f"{text[:kept]}\n[... {len(text) - 2 * kept:,} characters omitted ...]\n{text[-kept:]}"


def _abridged_object(value: Mapping[str, JsonValue], depth: int) -> dict[str, JsonValue]:
    """Arguments that nobody has validated yet, made small and fit for the log."""
    items = list(value.items())[:_LOGGED_ITEMS]
    return {printable(key[:100]): _abridged(inner, depth - 1) for key, inner in items}


def _abridged(value: JsonValue, depth: int) -> JsonValue:
    match value:
        case str():
            return printable(_cut(value, _LOGGED_TEXT if depth else 200))
        case dict():
            return _abridged_object(value, depth) if depth else "..."
        case list():
            return [_abridged(inner, depth - 1) for inner in value[:_LOGGED_ITEMS]] if depth else "..."
        case int() | float() if not -math.inf < value < 2**63 or value < -(2**63):
            return "..."
        case _:
            return value
