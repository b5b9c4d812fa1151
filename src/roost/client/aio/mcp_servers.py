"""The MCP servers that are registered on the server."""

from collections.abc import AsyncIterator, Mapping

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.base import Page
from roost.schema.mcp_servers import McpServer, McpServerDefinition


class AsyncMcpServers:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def set(self, name: str, definition: McpServerDefinition | Mapping[str, object]) -> McpServer:
        """Register it, or replace its definition. A workspace has it once its `extensions` bind it."""
        return await self._http.call(McpServer, "PUT", _path(name), json=dict(definition))

    def list(self) -> AsyncIterator[McpServer]:
        return self._http.items(Page[McpServer], "/mcp-servers")

    async def get(self, name: str) -> McpServer:
        return await self._http.call(McpServer, "GET", _path(name))

    async def delete(self, name: str) -> None:
        await self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/mcp-servers/{wire.segment(name)}"
