"""HTTP/1.1 on a byte stream, for passing messages on."""

from collections.abc import AsyncIterator, Iterable

import anyio
import h11
from anyio.abc import ByteStream

Headers = list[tuple[bytes, bytes]]

BROKEN = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream, h11.ProtocolError, OSError)
"""What a peer can cause by leaving, or by talking nonsense."""

_MAX_HEAD = 2**16
_ONE_HOP = {b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"te", b"upgrade"}
_FRAMING = {b"content-length", b"transfer-encoding", b"host"}


class Peer:
    """The other end of an exchange. One task may send while another receives."""

    def __init__(self, stream: ByteStream, *, is_client: bool, heard: bytes = b"") -> None:
        self.stream = stream
        self._http = h11.Connection(h11.SERVER if is_client else h11.CLIENT, _MAX_HEAD)
        if heard:
            self._http.receive_data(heard)

    @property
    def surplus(self) -> bytes:
        """What it has said beyond HTTP, once a tunnel or another protocol has begun."""
        return self._http.trailing_data[0]

    def go_again(self) -> bool:
        """Get ready for another exchange, and say whether the last one has ended so as to allow that."""
        if done := self._http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            self._http.start_next_cycle()
        return done

    async def send(self, *events: h11.Event) -> None:
        if data := b"".join(self._http.send(event) or b"" for event in events):
            try:
                await self.stream.send(data)
            except BaseException:
                self._http.send_failed()  # or a message whose end never left would count as done
                raise

    async def request(self) -> h11.Request:
        if not isinstance(event := await self._next(), h11.Request):
            raise anyio.EndOfStream
        return event

    async def response(self) -> h11.Response | h11.InformationalResponse:
        if not isinstance(event := await self._next(), h11.Response | h11.InformationalResponse):
            raise anyio.EndOfStream
        return event

    async def final_response(self) -> h11.Response:
        while not isinstance(response := await self.response(), h11.Response):
            pass
        return response

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next(), h11.Data):
            yield bytes(event.data)

    async def send_body(self, chunks: AsyncIterator[bytes]) -> None:
        async for chunk in chunks:
            await self.send(h11.Data(chunk))
        await self.send(h11.EndOfMessage())

    async def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            try:
                self._http.receive_data(await self.stream.receive())
            except anyio.EndOfStream:
                self._http.receive_data(b"")
        return event


def end_to_end(headers: Iterable[tuple[bytes, bytes]], *, without: Iterable[bytes] = ()) -> Headers:
    """The headers that a proxy passes on."""
    headers = list(headers)
    named = (value for name, value in headers if name.lower() == b"connection")
    dropped = {word.strip().lower() for value in named for word in value.split(b",")} - _FRAMING
    dropped |= _ONE_HOP.union(without)
    if any(name.lower() == b"transfer-encoding" for name, _ in headers):
        dropped.add(b"content-length")  # two lengths would let the next hop see another message than we do
    return [(name, value) for name, value in headers if name.lower() not in dropped]
