"""MCP on stdio, relayed message by message to a sandbox's endpoint on the server.

The bridge knows nothing of tools, so both ways in offer the same. It does what the two transports do
differently: HTTP repeats parts of a message in headers, and cancels a request by dropping its connection.
The SDK's own HTTP client does neither for messages that it did not write.
"""

from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import httpx2
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared import inbound
from mcp.shared.message import SessionMessage
from pydantic import TypeAdapter, ValidationError

from roost.cli.connect import find_or_start
from roost.client import wire
from roost.client.endpoint import Endpoint
from roost.errors import RoostError, ServerUnreachable

Reply = Callable[[SessionMessage], Awaitable[None]]
Answer = types.JSONRPCResponse | types.JSONRPCError

_ANSWER: TypeAdapter[Answer] = TypeAdapter(Answer)


async def bridge(workspace_id: str) -> None:
    """Relay until stdin ends and every request has its answer."""
    async with stdio_server() as (incoming, outgoing), outgoing, anyio.create_task_group() as calls:
        relay = _Relay(workspace_id, outgoing.send)
        async for received in incoming:
            # A stateless endpoint asks no questions, so it has no use for answers or other notifications.
            match received:
                case Exception():
                    await outgoing.send(SessionMessage(_refusal(received)))
                case SessionMessage(message=types.JSONRPCRequest() as request):
                    calls.start_soon(relay.call, request, relay.expect(request.id))
                case SessionMessage(
                    message=types.JSONRPCNotification(method="notifications/cancelled") as notice
                ):
                    relay.cancel((notice.params or {}).get("requestId"))


def _refusal(error: Exception) -> types.JSONRPCError:
    """The answer to a line that is no message, under its id if it has one."""
    inputs = [each["input"] for each in error.errors()] if isinstance(error, ValidationError) else []
    document = next((each for each in inputs if isinstance(each, dict)), None)
    request_id = document.get("id") if document else None
    return types.JSONRPCError(
        jsonrpc="2.0",
        id=request_id if isinstance(request_id, str | int) else None,
        error=types.ErrorData(
            code=types.PARSE_ERROR if document is None else types.INVALID_REQUEST,
            message="that line is not a JSON-RPC message",
        ),
    )


class _Relay:
    def __init__(self, workspace_id: str, reply: Reply) -> None:
        self._path = f"/sandboxes/{workspace_id}/mcp"
        self._reply = reply
        self._in_flight: dict[types.RequestId, anyio.CancelScope] = {}
        self._agreed_version: str | None = None

    def expect(self, request_id: types.RequestId) -> anyio.CancelScope:
        """Make a request cancellable. Its cancellation may arrive before its task has begun."""
        scope = self._in_flight[request_id] = anyio.CancelScope()
        return scope

    def cancel(self, request_id: object) -> None:
        if isinstance(request_id, str | int) and request_id in self._in_flight:
            self._in_flight[request_id].cancel()

    async def call(self, request: types.JSONRPCRequest, scope: anyio.CancelScope) -> None:
        with scope:
            try:
                # Each time, since between two calls a background server may go idle, or give way to another.
                answer = await self._post(await anyio.to_thread.run_sync(find_or_start), request)
            except RoostError as error:
                failure = types.ErrorData(code=types.INTERNAL_ERROR, message=str(error))
                answer = types.JSONRPCError(jsonrpc="2.0", id=request.id, error=failure)
            if request.method == "initialize" and isinstance(answer, types.JSONRPCResponse):
                self._agreed_version = answer.result.get("protocolVersion")
            await self._reply(SessionMessage(answer.model_copy(update={"id": request.id})))
        self._in_flight.pop(request.id, None)

    async def _post(self, endpoint: Endpoint, request: types.JSONRPCRequest) -> Answer:
        body = request.model_dump_json(by_alias=True, exclude_unset=True)
        with wire.http_errors(endpoint.url):
            async with (
                httpx2.AsyncClient(**endpoint.http_options()) as http,
                http.stream("POST", self._path, content=body, headers=self._headers(request)) as response,
            ):
                return await self._answer(response)

    async def _answer(self, response: httpx2.Response) -> Answer:
        if response.headers.get("Content-Type", "").startswith("text/event-stream"):
            async for event in httpx2.EventSource(response, max_event_size=None):
                message = types.jsonrpc_message_adapter.validate_json(event.data)
                if isinstance(message, Answer):
                    return message
                await self._reply(SessionMessage(message))
            raise ServerUnreachable("the server ended the call without an answer", hint="see its log")
        try:
            return _ANSWER.validate_json(await response.aread())
        except ValidationError:  # refused before it got as far as MCP
            raise wire.error_in(response) from None

    def _headers(self, request: types.JSONRPCRequest) -> dict[str, str]:
        params: dict[str, Any] = request.params or {}
        meta = params.get("_meta")
        # A client either agrees on a version when it initializes, or states one in every request.
        stated = meta.get(types.PROTOCOL_VERSION_META_KEY) if isinstance(meta, dict) else None
        mirrored = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: stated or self._agreed_version,
            inbound.MCP_METHOD_HEADER: request.method,
            inbound.MCP_NAME_HEADER: params.get(inbound.NAME_BEARING_METHODS.get(request.method, "")),
        }
        return {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            **{
                name: inbound.encode_header_value(text)
                for name, text in mirrored.items()
                if isinstance(text, str)
            },
        }
