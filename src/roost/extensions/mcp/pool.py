"""The MCP servers of one sandbox. They start when first wanted, and end with it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from mcp import types
from pydantic import JsonValue

from roost.catalog.catalog import Catalog, read_catalog
from roost.catalog.shapes import suggestion
from roost.errors import McpServerError, NotFound
from roost.extensions.mcp.connection import Connection
from roost.extensions.mcp.lines import Line
from roost.extensions.mcp.listing import Listed, Listing
from roost.extensions.mcp.remote import RemoteLine
from roost.extensions.mcp.servers import McpServers
from roost.extensions.mcp.stdio import StdioLine, command_line
from roost.extensions.mcp.tools import alias_of, as_tool, prefix_of
from roost.extensions.mcp.wanted import Wanted, wanted_in
from roost.extensions.offers import Offer, Scene
from roost.sandbox.sandbox import Sandbox
from roost.schema.catalog import McpServerInfo, Problem
from roost.schema.events import McpServerFailed, McpServerReady
from roost.schema.mcp_servers import McpStatus
from roost.tools.tool import AnyTool, Context


@dataclass
class _Server:
    wanted: Wanted
    connection: Connection | None = None
    listing: Listing | None = None
    tools: Sequence[AnyTool] = ()
    """Made once for each listing, since a run that sees the same tools keeps its prompt."""

    def close(self, reason: str) -> None:
        if self.connection:
            self.connection.close(reason)
        self.connection = None

    @property
    def info(self) -> McpServerInfo:
        wanted, connection = self.wanted, self.connection
        unusable = wanted.fault and McpStatus(state="failed", phase="configure", error=wanted.fault)
        listed = connection.listing.tools if connection else ()
        return McpServerInfo(
            **dict(connection.status if connection else unusable or McpStatus()),
            name=wanted.name,
            description=wanted.definition.description,
            source=wanted.source,
            transport="stdio" if wanted.definition.command else "http",
            tools=[alias_of(wanted.name, each.name) for each in listed],
        )

    async def with_stderr(self) -> McpServerInfo:
        stderr = await self.connection.stderr() if self.connection else ""
        return self.info.model_copy(update={"stderr": stderr})


class Pool:
    def __init__(self, host: McpServers, sandbox: Sandbox) -> None:
        self._host = host
        self.sandbox = sandbox
        self._servers: dict[str, _Server] = {}
        self._catalog = Catalog()
        sandbox.on_reconfigure.append(self.review)

    async def review(self) -> None:
        """Stop at once those that a setting or the registry has taken away: they may hold secrets."""
        with suppress(NotFound):  # the workspace has just been deleted
            await self._reconcile(self._catalog)

    async def offer(self, scene: Scene, catalog: Catalog) -> Offer:
        problems, config = await self._reconcile(catalog), self._host.config
        chosen = [
            server
            for name, server in self._servers.items()
            if scene.admits(name) and (scene.tool is None or scene.tool.startswith(prefix_of(name)))
        ]
        for connection in filter(None, [self._start(each) for each in chosen if scene.may_start]):
            await connection.settle(config.mcp_start_s if scene.tool else config.mcp_wait_s)
        return Offer.of_all([Offer(problems=problems), *map(self._offer_of, chosen)])

    async def statuses(self, catalog: Catalog) -> list[McpServerInfo]:
        await self._reconcile(catalog)
        return [await server.with_stderr() for server in self._servers.values()]

    async def restart(self, name: str) -> McpServerInfo:
        server = await self._find(name)
        server.close("it was restarted on request")
        if connection := self._start(server):
            await connection.settle(self._host.config.mcp_wait_s)
        return await server.with_stderr()

    async def call(self, name: str, tool: Listed, arguments: dict[str, JsonValue]) -> types.CallToolResult:
        server = await self._find(name)
        if not server.wanted.offers(tool.name):
            raise NotFound(f"the MCP server {name} no longer offers {tool.name[:80]}")
        if (connection := self._start(server)) is None:
            raise McpServerError(f"the MCP server {name} cannot start: {server.wanted.fault}")
        timeout_s = server.wanted.definition.timeout_s
        return await connection.call(tool.name, arguments, timeout_s=timeout_s, changing=not tool.read_only)

    async def _find(self, name: str) -> _Server:
        await self._reconcile(await read_catalog(self.sandbox))
        if name not in self._servers:
            raise NotFound(
                f"the workspace has no MCP server {name[:80]!r}{suggestion(name, self._servers)}",
                hint="declare it in .mcp.json, or bind it in the setting extensions.mcp_servers",
            )
        return self._servers[name]

    async def _reconcile(self, catalog: Catalog) -> list[Problem]:
        """Stop those that are no longer wanted as they are."""
        extensions = (await self._host.worker.workspace(self.sandbox.id)).settings.extensions
        wanted, problems = wanted_in(
            self.sandbox, catalog, extensions, self._host.registry, self._host.plugins
        )
        self._catalog, kept = catalog, {}
        for name, server in self._servers.items():
            if server.wanted == wanted.get(name):
                kept[name], server.wanted = server, wanted[name]  # it may have moved in its file
            else:
                server.close("its definition, its variables or its binding changed")
        self._servers = {name: kept.get(name) or _Server(each) for name, each in wanted.items()}
        return problems

    def _start(self, server: _Server) -> Connection | None:
        if self.sandbox.ending:
            raise self.sandbox.link.lost()
        if server.connection is None and not server.wanted.fault:
            server.connection = Connection(
                f"the MCP server {server.wanted.name[:80]}",
                partial(self._line, server.wanted),
                start_s=self._host.config.mcp_start_s,
                offered=server.wanted.offers,
                on_change=partial(self._announce, server.wanted.name),
            )
            self.sandbox.tasks.start_soon(server.connection.live)
        return server.connection

    def _line(self, wanted: Wanted) -> Line:
        given = wanted.definition
        if given.command:
            return StdioLine(self.sandbox, command_line(given.command, given.args), given.cwd, given.env)
        outlet = self._host.worker.outlet(self.sandbox.id if wanted.source == "workspace" else None)
        return RemoteLine(outlet, given.url or "", given.headers)

    def _announce(self, name: str, connection: Connection) -> None:
        status, emit, where = connection.status, self._host.log.emit, self.sandbox.id
        if self.sandbox.ending:
            connection.close("its sandbox was stopped")
        elif status.phase and status.error:
            emit(McpServerFailed(workspace_id=where, name=name, phase=status.phase, error=status.error))
        else:
            emit(McpServerReady(workspace_id=where, name=name, tools=len(connection.listing.tools)))

    def _offer_of(self, server: _Server) -> Offer:
        wanted, connection = server.wanted, server.connection
        if connection is None:
            faults = [wanted.problem(f"the MCP server {wanted.name} cannot start: {wanted.fault}")]
            return Offer(mcp_servers=[server.info], problems=faults if wanted.fault else [])
        if (listing := connection.listing) is not server.listing:
            call = partial(_call, self._host, wanted.name)
            server.listing, server.tools = (
                listing,
                [as_tool(wanted.name, each, call) for each in listing.tools],
            )
        problems = [wanted.problem(f"{wanted.name}: {fault}", "warning") for fault in listing.faults]
        notes = []
        if listing.instructions:
            notes.append(f"# About the tools {prefix_of(wanted.name)}*\n\n{listing.instructions}")
        if connection.status.state != "ready":
            problems.append(
                wanted.problem(connection.describe(), "error" if connection.status.error else "warning")
            )
            if not listing.tools:
                notes.append(f"The tools of the MCP server {wanted.name} are not available now.")
        return Offer(server.tools, mcp_servers=[server.info], problems=problems, notes=notes)


async def _call(
    host: McpServers, name: str, context: Context, tool: Listed, arguments: dict[str, JsonValue]
) -> types.CallToolResult:
    """The sandbox may have been stopped since the tool was offered, as while the call awaited approval."""
    return await (await host.pool_of(context.sandbox)).call(name, tool, arguments)
