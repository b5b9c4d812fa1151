"""What stands between a line and the SDK, which trusts a server to be sparing and exact."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from roost.extensions.mcp.lines import CHATTER_S, Streams

_MAX_UNSENT = 16


@asynccontextmanager
async def screened(streams: Streams) -> AsyncIterator[Streams]:
    """A server's requests are answered here: the SDK keeps a task for each until its answer is read."""
    incoming, outgoing = streams
    arrive, arrived = anyio.create_memory_object_stream[SessionMessage | Exception]()
    owe, owed = anyio.create_memory_object_stream[SessionMessage](_MAX_UNSENT)

    async def pass_on() -> None:
        with arrive, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for each in incoming:
                message = each.message if isinstance(each, SessionMessage) else None
                if isinstance(message, types.JSONRPCRequest):
                    with suppress(anyio.WouldBlock):
                        owe.send_nowait(SessionMessage(_answer(message)))
                else:
                    if isinstance(message, types.JSONRPCResponse):
                        _mend(message.result)
                    await arrive.send(each)
                await anyio.sleep(CHATTER_S)

    async def answer() -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for each in owed:
                await outgoing.send(each)

    with arrive, arrived, owe, owed:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(pass_on)
            tasks.start_soon(answer)
            yield arrived, outgoing
            tasks.cancel_scope.cancel()


def _answer(request: types.JSONRPCRequest) -> types.JSONRPCResponse | types.JSONRPCError:
    if request.method == "ping":
        return types.JSONRPCResponse(jsonrpc="2.0", id=request.id, result={})
    error = types.ErrorData(code=types.METHOD_NOT_FOUND, message="Roost answers only pings")
    return types.JSONRPCError(jsonrpc="2.0", id=request.id, error=error)


def _mend(result: dict[str, Any]) -> None:
    """The SDK refuses a whole result for a slip that leaves its meaning clear."""
    if "structuredContent" in result:
        result.setdefault("content", [])
    for tool in tools if isinstance(tools := result.get("tools"), list) else ():
        if isinstance(tool, dict):
            given = tool.get("inputSchema")
            keywords = given.items() if isinstance(given, dict) else ()
            schema = {key: value for key, value in keywords if value is not None}
            tool["inputSchema"] = schema | {"type": "object"}
            tool.pop("outputSchema", None)  # nothing is checked against it
