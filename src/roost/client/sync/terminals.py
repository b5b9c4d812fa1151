# Generated from ../aio/terminals.py by scripts/unasync. Do not edit.
"""Terminals in a sandbox."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, assert_never

from pydantic import ConfigDict, TypeAdapter

from roost.client import wire
from roost.client.endpoint import Endpoint
from roost.schema.commands import Exited, Omitted, Output, Started, StreamFailed, output_of
from roost.schema.terminals import TerminalNotice

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection

_NOTICE: TypeAdapter[TerminalNotice] = TypeAdapter(TerminalNotice, config=ConfigDict(defer_build=True))


class Terminal:
    """A connection to a terminal. Iterating over it gives what the terminal shows, up to `Exited`."""

    def __init__(self, socket: "ClientConnection", url: str, process_id: str, offset: int) -> None:
        self._socket = socket
        self._url = url
        self.process_id = process_id
        self.offset = offset
        """How much output has been had. With `process_id`, it takes a later connection on from here."""

    def __iter__(self) -> Iterator[Output | Omitted | Exited]:
        while True:
            with wire.websocket_errors(self._url):
                message = self._socket.recv()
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

    def write(self, keys: str | bytes) -> None:
        with wire.websocket_errors(self._url):
            self._socket.send(wire.as_bytes(keys))

    def resize(self, columns: int, rows: int) -> None:
        size = wire.json_body({"type": "resize", "columns": columns, "rows": rows})
        with wire.websocket_errors(self._url):
            self._socket.send(size.decode())

    def close(self) -> None:
        """Leave it running, as leaving its block does. An iteration that is under way ends with an error."""
        self._socket.close()


@contextmanager
def open_terminal(
    endpoint: Endpoint, path: str, offset: int, query: Mapping[str, object]
) -> Iterator[Terminal]:
    from websockets.sync.client import connect  # slow, and few callers open a terminal

    with wire.websocket_errors(endpoint.url):
        socket = connect(**endpoint.websocket_options(path, {**query, "offset": offset}))
    with socket:
        with wire.websocket_errors(endpoint.url):
            started = wire.parse(Started, socket.recv())
        yield Terminal(socket, endpoint.url, started.process_id, offset)
