"""The protocols in which a sandbox's programs ask for the outside: HTTP, CONNECT and SOCKS5, on one port.

A connection carries one HTTP request. A second could name another host, and would pass unjudged.
"""

import math
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import anyio
import h11
from anyio.abc import ByteStream

from roost.errors import Forbidden, InvalidRequest, RoostError, Unavailable
from roost.sandbox.http import BROKEN, Headers, Peer, end_to_end
from roost.schema.destinations import Destination
from roost.schema.network import Via
from roost.worker.egress import socks
from roost.worker.egress.dialer import Dialled

Reach = Callable[[Destination, Via], AbstractAsyncContextManager[Dialled]]
"""Judges, dials and logs. Raises Forbidden or Unavailable."""

_ASKING_S = 60
_HALF_CLOSED_S = 120
_PIECE = 2**18
_ABSOLUTE = re.compile(r"http://(?:[^/?#]*@)?(?P<place>[^/?#]+)(?P<rest>[^#]*).*", re.IGNORECASE)


async def serve(client: ByteStream, reach: Reach) -> None:
    with anyio.fail_after(_ASKING_S):
        first = await client.receive(1)
    if first == socks.VERSION:
        await _serve_socks(client, reach)
        return
    peer = Peer(client, is_client=True, heard=first)
    try:
        request, destination = await _asked(peer)
        async with reach(destination, "connect" if request.method == b"CONNECT" else "http") as far:
            await (_tunnel(peer, far) if request.method == b"CONNECT" else _relay(peer, request, far))
    except RoostError as error:
        await _explain(peer, error)


async def splice(near: ByteStream, far: ByteStream, *, for_near: bytes = b"", for_far: bytes = b"") -> None:
    """Copy both ways until both have ended, or one has broken."""

    def linger() -> None:
        """A peer that has said all may also have gone, and the other need never notice."""
        tasks.cancel_scope.deadline = anyio.current_time() + _HALF_CLOSED_S

    async def copy(source: ByteStream, target: ByteStream, first: bytes) -> None:
        try:
            with suppress(anyio.EndOfStream):
                while True:
                    await target.send(first or await source.receive(_PIECE))
                    first = b""
                    if tasks.cancel_scope.deadline < math.inf:
                        linger()
            linger()
            await target.send_eof()
        except (*BROKEN, NotImplementedError):  # TLS has no way to close one direction
            tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(copy, near, far, for_far)
        tasks.start_soon(copy, far, near, for_near)


async def _serve_socks(client: ByteStream, reach: Reach) -> None:
    with suppress(socks.Refused, anyio.IncompleteRead):
        with anyio.fail_after(_ASKING_S):
            destination = await socks.accept(client)
        try:
            async with reach(destination, "socks") as far:
                await socks.reply(client, socks.SUCCEEDED)
                await splice(client, far.stream, for_near=far.heard)
        except RoostError as error:
            await socks.reply(client, socks.FORBIDDEN if isinstance(error, Forbidden) else socks.UNREACHABLE)


async def _asked(client: Peer) -> tuple[h11.Request, Destination]:
    try:
        with anyio.fail_after(_ASKING_S):
            request = await client.request()
        if request.method == b"CONNECT":
            return request, Destination.parse(request.target.decode())
        if url := _ABSOLUTE.fullmatch(request.target.decode()):
            return request, Destination.parse(url["place"], 80)
        raise ValueError("its target is not a whole http:// URL")
    except (ValueError, h11.RemoteProtocolError) as error:
        raise InvalidRequest(
            f"the proxy cannot read this request: {error}", hint="it speaks HTTP, CONNECT and SOCKS5"
        ) from error


async def _tunnel(client: Peer, far: Dialled) -> None:
    async for _ in client.body():
        pass
    await client.send(h11.Response(status_code=200, reason="Connected", headers=[]))
    await splice(client.stream, far.stream, for_near=far.heard, for_far=client.surplus)


async def _relay(client: Peer, request: h11.Request, far: Dialled) -> None:
    async def upload() -> None:
        with suppress(*BROKEN):  # a server may answer without reading it all
            await origin.send_body(client.body())
            if not _upgrade(request):
                async for _ in client.stream:
                    pass
                tasks.cancel_scope.cancel()  # the client has left

    origin = Peer(far.stream, is_client=False)
    status: int | None = 0
    await origin.send(_onward(request, far))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(upload)
        with suppress(*BROKEN):  # then it is cut short, as the client can tell
            status = await _relay_response(origin, client)
        tasks.cancel_scope.cancel()
    if status is None:
        raise Unavailable(
            "the server hung up, or does not speak HTTP", hint="check the URL's scheme and port"
        )
    if status == 101:
        await splice(client.stream, far.stream, for_near=origin.surplus, for_far=client.surplus)


async def _relay_response(origin: Peer, client: Peer) -> int | None:
    """Its status; None if there was none."""
    while True:
        try:
            response = await origin.response()
        except BROKEN:
            return None
        status, headers = response.status_code, end_to_end(response.headers.raw_items())
        if status >= 200:
            headers.append((b"Connection", b"close"))
            await client.send(h11.Response(status_code=status, reason=response.reason, headers=headers))
            await client.send_body(origin.body())
            return status
        headers += _upgrade(response) if status == 101 else []
        await client.send(
            h11.InformationalResponse(status_code=status, reason=response.reason, headers=headers)
        )
        if status == 101:
            return status


def _onward(request: h11.Request, far: Dialled) -> h11.Request:
    url = _ABSOLUTE.fullmatch(request.target.decode())
    assert url
    # The Host header is made anew, or it could name another site at the address that was allowed.
    place = str(Destination.parse(url["place"], 80)).removesuffix(":80")
    target = url["rest"] if url["rest"].startswith("/") else f"/{url['rest']}"
    headers = [(b"Host", place.encode()), *end_to_end(request.headers.raw_items(), without=[b"host"])]
    headers += _upgrade(request) or [(b"Connection", b"close")]
    if far.upstream and not far.tunnel:
        target, headers = f"http://{place}{target}", headers + far.upstream.headers
    return h11.Request(method=request.method, target=target, headers=headers)


def _upgrade(message: h11.Request | h11.Response | h11.InformationalResponse) -> Headers:
    protocol = dict(message.headers).get(b"upgrade")
    return [(b"Connection", b"Upgrade"), (b"Upgrade", protocol)] if protocol else []


async def _explain(client: Peer, error: RoostError) -> None:
    """In the status line too, which is all that most programs show of a tunnel's failure."""
    body = f"Roost's proxy: {error}\n".encode()
    headers = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))]
    status = 502 if isinstance(error, Unavailable) else error.status
    reason = re.sub(r"[^ -~]", "?", str(error))[:600]
    await client.send(
        h11.Response(status_code=status, reason=reason, headers=[*headers, ("Connection", "close")])
    )
    await client.send(h11.Data(body), h11.EndOfMessage())
