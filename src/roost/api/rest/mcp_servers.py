"""MCP servers: those that are registered, and those of a sandbox."""

from fastapi import APIRouter

from roost.api.access.rules import needs
from roost.api.rest.params import Server
from roost.schema.base import Name, Page
from roost.schema.catalog import McpServerInfo
from roost.schema.mcp_servers import McpServer, McpServerDefinition

router = APIRouter(tags=["extensions"])


@router.put("/mcp-servers/{name}")
async def put_mcp_server(server: Server, name: Name, body: McpServerDefinition) -> McpServer:
    """Register an MCP server, or replace its definition. A workspace has it once its `extensions` bind it."""
    return await server.mcp_servers.register(name, body)


@router.get("/mcp-servers")
async def list_mcp_servers(server: Server) -> Page[McpServer]:
    """List the registered MCP servers, by name."""
    return Page(items=list(server.mcp_servers.registry.all.values()))


@router.get("/mcp-servers/{name}")
async def get_mcp_server(server: Server, name: str) -> McpServer:
    """Show a registered MCP server."""
    return server.mcp_servers.registry.get(name)


@router.delete("/mcp-servers/{name}", status_code=204)
async def delete_mcp_server(server: Server, name: str) -> None:
    """Remove a registered MCP server. Workspaces that bind it by name get a problem in their catalog."""
    await server.mcp_servers.unregister(name)


@router.get("/sandboxes/{sandbox}/mcp-servers")
@needs("read")
async def list_mcp_statuses(server: Server, sandbox: str) -> Page[McpServerInfo]:
    """Show how each declared or bound MCP server fares. This starts the sandbox, and none of them."""
    return Page(items=await server.mcp_servers.statuses(sandbox))


@router.post("/sandboxes/{sandbox}/mcp-servers/{name:path}/restart")
@needs("execute")
async def restart_mcp_server(server: Server, sandbox: str, name: str) -> McpServerInfo:
    """Start an MCP server anew, and wait a little for it. Its pending calls fail."""
    return await server.mcp_servers.restart(sandbox, name)
