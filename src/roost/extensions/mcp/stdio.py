"""A server that runs in the sandbox, with a message on each line of its stdin and stdout."""

import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic_core import from_json

from roost.errors import RoostError
from roost.extensions.mcp.lines import CHATTER_S, MAX_MESSAGE, OVERSIZED, Dropped, Streams
from roost.extensions.mcp.messages import fit_to_parse
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.services import Service, open_service

_REPORT_S = 5
_HINTED_FROM = 4000


def command_line(command: str, args: list[str]) -> str:
    return f"exec {shlex.join([command, *args])}" if args else command


class StdioLine:
    def __init__(self, sandbox: Sandbox, command: str, cwd: str | None, env: Mapping[str, str]) -> None:
        self._sandbox = sandbox
        self._command = command
        self._cwd = cwd or "."
        self._env = env
        self._service: Service | None = None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        arrive, arrived = anyio.create_memory_object_stream[SessionMessage | Exception]()
        leave, leaving = anyio.create_memory_object_stream[SessionMessage]()
        with arrive, arrived, leave, leaving:
            async with (
                open_service(self._sandbox, self._command, cwd=self._cwd, env=self._env) as self._service,
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(_read, self._service, arrive)
                tasks.start_soon(_write, self._service, leaving)
                yield arrived, leave
                tasks.cancel_scope.cancel()

    def engaged(self) -> AbstractContextManager[None]:
        return self._service.engaged() if self._service else nullcontext()

    def explain(self) -> None:
        return None

    async def stderr(self, size: int) -> str:
        with anyio.move_on_after(_REPORT_S), suppress(RoostError):
            if self._service:
                return (await self._service.report(size)).stderr
        return ""


async def _read(service: Service, arrive: MemoryObjectSendStream[SessionMessage | Exception]) -> None:
    pending = bytearray()
    while (chunk := await service.receive()) is not None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            message, pending = _parse(pending + end), bytearray()
            if message:
                await arrive.send(SessionMessage(message))
            else:
                await anyio.sleep(CHATTER_S)
        pending += rest
        if len(pending) > MAX_MESSAGE:
            raise Dropped(OVERSIZED)
    ending = await service.report(_HINTED_FROM)
    fate = ending.cause or f"it exited with code {ending.exit_code}"
    raise Dropped(f"{fate} ({ending.hint})" if ending.hint else fate)


def _parse(line: bytearray) -> types.JSONRPCMessage | None:
    """Servers print greetings and logs where they should not, and not always with a newline."""
    for start in dict.fromkeys((line.find(b"{"), line.find(b'{"jsonrpc"'), line.find(b'{"result"'))):
        if start >= 0:
            with suppress(ValueError):
                return _message(from_json(fit_to_parse(bytes(line[start:])).decode(errors="replace")))
    return None


def _message(document: dict[str, object]) -> types.JSONRPCMessage:
    """Raises ValueError. A faulty answer becomes an error, or its call would wait for another."""
    try:
        return types.jsonrpc_message_adapter.validate_python(document, by_name=False)
    except ValueError:
        if "method" in document or document.keys().isdisjoint(("result", "error")):
            raise
    error = {"code": types.PARSE_ERROR, "message": "its answer is neither a result nor an error of JSON-RPC"}
    return types.JSONRPCError.model_validate(
        {key: document.get(key) for key in ("jsonrpc", "id")} | {"error": error}
    )


async def _write(service: Service, leaving: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for each in leaving:
        with suppress(anyio.BrokenResourceError):  # the reader finds out why
            await service.send(
                each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
            )
