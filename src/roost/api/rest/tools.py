"""Tools, by plain HTTP and by MCP."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Body
from pydantic import JsonValue
from starlette.requests import Request
from starlette.responses import Response

from roost.api.access.rules import needs
from roost.api.rest.params import MayExecute, Server
from roost.api.rest.streams import while_connected
from roost.loading import load
from roost.schema.base import Page
from roost.schema.tools import ToolInfo, ToolResult
from roost.tools.calls import Call, Origin

router = APIRouter(prefix="/sandboxes/{sandbox}", tags=["tools"])


@router.get("/tools")
@needs("read")
async def list_tools(server: Server, sandbox: str, may_execute: MayExecute) -> Page[ToolInfo]:
    """List the tools, each with the JSON Schema of its arguments. This starts the sandbox."""
    return Page(items=(await server.kits.read(sandbox, may_start=may_execute)).infos)


@router.post("/tools/{name}")
@needs("execute")
async def call_tool(
    server: Server,
    request: Request,
    sandbox: str,
    name: str,
    arguments: Annotated[dict[str, JsonValue], Body()],
) -> ToolResult:
    """Call a tool. One that ran and failed is a 200 whose `ok` is false. One that has to ask waits."""
    kit = await server.kits.read(sandbox, tool=name)
    kit.check(name, arguments)
    return await while_connected(
        request, lambda: server.dispatcher.call(Call(kit, name, arguments, Origin("api")))
    )


@router.post("/mcp")
@needs("execute")
async def exchange_mcp(server: Server, request: Request, sandbox: str) -> Response:
    """The same tools over MCP's streamable HTTP, without sessions."""
    workspace_id = await server.worker.id_of(sandbox)
    await anyio.to_thread.run_sync(load, "roost.api.mcp")  # the first time takes a second
    from roost.api.mcp import McpExchange

    return McpExchange(server, workspace_id, await request.body())
