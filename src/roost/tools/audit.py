"""What the event log keeps of a tool call."""

import math
import time
from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

from roost.db.database import Transaction
from roost.masking import mask
from roost.schema.base import printable
from roost.schema.events import ToolFinished, ToolStarted
from roost.schema.tools import ToolResult
from roost.tools.calls import Call
from roost.tools.wording import cut
from roost.workspaces.events import EventLog

_TEXT = 4000
_ITEMS = 32
_DEPTH = 3


class Audit:
    """One `tool.started` and one `tool.finished`."""

    def __init__(self, log: EventLog, call: Call) -> None:
        self._log = log
        self._call = call
        self._began: float | None = None
        self._over = False
        self._ids: dict[str, Any] = {
            "workspace_id": call.kit.sandbox_id,
            "session_id": call.origin.session_id,
            "run_id": call.origin.run_id,
            "call_id": printable(call.id),
            "tool": printable(call.name[:100]),
        }

    def note_computer(self, name: str | None) -> None:
        self._ids["computer"] = name and printable(name[:100])

    def started(self, arguments: Mapping[str, JsonValue]) -> None:
        if self._began is None:
            self._began = time.monotonic()
            shown = _abridged_object(mask(dict(arguments)), _DEPTH)
            self._log.emit(ToolStarted(**self._ids, via=self._call.origin.via, arguments=shown))

    def finished(self, result: ToolResult, *, started_earlier: bool = False) -> None:
        if not started_earlier:
            self.started(self._call.arguments)
        if not self._over:
            self._log.emit(self._end(result))

    def finish_in(self, tx: Transaction, result: ToolResult) -> None:
        """If `tx` commits, `finished` has nothing to add."""
        self._log.append(tx, self._end(result))
        tx.after_commit(self._close)

    def cancelled(self) -> None:
        if self._began is not None:
            self.finished(ToolResult(ok=False, text="The call was cancelled."))

    def _close(self) -> None:
        self._over = True

    def _end(self, result: ToolResult) -> ToolFinished:
        duration_s = round(time.monotonic() - self._began, 4) if self._began else 0
        return ToolFinished(**self._ids, ok=result.ok, text=cut(result.text, _TEXT), duration_s=duration_s)


def _abridged_object(value: Mapping[str, JsonValue], depth: int) -> dict[str, JsonValue]:
    """Arguments that nobody has validated yet, made small and fit for the log."""
    items = list(value.items())[:_ITEMS]
    return {printable(key[:100]): _abridged(inner, depth - 1) for key, inner in items}


def _abridged(value: JsonValue, depth: int) -> JsonValue:
    match value:
        case str():
            return printable(cut(value, _TEXT if depth == _DEPTH - 1 else 200))
        case dict():
            return _abridged_object(value, depth) if depth else "..."
        case list():
            return [_abridged(inner, depth - 1) for inner in value[:_ITEMS]] if depth else "..."
        case int() | float() if not -math.inf < value < 2**63 or value < -(2**63):
            return "..."
        case _:
            return value
