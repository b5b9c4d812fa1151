"""Greeting a guest, and then carrying its stream to and from the server."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic_core import to_json
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from roost.backends.base import BOOT_S, Launched
from roost.errors import RoostError, SandboxFailed
from roost.guest import wire

_GUARD_EVERY_S = 0.25
_ENDED = (anyio.EndOfStream, anyio.BrokenResourceError, anyio.IncompleteRead, ConnectionClosed)


async def greet(launched: Launched) -> None:
    """Only a guest's first request can say who it is and what it may do, so that is never the server's."""
    hello = to_json({"op": "hello", "args": launched.hello})
    answer = BufferedByteReceiveStream(launched.stream)
    try:
        with anyio.fail_after(BOOT_S):
            await launched.stream.send(wire.HEADER.pack(0, wire.OPEN, len(hello)) + hello)
            _, _, length = wire.HEADER.unpack(await answer.receive_exactly(wire.HEADER.size))
            await answer.receive_exactly(length)
    except (*_ENDED, TimeoutError) as error:
        raise SandboxFailed(
            f"the sandbox could not start: {launched.last_words() or 'its guest gave no answer'}",
            hint="run `roost doctor` there",
        ) from error
    if launched.guard:
        await launched.guard()


async def carry(launched: Launched, socket: ClientConnection, check: Callable[[], None]) -> str:
    """Until either side has had enough, or `check` raises. Returns the guest's last words."""
    failure = ""

    async def guard() -> None:
        check()
        if launched.guard:
            await launched.guard()

    async def inward() -> None:
        while isinstance(message := await socket.recv(), bytes):
            await guard()
            await launched.stream.send(message)

    async def outward() -> None:
        while True:
            data = await launched.stream.receive(wire.MAX_DATA)
            check()  # or a copy that has been deleted could be saved as empty
            await socket.send(data)

    async def meanwhile() -> None:
        while True:
            await anyio.sleep(_GUARD_EVERY_S)
            await guard()

    async def until_done(work: Callable[[], Awaitable[None]]) -> None:
        nonlocal failure
        try:
            with suppress(*_ENDED):
                await work()
        except RoostError as error:
            failure = error.message
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        for work in (inward, outward, meanwhile):
            tasks.start_soon(until_done, work)
    return launched.last_words() or failure
