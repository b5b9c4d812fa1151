"""One version of a plugin with one configuration, kept running, and the calls that Roost makes to it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import anyio
from mcp import types
from pydantic import JsonValue

from roost.errors import Busy, McpServerError
from roost.extensions.mcp.connection import STDERR_TAIL, Connection
from roost.extensions.plugins.keeper import Keeper
from roost.extensions.plugins.line import Logbook, PluginLine
from roost.extensions.plugins.manifest import FORGET, ON_EVENT
from roost.extensions.plugins.records import Record
from roost.masking import mask
from roost.schema.base import printable
from roost.schema.events import Event
from roost.worker.worker import Worker

_STAMP = "roost/workspace"
_MAX_COMPLAINT = 2000


class Process:
    """One task runs `live`. Any other may call."""

    def __init__(
        self, worker: Worker, record: Record, logbook: Logbook, on_ready: Callable[["Process"], None]
    ) -> None:
        self.record = record
        self._worker = worker
        self._logbook = logbook
        self._on_ready = on_ready
        self._line: PluginLine | None = None
        self._calls: Counter[str] = Counter()
        self._over = anyio.Event()
        self.keeper = Keeper(worker.copies, record.workspace_id)
        self.connection = Connection(
            f"the plugin {record.name}",
            self._new_line,
            start_s=record.manifest.timeout_s,
            on_change=self._note,
        )

    async def live(self) -> None:
        try:
            await self.connection.live()
        finally:
            self._over.set()

    async def stop(self, reason: str) -> None:
        with anyio.CancelScope(shield=True):
            if self._line and not self._line.ending:
                await self._line.stderr(STDERR_TAIL)  # for the logbook, while it can be read
                self._line.ending = reason
            self.connection.close(reason)
            await self._over.wait()

    @property
    def listed(self) -> list[dict[str, Any]]:
        return [asdict(each) for each in self.connection.listing.tools]

    @property
    def shortfall(self) -> str | None:
        """What its manifest promises, and it does not have although it is ready."""
        manifest, has = self.record.manifest, {each.name for each in self.connection.listing.tools}
        lacks = [name for name in (*manifest.duties, *manifest.tools) if name not in has]
        if lacks and self.connection.status.state == "ready":
            return f"its plugin.yaml calls for tools that it does not have: {', '.join(lacks)}"
        return None

    async def call(
        self, tool: str, arguments: Mapping[str, JsonValue], workspace_id: str, workspace_name: str | None
    ) -> types.CallToolResult:
        """The stamp travels beside the arguments, which are all that a caller chooses."""
        stamp: dict[str, JsonValue] = {_STAMP: {"id": workspace_id, "name": workspace_name}}
        self._calls[workspace_id] += 1
        try:
            return await self.connection.call(
                tool, arguments, timeout_s=self.record.manifest.timeout_s, meta=stamp
            )
        finally:
            self._calls -= Counter([workspace_id])
            self.keeper.touch()

    async def notify(self, event: Event, workspace_name: str | None) -> None:
        arguments: dict[str, JsonValue] = {"event": event.model_dump(mode="json")}
        if (answer := await self.call(ON_EVENT, arguments, event.workspace_id, workspace_name)).is_error:
            raise McpServerError(f"{event.type} {event.seq} of {workspace_name}: {complaint(answer)}")

    async def forget(self, workspace_id: str) -> None:
        await self.connection.ready()
        if workspace_id in self._calls:  # which could store more afterwards
            raise Busy(f"a call for the deleted workspace {workspace_id} is still under way")
        can = any(each.name == FORGET for each in self.connection.listing.tools)
        if can and (answer := await self.call(FORGET, {}, workspace_id, None)).is_error:
            raise McpServerError(f"forgetting {workspace_id}: {complaint(answer)}")

    def _new_line(self) -> PluginLine:
        self._line = PluginLine(self._worker, self.record)
        self._logbook.lines.append(self._line)
        return self._line

    def _note(self, connection: Connection) -> None:
        if connection.status.state == "ready":
            self._on_ready(self)
        elif self._line:
            self._line.ending = self._line.ending or connection.status.error


def complaint(answer: types.CallToolResult) -> str:
    text = " ".join(block.text for block in answer.content if isinstance(block, types.TextContent))
    # Python's SDK puts these words before what the plugin's author wrote.
    own = text.partition(": ")[2] if text.startswith("Error executing tool ") else text
    return printable(mask(own)[:_MAX_COMPLAINT]) or "it failed, and `roost plugin logs` may say why"
