"""MCP servers as an extension."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from roost.catalog.catalog import latest_catalog, read_catalog
from roost.config import Config
from roost.errors import RoostError
from roost.extensions.mcp.registry import Registry
from roost.extensions.offers import Offer, Scene
from roost.loading import load
from roost.sandbox.sandbox import Sandbox
from roost.schema.catalog import McpServerInfo, Problem
from roost.schema.mcp_servers import McpServer, McpServerDefinition
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog

if TYPE_CHECKING:
    from roost.extensions.mcp.pool import Pool


@dataclass(frozen=True)
class McpServers:
    worker: Worker
    log: EventLog
    registry: Registry
    config: Config
    plugins: Collection[str]
    """The names of those that are installed, as they come and go."""
    _pools: dict[Sandbox, "Pool"] = field(default_factory=dict)

    async def offer(self, scene: Scene) -> Offer:
        life = self.worker.roster.find(scene.workspace.id)
        has_any = scene.catalog.mcp_servers or scene.workspace.settings.extensions.mcp_servers
        if not (has_any or (life and life.sandbox in self._pools)):
            return Offer()
        try:
            async with self._use(scene.workspace.id) as pool:
                return await pool.offer(scene, await latest_catalog(pool.sandbox))
        except RoostError as error:
            return Offer(problems=[Problem(path="MCP servers", message=str(error))])

    async def statuses(self, ref: str) -> list[McpServerInfo]:
        """It starts the sandbox, and none of the servers."""
        async with self._use(ref) as pool:
            return await pool.statuses(await read_catalog(pool.sandbox))

    async def restart(self, ref: str, name: str) -> McpServerInfo:
        async with self._use(ref) as pool:
            return await pool.restart(name)

    async def register(self, name: str, definition: McpServerDefinition) -> McpServer:
        registered = await self.registry.put(name, definition)
        await self._review()
        return registered

    async def unregister(self, name: str) -> None:
        await self.registry.delete(name)
        await self._review()

    async def refresh(self) -> None:
        """Follow what other processes have registered."""
        if await self.registry.reread():
            await self._review()

    async def pool_of(self, sandbox: Sandbox) -> "Pool":
        if sandbox not in self._pools:
            # The SDK takes half a second to import, and many servers never need it.
            await anyio.to_thread.run_sync(load, "roost.extensions.mcp.pool")
        from roost.extensions.mcp.pool import Pool

        if sandbox.ending:
            raise sandbox.link.lost()
        if sandbox not in self._pools:
            self._pools[sandbox] = Pool(self, sandbox)
            sandbox.tasks.start_soon(self._forget_at_the_end, sandbox)
        return self._pools[sandbox]

    @asynccontextmanager
    async def _use(self, ref: str) -> AsyncIterator["Pool"]:
        async with self.worker.use(ref) as sandbox:
            yield await self.pool_of(sandbox)

    async def _review(self) -> None:
        for pool in list(self._pools.values()):
            await pool.review()

    async def _forget_at_the_end(self, sandbox: Sandbox) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            del self._pools[sandbox]
