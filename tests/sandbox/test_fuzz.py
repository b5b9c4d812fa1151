"""Frames in both directions, the relay's armour and a walk's listings, from peers that are scripted."""

import os
import stat
from binascii import b2a_base64, crc32
from contextlib import asynccontextmanager, suppress

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.backends.remote.armour import Armoured
from roost.errors import RoostError, SandboxLost, TooLarge
from roost.guest import channels, relay, treewire, wire
from roost.sandbox import trees
from roost.sandbox.link import Link, Nothing
from tests.support.fuzzing import Recital, cuts, damaged, fuzz, in_pieces, memory_within

pytestmark = pytest.mark.anyio

REQUEST = b'{"op": "any.thing", "args": {"list": [1, "two"]}}'
OUTCOMES = [b"{}", b'{"result": {}}', b'{"error": {"code": "not_found", "message": "gone"}}']

data = st.binary(min_size=1, max_size=20)
traffic = st.lists(st.tuples(st.integers(1, 2), data), max_size=8)
any_frames = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 7), st.sampled_from([b"", b"four", REQUEST, *OUTCOMES])),
    max_size=8,
)


def framed(frames):
    return b"".join(
        wire.HEADER.pack(number, kind, len(payload)) + payload for number, kind, payload in frames
    )


def sent_on(number, sent):
    return [payload for each, payload in sent if each == number]


def from_a_guest(sent):
    return framed([*((n, wire.DATA, each) for n, each in sent), *((n, wire.CLOSE, b"{}") for n in (1, 2))])


def to_a_guest(sent):
    opening, ending = ([(n, *frame) for n in (1, 2)] for frame in ((wire.OPEN, REQUEST), (wire.END, b"")))
    return framed([*opening, *((n, wire.DATA, each) for n, each in sent), *ending])


@asynccontextmanager
async def linked(pieces):
    guest = Recital(pieces)
    guest.held_until = lambda: guest.heard
    async with anyio.create_task_group() as tasks:
        link = Link(guest)
        tasks.start_soon(link.run)
        yield link
        tasks.cancel_scope.cancel()


async def read_by_the_worker(pieces):
    """For each of two channels, its data or its error."""

    async def read(channel):
        try:
            chunks = [chunk async for chunk in channel.chunks()]
            await channel.result(Nothing)
        except RoostError as error:
            return error
        return chunks

    async with linked(pieces) as link:
        with link.open("any.thing", None) as first, link.open("any.thing", None) as second:
            return [await read(first), await read(second)]


def opened_by_the_guest(stream):
    with open(os.memfd_create("stream"), "w+b") as file:
        file.write(stream)
        file.seek(0)
        link = channels.Link(os.dup(file.fileno()), -1)
    with link._incoming:
        return list(link.requests())


@fuzz(20)
@given(traffic, cuts)
async def test_the_worker_gets_each_channels_data_however_it_is_cut(sent, sizes):
    assert await read_by_the_worker(in_pieces(from_a_guest(sent), sizes)) == [
        sent_on(n, sent) for n in (1, 2)
    ]


@fuzz(70)
@given(any_frames.map(framed) | damaged(traffic.map(from_a_guest)), cuts)
async def test_whatever_else_it_hears_ends_in_data_or_in_our_own_error(stream, sizes):
    for outcome in await read_by_the_worker(in_pieces(stream, sizes)):
        assert isinstance(outcome, RoostError) or all(chunk and chunk in stream for chunk in outcome)


@fuzz(20)
@given(traffic)
def test_the_guest_gets_each_channels_data(sent):
    opened = opened_by_the_guest(to_a_guest(sent))
    assert [list(channel.chunks()) for channel, _ in opened] == [sent_on(n, sent) for n in (1, 2)]


@fuzz(70)
@given(any_frames.map(framed) | damaged(traffic.map(to_a_guest)))
def test_whatever_else_it_hears_is_requests_or_the_end(stream):
    with memory_within(2 * wire.MAX_PAYLOAD):
        opened = opened_by_the_guest(stream)
    assert all(isinstance(request["op"], str) and isinstance(request["args"], dict) for _, request in opened)


def test_it_leaves_a_worker_that_sends_beyond_its_credit():
    flood = [(1, wire.DATA, bytes(wire.MAX_DATA))] * 10
    stream = framed([(1, wire.OPEN, REQUEST), *flood, (2, wire.OPEN, REQUEST)])
    assert len(opened_by_the_guest(stream)) == 1


def in_armour(pieces):
    lines, checksum = [b"a profile's words\n", relay.GREETING + b"\n"], 0
    for piece in pieces:
        lines.append(b2a_base64(relay.CHECKSUM.pack(checksum := crc32(piece, checksum)) + piece))
    return b"".join(lines)


async def unarmoured(pieces):
    """What came through, and whether a flaw ended it."""
    stream, heard = Armoured(Recital(pieces)), b""
    with suppress(anyio.EndOfStream, anyio.BrokenResourceError):
        while True:
            heard += await stream.receive(7)
    return heard, bool(stream.flaw)


@fuzz(20)
@given(st.lists(data), cuts)
async def test_armour_comes_off_however_it_is_cut(sent, sizes):
    assert await unarmoured(in_pieces(in_armour(sent), sizes)) == (b"".join(sent), False)


@fuzz(50)
@given(st.lists(data, max_size=5), cuts, st.data())
async def test_damaged_armour_lets_no_wrong_byte_through(sent, sizes, draws):
    stream = draws.draw(damaged(st.just(in_armour(sent)), [b"=", b"A", b"\r"]))
    assert b"".join(sent).startswith((await unarmoured(in_pieces(stream, sizes)))[0])


@pytest.mark.parametrize(
    "stream", [in_armour([b""]), in_armour([]) + b"A" * 2 * relay.MAX_LINE], ids=range(2)
)
async def test_a_line_is_neither_empty_nor_endless(stream):
    assert await unarmoured([stream]) == (b"", True)


names = st.binary(min_size=1, max_size=4).filter(lambda name: not {*b"/\0"} & {*name} and name.strip(b"."))
facts = st.integers(0, 2**40), *[st.integers(-(2**63), 2**63 - 1)] * 2, st.integers(0, 9), st.integers(0, 1)
stats = st.builds(
    trees.Stat, st.sampled_from([stat.S_IFREG, stat.S_IFDIR]), *facts, st.just(b"")
) | st.builds(trees.Stat, st.just(stat.S_IFLNK), *facts, names)
walks = st.dictionaries(st.just(b"") | names, st.dictionaries(names, stats, max_size=3), max_size=3)


def reported(walk):
    def report(kind, path, body):
        return treewire.REPORT.pack(kind, len(path), len(body)) + path + body

    def records(path):
        return b"".join(trees.record(*each) for each in sorted(walk[path].items()))

    listed = (
        report(treewire.LISTED, path, treewire.SELF.pack(0, 0) + records(path)) for path in sorted(walk)
    )
    return b"".join(listed) + report(treewire.SKIPPED, b"pipe", b"special")


async def walked(stream, sizes):
    """Each folder's listing as it came, and as it was parsed; None if the guest was found out."""

    def walk():
        channel = trees.for_a_walk(link, home=False, leave_out={}, whole=True, watch=False, since=None)
        with suppress(SandboxLost, TooLarge), trees.walk(channel) as begun:
            listed = (each for each in begun.reports(2**24) if isinstance(each, trees.Listed))
            return [(each, trees.parse(each.records, each.path)) for each in listed]
        return None

    frames = [
        (1, wire.MESSAGE, b'{"whole": true, "cause": null, "since": 0}'),
        *((1, wire.DATA, piece) for piece in in_pieces(stream, sizes)),
        (1, wire.CLOSE, b'{"result": {"watching": false, "quiet": true, "suspects": []}}'),
    ]
    async with linked([framed(frames)]) as link:
        return await anyio.to_thread.run_sync(walk)


@fuzz(20)
@given(walks, cuts)
async def test_a_walk_is_read_however_it_is_cut(walk, sizes):
    assert {each.path: found for each, found in await walked(reported(walk), sizes)} == walk


@pytest.mark.parametrize("sizes", [[treewire.MAX_ENCLOSED_SIZE + 1], [1] * (treewire.MAX_ENCLOSED + 1)])
async def test_a_walk_may_enclose_only_so_much(sizes):
    def enclosing(sizes):
        return b"".join(treewire.REPORT.pack(treewire.ENCLOSED, 1, size) + bytes(1 + size) for size in sizes)

    assert await walked(enclosing(sizes[1:]), [2**16]) == []
    assert await walked(enclosing(sizes), [2**16]) is None


@fuzz(50)
@given(damaged(walks.map(reported), [b"/", b".", b"..", b"\1", b"\2"]), cuts)
async def test_a_damaged_one_has_only_whole_entries_with_proper_names_or_is_refused(stream, sizes):
    for listed, found in await walked(stream, sizes) or ():
        assert all(trees.record(name, each) in listed.records for name, each in found.items())
        assert not any(name in (b"", b".", b"..") or b"/" in name or b"\0" in name for name in found)
