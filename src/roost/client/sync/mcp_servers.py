# Generated from ../aio/mcp_servers.py by scripts/unasync. Do not edit.
"""The MCP servers that are registered on the server."""

from collections.abc import Iterator, Mapping

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.mcp_servers import McpServer, McpServerDefinition


class McpServers:
    def __init__(self, http: Http) -> None:
        self._http = http

    def set(self, name: str, definition: McpServerDefinition | Mapping[str, object]) -> McpServer:
        """Register it, or replace its definition. A workspace has it once its `extensions` bind it."""
        return self._http.call(McpServer, "PUT", _path(name), json=dict(definition))

    def list(self) -> Iterator[McpServer]:
        return self._http.items(Page[McpServer], "/mcp-servers")

    def get(self, name: str) -> McpServer:
        return self._http.call(McpServer, "GET", _path(name))

    def delete(self, name: str) -> None:
        self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/mcp-servers/{wire.segment(name)}"
