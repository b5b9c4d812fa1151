"""A workspace's tools over MCP. It keeps no session, so any request stands alone and survives a restart."""

from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from roost.api.services import Services
from roost.errors import RoostError
from roost.schema.base import MAX_JSON_BYTES
from roost.schema.tools import ToolInfo, ToolResult
from roost.tools.calls import Call, Origin
from roost.tools.dispatcher import failure

_INSTRUCTIONS = (
    "These tools work in a persistent workspace of its own, not on the user's machine. Relative paths start "
    "at the workspace. Files there and in the home are kept; /tmp is not."
)


class McpExchange(Response):
    """Hands one request to the SDK. Its body is read before, since to the SDK a refusal would be a fault."""

    def __init__(self, services: Services, workspace_id: str, body: bytes) -> None:
        super().__init__()
        self._unread = [body]
        self._services = services
        self._workspace_id = workspace_id

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def again() -> Message:
            return {"type": "http.request", "body": self._unread.pop()} if self._unread else await receive()

        server: Server[Any] = Server(
            "roost",
            version=self._services.system.version,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_JSON_BYTES)
        async with manager.run():
            await manager.handle_request(scope, again, send)

    async def _list(self, _: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        try:
            kit = await self._services.kits.read(self._workspace_id)
        except RoostError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error
        return types.ListToolsResult(tools=[_tool(info) for info in kit.infos])

    async def _call(
        self, _: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            kit = await self._services.kits.read(self._workspace_id, tool=call.name)
        except RoostError as error:
            return _result(failure(error))
        return _result(
            await self._services.dispatcher.call(Call(kit, call.name, call.arguments or {}, Origin("mcp")))
        )


def _tool(info: ToolInfo) -> types.Tool:
    return types.Tool(
        name=info.name,
        description=info.description,
        input_schema=info.input_schema,
        annotations=types.ToolAnnotations(read_only_hint=info.read_only),
    )


def _result(result: ToolResult) -> types.CallToolResult:
    # No structured content: some clients would show that to a model in place of the text.
    images = [types.ImageContent(data=image.base64, mime_type=image.media_type) for image in result.images]
    return types.CallToolResult(
        content=[types.TextContent(text=result.text), *images], is_error=not result.ok
    )
