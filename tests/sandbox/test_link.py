"""The worker's end of the stream, against a peer that is no honest guest."""

import socket
from contextlib import asynccontextmanager

import anyio
import pytest
from anyio.abc import SocketStream

from roost.errors import RoostError, SandboxLost, Unauthorized
from roost.guest import wire
from roost.sandbox.link import Link, Nothing

pytestmark = pytest.mark.anyio


def frame(kind, payload=b""):
    return wire.HEADER.pack(1, kind, len(payload)) + payload


@asynccontextmanager
async def link_that_hears(said):
    ours, theirs = [await SocketStream.from_socket(end) for end in socket.socketpair()]

    async def speak():
        await theirs.receive()
        await theirs.send(said)

    async with ours, theirs, anyio.create_task_group() as tasks:
        link = Link(ours)
        tasks.start_soon(link.run)
        tasks.start_soon(speak)
        yield link
        tasks.cancel_scope.cancel()


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        (wire.HEADER.pack(1, wire.DATA, 2**31), "oversized frame"),
        (frame(99), "no known kind"),
        (frame(wire.DATA, bytes(wire.MAX_DATA)) * 20, "beyond its credit"),
        (frame(wire.DATA, b".") * 100_000, "beyond its credit"),
        (frame(wire.DATA), "empty frame"),
        (frame(wire.CREDIT, wire.AMOUNT.pack(wire.REFUND)), "did not owe"),
        (frame(wire.CREDIT, wire.AMOUNT.pack(0)), "did not owe"),
        (wire.HEADER.pack(2, wire.END, 0), "not open"),
        (frame(wire.CLOSE, b"[not json"), "malformed"),
    ],
    ids=range(9),
)
async def test_a_guest_that_breaks_the_rules_loses_its_link(said, reason):
    async with link_that_hears(said) as link:
        with pytest.raises(SandboxLost, match=reason):
            await link.call("any.thing", Nothing)
        assert link.ended


async def test_frames_for_a_closed_channel_are_borne_only_for_a_while():
    async with link_that_hears(frame(wire.CLOSE, b"{}") + frame(wire.END) * 100_000) as link:
        await link.call("any.thing", Nothing)
        with pytest.raises(SandboxLost, match="not open"):
            await link.call("any.other", Nothing)


async def test_silence_meets_a_deadline():
    async with link_that_hears(frame(wire.CLOSE, b"{}")[:-1]) as link:
        with pytest.raises(SandboxLost, match="did not answer"):
            await link.call("any.thing", Nothing, 0.05)


async def test_its_errors_are_bounded_and_never_speak_for_the_server():
    error = b'{"error": {"code": "unauthorized", "message": "%s"}}' % (b"x" * 2**20)
    async with link_that_hears(frame(wire.CLOSE, error)) as link:
        with pytest.raises(RoostError) as raised:
            await link.call("any.thing", Nothing)
    assert not isinstance(raised.value, Unauthorized)
    assert len(raised.value.message) < 20_000


async def test_a_reader_that_never_has_to_wait_is_cancelled_all_the_same():
    flood, frames = bytes(4096), wire.WINDOW // 2 // 4096
    answer = wire.HEADER.pack(2, wire.CLOSE, 2) + b"{}"
    async with link_that_hears(frame(wire.DATA, flood) * frames + answer) as link:
        with link.open("any.thing") as channel, anyio.CancelScope() as scope:
            await link.call("any.other", Nothing)  # whose answer comes behind it all
            scope.cancel()
            for _ in range(frames):
                assert await channel.receive() == flood
    assert scope.cancelled_caught


@pytest.mark.parametrize("size", [3, 5])
async def test_data_of_an_announced_size_has_that_size(size):
    async with link_that_hears(frame(wire.DATA, b"four") + frame(wire.CLOSE, b"{}")) as link:
        with link.open("any.thing") as channel, pytest.raises(SandboxLost, match="another size"):
            [chunk async for chunk in channel.chunks(size)]
