"""A server that runs in the sandbox, with a message on each line of its stdin and stdout."""

import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from roost.errors import RoostError
from roost.extensions.mcp.lines import MAX_MESSAGE, OVERSIZED, Dropped, Streams
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.services import Service, open_service

_CHATTER_S = 0.001
"""The pause after each line that answers nothing, so that a flood slows only the server that sends it."""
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
            if not isinstance(message, types.JSONRPCResponse):
                await anyio.sleep(_CHATTER_S)
        pending += rest
        if len(pending) > MAX_MESSAGE:
            raise Dropped(OVERSIZED)
    ending = await service.report(_HINTED_FROM)
    fate = ending.cause or f"it exited with code {ending.exit_code}"
    raise Dropped(f"{fate} ({ending.hint})" if ending.hint else fate)


def _parse(line: bytearray) -> types.JSONRPCMessage | None:
    """Servers print greetings and logs where they should not, and not always with a newline."""
    text = line.decode(errors="replace")
    for start in dict.fromkeys((text.find("{"), text.find('{"jsonrpc"'), text.find('{"result"'))):
        if start >= 0:
            with suppress(ValueError):
                return types.jsonrpc_message_adapter.validate_json(text[start:], by_name=False)
    return None


async def _write(service: Service, leaving: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for each in leaving:
        with suppress(anyio.BrokenResourceError):  # the reader finds out why
            await service.send(
                each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
            )
