import os
import socket
import threading
from contextlib import suppress

import anyio
import pytest

from roost.backends.sockets import SocketStream

pytestmark = pytest.mark.anyio


@pytest.fixture
async def ends():
    ours, theirs = socket.socketpair()
    with theirs:
        async with await SocketStream.of(ours) as stream:
            yield stream, theirs


async def test_all_that_was_sent_comes_before_the_end(ends):
    (stream, theirs), data, got = ends, os.urandom(3 * 2**20), b""
    threading.Thread(target=lambda: (theirs.sendall(data), theirs.shutdown(socket.SHUT_WR))).start()
    with suppress(anyio.EndOfStream):
        while True:
            got += (piece := await stream.receive(50_000))
            assert 0 < len(piece) <= 50_000
    assert got == data


async def test_what_nobody_reads_holds_the_other_side_back(ends):
    _, theirs = ends
    theirs.settimeout(0.3)
    with pytest.raises(TimeoutError):
        await anyio.to_thread.run_sync(theirs.sendall, bytes(8 * 2**20))


async def test_a_send_waits_for_the_reader_and_the_next_fails_once_that_is_gone(ends):
    async def send_for_ever():
        while True:
            await stream.send(b"more")

    stream, theirs = ends
    with anyio.move_on_after(0.1) as waiting:
        await stream.send(bytes(8 * 2**20))
    assert waiting.cancelled_caught
    theirs.close()
    with pytest.raises(anyio.EndOfStream):
        await stream.receive()
    with pytest.raises(anyio.BrokenResourceError):
        await send_for_ever()


async def test_a_reader_that_never_has_to_wait_can_be_cancelled(ends):
    stream, theirs = ends
    theirs.send(bytes(2000))
    await stream.receive(1)
    with anyio.CancelScope() as scope:
        scope.cancel()
        for _ in range(1000):
            await stream.receive(1)
    assert scope.cancelled_caught
