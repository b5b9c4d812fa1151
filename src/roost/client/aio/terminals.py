"""Terminals in a sandbox."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, assert_never

from pydantic import ConfigDict, TypeAdapter

from roost.client import wire
from roost.client.endpoint import Endpoint
from roost.schema.commands import Exited, Omitted, Output, Started, StreamFailed, output_of
from roost.schema.terminals import TerminalNotice

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

_NOTICE: TypeAdapter[TerminalNotice] = TypeAdapter(TerminalNotice, config=ConfigDict(defer_build=True))


class AsyncTerminal:
    """A connection to a terminal. Iterating over it gives what the terminal shows, up to `Exited`."""

    def __init__(self, socket: "ClientConnection", url: str, process_id: str, offset: int) -> None:
        self._socket = socket
        self._url = url
        self.process_id = process_id
        self.offset = offset
        """How much output has been had. With `process_id`, it takes a later connection on from here."""

    async def __aiter__(self) -> AsyncIterator[Output | Omitted | Exited]:
        while True:
            with wire.websocket_errors(self._url):
                message = await self._socket.recv()
            if isinstance(message, bytes):
                self.offset += len(message)
                yield output_of("stdout", message, self.offset)
                continue
            match notice := wire.parse_event(_NOTICE, message):
                case Omitted():
                    self.offset += notice.size
                    yield notice
                case Exited():
                    yield notice
                    return
                case StreamFailed():
                    raise notice.error.exception()
                case Started() | None:
                    pass
                case _:
                    assert_never(notice)

    async def write(self, keys: str | bytes) -> None:
        with wire.websocket_errors(self._url):
            await self._socket.send(wire.as_bytes(keys))

    async def resize(self, columns: int, rows: int) -> None:
        size = wire.json_body({"type": "resize", "columns": columns, "rows": rows})
        with wire.websocket_errors(self._url):
            await self._socket.send(size.decode())

    async def close(self) -> None:
        """Leave it running, as leaving its block does. An iteration that is under way ends with an error."""
        await self._socket.close()


@asynccontextmanager
async def open_terminal(
    endpoint: Endpoint, path: str, offset: int, query: Mapping[str, object]
) -> AsyncIterator[AsyncTerminal]:
    from websockets.asyncio.client import connect  # slow, and few callers open a terminal

    with wire.websocket_errors(endpoint.url):
        socket = await connect(**endpoint.websocket_options(path, {**query, "offset": offset}))
    async with socket:
        with wire.websocket_errors(endpoint.url):
            started = wire.parse(Started, await socket.recv())
        yield AsyncTerminal(socket, endpoint.url, started.process_id, offset)
