"""SOCKS5 (RFC 1928), as a server to sandboxes and as a client of the operator's proxies. Only CONNECT."""

from ipaddress import ip_address

from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from roost.schema.destinations import Destination

VERSION = b"\x05"
SUCCEEDED, FAILED, FORBIDDEN, UNREACHABLE, UNSUPPORTED = 0, 1, 2, 4, 7

_ANONYMOUS, _PASSWORD, _NO_METHOD = 0, 2, 255
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4


class Refused(Exception):
    """The exchange is over, and the peer knows."""


class _Reader:
    """Reads no further than it is asked to, so that the stream can be handed on."""

    def __init__(self, stream: ByteStream) -> None:
        self.read = BufferedByteReceiveStream(stream).receive_exactly

    async def counted(self) -> bytes:
        return await self.read((await self.read(1))[0])

    async def message(self) -> tuple[int, str, int]:
        """A request's command or a reply's code, with its host and port."""
        _, code, _, kind = await self.read(4)
        if kind == _NAME:
            host = (await self.counted()).decode(errors="replace")
        else:
            host = str(ip_address(await self.read(4 if kind == _IPV4 else 16)))
        return code, host, int.from_bytes(await self.read(2))


async def accept(client: ByteStream) -> Destination:
    """Where a client wants to go, once its first byte has been read. It then waits for a `reply`."""
    reader = _Reader(client)
    anonymous = _ANONYMOUS in await reader.counted()
    await client.send(VERSION + bytes([_ANONYMOUS if anonymous else _NO_METHOD]))
    if not anonymous:
        raise Refused
    command, host, port = await reader.message()
    try:
        if command == _CONNECT:
            return Destination.of(host, port)
    except ValueError:
        pass
    await reply(client, FAILED if command == _CONNECT else UNSUPPORTED)
    raise Refused


async def reply(client: ByteStream, code: int) -> None:
    await client.send(VERSION + bytes([code, 0, _IPV4]) + bytes(6))


async def greet(proxy: ByteStream, login: tuple[bytes, bytes] | None) -> None:
    reader = _Reader(proxy)
    await proxy.send(VERSION + _counted(bytes([_ANONYMOUS, _PASSWORD] if login else [_ANONYMOUS])))
    _, method = await reader.read(2)
    if login and method == _PASSWORD:
        await proxy.send(b"\x01" + b"".join(map(_counted, login)))
        if (await reader.read(2))[1] != SUCCEEDED:
            raise Refused("it refused the name and password")
    elif method != _ANONYMOUS:
        raise Refused("it wants a login")


async def ask(proxy: ByteStream, destination: Destination) -> None:
    """Of a proxy that has been greeted."""
    if address := destination.address:
        place = bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed
    else:
        place = bytes([_NAME]) + _counted(destination.host.encode())
    await proxy.send(VERSION + bytes([_CONNECT, 0]) + place + destination.port.to_bytes(2))
    if (code := (await _Reader(proxy).message())[0]) != SUCCEEDED:
        raise Refused(f"it answered with SOCKS error {code}")


def _counted(field: bytes) -> bytes:
    return bytes([len(field[:255])]) + field[:255]
