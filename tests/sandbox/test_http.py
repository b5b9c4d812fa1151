import socket

import anyio
import h11
import pytest
from anyio.abc import UNIXSocketStream

from roost.sandbox.http import Peer

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("cancelled", [False, True])
async def test_a_connection_serves_again_only_if_the_end_of_its_request_has_left(cancelled):
    ours, theirs = socket.socketpair()
    with theirs:
        async with await UNIXSocketStream.from_socket(ours) as stream:
            server = Peer(stream, is_client=False)
            headers = [("host", "here"), ("transfer-encoding", "chunked")]
            await server.send(h11.Request(method="POST", target="/", headers=headers))
            theirs.sendall(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 2\r\n\r\nno")
            await server.final_response()
            assert [chunk async for chunk in server.body()] == [b"no"]
            with anyio.CancelScope() as scope:
                if cancelled:
                    scope.cancel()
                await server.send(h11.EndOfMessage())

            assert theirs.recv(1000).endswith(b"\r\n0\r\n\r\n") == server.go_again() == (not cancelled)
