"""The MCP servers of each sandbox. They start when first wanted, and end with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import anyio
from mcp import types
from pydantic import JsonValue

from roost.catalog.catalog import Catalog, latest_catalog, read_catalog
from roost.catalog.shapes import suggestion
from roost.config import Config
from roost.errors import McpServerError, NotFound, RoostError
from roost.extensions.mcp.connection import Connection
from roost.extensions.mcp.lines import Line
from roost.extensions.mcp.listing import Listed, Listing
from roost.extensions.mcp.registry import Registry
from roost.extensions.mcp.remote import RemoteLine
from roost.extensions.mcp.stdio import StdioLine, command_line
from roost.extensions.mcp.tools import alias_of, as_tool, prefix_of
from roost.extensions.mcp.wanted import Wanted, wanted_in
from roost.extensions.offers import Offer, Scene
from roost.sandbox.sandbox import Sandbox
from roost.schema.catalog import McpServerInfo, Problem
from roost.schema.events import McpServerFailed, McpServerReady
from roost.schema.mcp_servers import McpStatus
from roost.schema.network import Network
from roost.tools.tool import AnyTool, Context
from roost.worker.egress.dialer import Dialer
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog


@dataclass
class _Server:
    wanted: Wanted
    connection: Connection | None = None
    tools: tuple[Listing | None, Sequence[AnyTool]] = field(default=(None, ()))
    """Made once for each listing, since a run that sees the same tools keeps its prompt."""

    def close(self, reason: str) -> None:
        if self.connection:
            self.connection.close(reason)

    @property
    def info(self) -> McpServerInfo:
        wanted, connection = self.wanted, self.connection
        unusable = wanted.fault and McpStatus(state="failed", phase="configure", error=wanted.fault)
        return McpServerInfo(
            **dict(connection.status if connection else unusable or McpStatus()),
            name=wanted.name,
            description=wanted.definition.description,
            source=wanted.source,
            transport="stdio" if wanted.definition.command else "http",
            tools=[alias_of(wanted.name, each.name) for each in connection.listing.tools]
            if connection
            else [],
        )


class McpServers:
    def __init__(
        self, worker: Worker, log: EventLog, dialer: Dialer, registry: Registry, config: Config
    ) -> None:
        self._worker = worker
        self._log = log
        self._dialer = dialer
        self.registry = registry
        self._config = config
        self._running: dict[Sandbox, dict[str, _Server]] = {}

    async def offer(self, scene: Scene) -> Offer:
        binding, life = (
            scene.workspace.settings.extensions.mcp_servers,
            self._worker.roster.find(scene.workspace.id),
        )
        if not (scene.catalog.mcp_servers or binding or (life and life.sandbox in self._running)):
            return Offer()
        allowed = scene.agent.external if scene.agent else None
        try:
            async with self._worker.use(scene.workspace.id) as sandbox:
                servers, problems = await self._reconcile(sandbox, await latest_catalog(sandbox))
                chosen = [
                    server
                    for name, server in servers.items()
                    if (allowed is None or name in allowed)
                    and (scene.tool or prefix_of(name)).startswith(prefix_of(name))
                ]
                for connection in [self._start(sandbox, each) for each in chosen if scene.may_start]:
                    if connection:
                        await connection.settle(
                            self._config.mcp_start_s if scene.tool else self._config.mcp_wait_s
                        )
        except RoostError as error:
            return Offer(problems=[Problem(path="MCP servers", message=str(error))])
        return Offer.of_all([Offer(problems=problems), *map(self._offer_of, chosen)])

    async def statuses(self, ref: str) -> list[McpServerInfo]:
        """It starts the sandbox, and none of the servers."""
        async with self._worker.use(ref) as sandbox:
            servers, _ = await self._reconcile(sandbox, await read_catalog(sandbox))
            return [await _with_stderr(server) for server in servers.values()]

    async def restart(self, ref: str, name: str) -> McpServerInfo:
        async with self._worker.use(ref) as sandbox:
            server = await self._find(sandbox, name)
            server.close("it was restarted on request")
            server.connection = None
            if connection := self._start(sandbox, server):
                await connection.settle(self._config.mcp_wait_s)
            return await _with_stderr(server)

    async def _find(self, sandbox: Sandbox, name: str) -> _Server:
        servers, _ = await self._reconcile(sandbox, await read_catalog(sandbox))
        if name not in servers:
            raise NotFound(
                f"the workspace has no MCP server {name[:80]!r}{suggestion(name, servers)}",
                hint="declare it in .mcp.json, or bind it in the setting extensions.mcp_servers",
            )
        return servers[name]

    async def _reconcile(
        self, sandbox: Sandbox, catalog: Catalog
    ) -> tuple[dict[str, _Server], list[Problem]]:
        """Stop those that are no longer wanted as they are."""
        binding = (await self._worker.workspace(sandbox.id)).settings.extensions.mcp_servers
        wanted, problems = wanted_in(sandbox, catalog, binding, self.registry)
        if sandbox.ending:
            raise sandbox.link.lost()
        if sandbox not in self._running:
            self._running[sandbox] = {}
            sandbox.tasks.start_soon(self._forget_at_the_end, sandbox)
        old = self._running[sandbox]
        kept = {name: each for name, each in old.items() if each.wanted == wanted.get(name)}
        for name in old.keys() - kept.keys():
            old[name].close("its definition, its variables or its binding changed")
        for name, server in kept.items():
            server.wanted = wanted[name]  # it may have moved in its file
        self._running[sandbox] = {name: kept.get(name) or _Server(each) for name, each in wanted.items()}
        return self._running[sandbox], problems

    async def _forget_at_the_end(self, sandbox: Sandbox) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            del self._running[sandbox]

    def _start(self, sandbox: Sandbox, server: _Server) -> Connection | None:
        if server.connection is None and not server.wanted.fault:
            server.connection = Connection(
                f"the MCP server {server.wanted.name[:80]}",
                partial(self._line, sandbox, server.wanted),
                start_s=self._config.mcp_start_s,
                offered=server.wanted.offers,
                on_change=partial(self._announce, sandbox, server.wanted.name),
            )
            sandbox.tasks.start_soon(server.connection.live)
        return server.connection

    def _line(self, sandbox: Sandbox, wanted: Wanted) -> Line:
        given = wanted.definition
        if given.command:
            return StdioLine(sandbox, command_line(given.command, given.args), given.cwd, given.env)

        def network() -> Network:
            life = self._worker.roster.find(sandbox.id)
            own = life.workspace.settings.network if life else Network(mode="none")
            return own if wanted.source == "workspace" else Network()

        return RemoteLine(self._dialer, network, given.url or "", given.headers)

    def _announce(self, sandbox: Sandbox, name: str, connection: Connection) -> None:
        status = connection.status
        if sandbox.ending:
            connection.close("its sandbox was stopped")
        elif status.phase and status.error:
            self._log.emit(
                McpServerFailed(workspace_id=sandbox.id, name=name, phase=status.phase, error=status.error)
            )
        else:
            self._log.emit(
                McpServerReady(workspace_id=sandbox.id, name=name, tools=len(connection.listing.tools))
            )

    def _offer_of(self, server: _Server) -> Offer:
        wanted, connection = server.wanted, server.connection
        if connection is None:
            faults = [wanted.problem(f"the MCP server {wanted.name} cannot start: {wanted.fault}")]
            return Offer(mcp_servers=[server.info], problems=faults if wanted.fault else [])
        listing = connection.listing
        if server.tools[0] is not listing:
            call = partial(self._call, wanted.name)
            server.tools = listing, [as_tool(wanted.name, each, call) for each in listing.tools]
        problems = [wanted.problem(f"{wanted.name}: {fault}", "warning") for fault in listing.faults]
        notes = [f"# About the tools {prefix_of(wanted.name)}*\n\n{listing.instructions}"] * bool(
            listing.instructions
        )
        if connection.status.state != "ready":
            problems.append(
                wanted.problem(connection.describe(), "error" if connection.status.error else "warning")
            )
            notes += [f"The tools of the MCP server {wanted.name} are not available now."] * (
                not listing.tools
            )
        return Offer(server.tools[1], mcp_servers=[server.info], problems=problems, notes=notes)

    async def _call(
        self, name: str, context: Context, tool: Listed, arguments: dict[str, JsonValue]
    ) -> types.CallToolResult:
        """The sandbox may have been stopped since the tool was offered, or the server unbound."""
        server = await self._find(context.sandbox, name)
        if (connection := self._start(context.sandbox, server)) is None:
            raise McpServerError(f"the MCP server {name} cannot start: {server.wanted.fault}")
        if not server.wanted.offers(tool.name):
            raise NotFound(f"the MCP server {name} no longer offers {tool.name[:80]}")
        timeout_s = server.wanted.definition.timeout_s
        return await connection.call(tool.name, arguments, timeout_s=timeout_s, changing=not tool.read_only)


async def _with_stderr(server: _Server) -> McpServerInfo:
    stderr = await server.connection.stderr() if server.connection else ""
    return server.info.model_copy(update={"stderr": stderr})
