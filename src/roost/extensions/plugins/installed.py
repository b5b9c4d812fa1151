"""One installed plugin, through changes of its configuration and its version."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup
from mcp import types
from pydantic import JsonValue, ValidationError

from roost.errors import Conflict, InvalidRequest, McpServerError, NoSpace, NotFound
from roost.extensions.mcp.listing import Listed
from roost.extensions.mcp.tools import alias_of, as_tool
from roost.extensions.plugins import records
from roost.extensions.plugins.courier import Courier
from roost.extensions.plugins.line import Logbook
from roost.extensions.plugins.peers import Peers, PluginCall
from roost.extensions.plugins.process import Process, complaint
from roost.extensions.plugins.records import Record
from roost.schema.base import Model, explain
from roost.schema.extensions import bound
from roost.schema.plugins import SETTINGS, Plugin, PluginState
from roost.schema.workspaces import Workspace
from roost.tools.tool import AnyTool, Context
from roost.worker.worker import Worker
from roost.workspaces.records import Workspaces

M = TypeVar("M", bound=Model)


class Installed:
    def __init__(
        self, worker: Worker, workspaces: Workspaces, peers: Peers | None, tasks: TaskGroup, record: Record
    ) -> None:
        self._peers = peers
        self._worker = worker
        self._workspaces = workspaces
        self._facilities = worker.copies.facilities
        self._tasks = tasks
        self.name = record.name
        self.record = record
        self.tools: Sequence[AnyTool] = ()
        """Made anew only with the record, since a run that sees the same tools keeps its prompt."""
        self.logbook = Logbook()
        self.courier: Courier | None = None
        self._process: Process | None = None
        self._delivering = anyio.CancelScope()
        self._changing = anyio.Lock()
        self.take_on(record)

    def take_on(self, record: Record) -> None:
        self.record = record
        offered = [Listed(**each) for each in record.tools if each["name"] in record.manifest.tools]
        self.tools = [as_tool(self.name, each, self._call_for_an_agent, sandboxed=False) for each in offered]

    def launch(self, record: Record) -> Process:
        """A process that is given no events and no calls, unless `start` is handed it."""
        process = Process(self._worker, record, self.logbook, self._on_ready)
        self._tasks.start_soon(process.live)
        return process

    def start(self, process: Process | None = None) -> None:
        if self._process is None and self.record.enabled and not self.record.unfit:
            self._process = process or self.launch(self.record)
            self.courier = Courier(self._facilities.db, self._facilities.log, self._process)
            self._delivering = anyio.CancelScope()
            self._tasks.start_soon(_run_within, self._delivering, self.courier, self._process)

    async def stop(self, reason: str) -> None:
        """Its sandbox too, so that nothing writes to its data any more, and the store has that."""
        process, self._process, self.courier = self._process, None, None
        self._delivering.cancel()
        with anyio.CancelScope(shield=True):
            if process:
                await process.stop(reason)
                await self._worker.stop(process.record.workspace_id)

    @asynccontextmanager
    async def paused(self, reason: str) -> AsyncIterator[None]:
        """New calls wait meanwhile. However the block ends, the plugin then runs as its record says."""
        async with self._changing:
            await self.stop(reason)
            try:
                yield
            finally:
                self.start()

    async def settle(self) -> None:
        if self._process:
            await self._process.connection.settle(self._facilities.config.mcp_wait_s)
            if self._peers:  # who are about to look
                await self._save_tools()

    @property
    def condition(self) -> tuple[PluginState, str | None]:
        if not self.record.enabled:
            return "disabled", None
        if self.record.unfit:
            return "unconfigured", self.record.unfit
        if self._process is None:
            return "starting", None
        if shortfall := self._process.shortfall:
            return "failed", shortfall
        status = self._process.connection.status
        return "starting" if status.state == "stopped" else status.state, status.error

    async def describe(self) -> Plugin:
        record, (state, error) = self.record, self.condition
        manifest, failures = record.manifest, list(self.courier.failures.values()) if self.courier else []
        restarts = self._process.connection.status.restarts if self._process else 0
        settings = (await self._workspaces.get(record.workspace_id)).own_settings
        return Plugin(
            name=self.name,
            version=manifest.version,
            description=manifest.description,
            origin=record.origin,
            events=manifest.events,
            tools=[alias_of(self.name, each) for each in manifest.tools],
            knowledge=manifest.knowledge,
            config_schema=manifest.config,
            config=record.config.shown,
            settings={name: value for name, value in settings.items() if name in SETTINGS},
            enabled=record.enabled,
            state=state,
            error=error,
            restarts=restarts,
            held_up=len(failures),
            delivery_error=failures[-1] if failures else None,
            created_at=record.created_at,
            updated_at=record.updated_at,
        )

    async def ask(self, answer: type[M], tool: str, workspace: Workspace, **arguments: JsonValue) -> M:
        """Call one of the tools that Roost knows the meaning of."""
        result = await self._call(tool, arguments, workspace.id)
        if result.is_error:
            raise InvalidRequest(complaint(result), hint=f"that is what the plugin {self.name} says")
        try:
            return answer.model_validate(result.structured_content)
        except ValidationError as error:
            raise McpServerError(
                f"the plugin {self.name} answered {tool} wrongly: {explain(error.errors())}",
                hint="that is for its author to mend",
            ) from None

    async def _call_for_an_agent(
        self, context: Context, tool: Listed, arguments: dict[str, JsonValue]
    ) -> types.CallToolResult:
        if tool.name not in self.record.manifest.tools:
            raise NotFound(f"the plugin {self.name} no longer offers {tool.name}")
        return await self._call(tool.name, arguments, context.sandbox_id)

    async def _call(
        self, tool: str, arguments: dict[str, JsonValue], sandbox_id: str
    ) -> types.CallToolResult:
        call = PluginCall.model_construct(
            plugin=self.name, tool=tool, arguments=arguments, sandbox_id=sandbox_id
        )
        if self._peers is None:
            return await self.serve(call)
        return types.CallToolResult.model_validate_json(await self._peers.call(call))

    async def serve(self, call: PluginCall) -> types.CallToolResult:
        """Where it runs. The binding is looked at again, since a call may have waited long for approval."""
        timeout_s = self.record.manifest.timeout_s
        with anyio.move_on_after(timeout_s):
            async with self._changing:
                process = self._process
            workspace = await self._worker.workspace(call.sandbox_id)
            root = await self._worker.workspace(workspace.parent_id) if workspace.parent_id else workspace
            if not bound(root.settings.extensions.plugins, [self.name]):
                raise NotFound(f"the workspace no longer binds the plugin {self.name}")
            if process is None:
                raise Conflict(
                    f"the plugin {self.name} is {self.condition[0]}",
                    hint=f"see `roost plugin show {self.name}`",
                )
            try:
                return await process.call(call.tool, call.arguments, root.id, root.name)
            except McpServerError as error:
                if process.connection.status.state == "ready":
                    raise
                # Why is the admin's to know: its stderr may quote any workspace's data.
                raise McpServerError(
                    f"the plugin {self.name} has stopped or failed; its status tells the admin why",
                    hint=error.hint,
                ) from None
        raise McpServerError(
            f"the plugin {self.name} did not answer within {timeout_s:g} s",
            hint="the call may have partly run",
        )

    def _on_ready(self, process: Process) -> None:
        if process is self._process and process.listed != self.record.tools:
            self.take_on(replace(self.record, tools=process.listed))
            self._tasks.start_soon(self._publish_tools)

    async def _publish_tools(self) -> None:
        await self._save_tools()
        if self._peers:
            await self._peers.spread()

    async def _save_tools(self) -> None:
        with suppress(NoSpace):  # it lists them again at its next start
            await self._facilities.db.write(partial(records.save_tools, record=self.record))


async def _run_within(scope: anyio.CancelScope, courier: Courier, process: Process) -> None:
    with scope:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(process.keeper.run)
            await courier.run()
