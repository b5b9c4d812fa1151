"""What envd's callers send: Connect's frames, and uploads in gzip and in forms."""

import gzip
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.api.e2b.envd.bodies import Form, gunzipped
from roost.api.e2b.envd.framing import Deframer, frame
from roost.errors import InvalidRequest, TooLarge
from tests.support.fuzzing import cuts, damaged, fuzz, in_pieces

pytestmark = pytest.mark.anyio

BOUNDARY = b"the-boundary"

messages = st.lists(st.binary(max_size=40), max_size=5)
scraps = st.binary(max_size=9) | st.sampled_from([b"\r\n", b"--", b"\r\n--the-bound", bytes(2**18)])
contents = st.lists(st.lists(scraps, max_size=4).map(b"".join), min_size=1, max_size=3)


def framed(sent):
    return b"".join(map(frame, sent))


def deframed(pieces, limit):
    deframer = Deframer(limit)
    found = [message for piece in pieces for message in deframer.feed(piece)]
    deframer.finish()
    return found


@fuzz(20)
@given(messages, cuts)
def test_frames_are_found_however_the_bytes_are_cut(sent, sizes):
    assert deframed(in_pieces(framed(sent), sizes), 40) == sent


@fuzz(50)
@given(damaged(messages.map(framed)), cuts)
def test_any_bytes_are_whole_frames_or_refused(data, sizes):
    with suppress(InvalidRequest, TooLarge):
        found = deframed(in_pieces(data, sizes), 20)
        assert framed(found) == data
        assert all(len(message) <= 20 for message in found)


async def arriving(data, sizes):
    for piece in in_pieces(data, sizes if len(data) < 10_000 else [size + 5000 for size in sizes]):
        yield piece


def members(parts):
    return b"".join(gzip.compress(part, mtime=0) for part in parts)


async def inflated(data, sizes):
    pieces = [piece async for piece in gunzipped(arriving(data, sizes))]
    assert max(map(len, pieces)) <= 2**18
    return b"".join(pieces)


@fuzz(20)
@given(contents, cuts)
async def test_gzip_is_read_however_it_is_cut(parts, sizes):
    assert await inflated(members(parts), sizes) == b"".join(parts)


@fuzz(20)
@given(contents, cuts, st.data())
async def test_damaged_gzip_is_refused_or_is_what_was_sent(parts, sizes, draws):
    sent = b"".join(parts)
    with suppress(InvalidRequest):
        assert await inflated(draws.draw(damaged(st.just(members([sent])))), sizes) == sent


def form_of(parts):
    head = b'--%s\r\nContent-Disposition: form-data; name="file"; filename="%d"\r\nContent-Type: a/b\r\n\r\n'
    return (
        b"".join(head % (BOUNDARY, n) + part + b"\r\n" for n, part in enumerate(parts))
        + b"--%s--\r\n" % BOUNDARY
    )


async def files_in(data, sizes):
    form, found = Form(arriving(data, sizes), BOUNDARY), []
    while (name := await form.next_file()) is not None:
        found.append((name, b"".join([piece async for piece in form])))
    return found


@fuzz(20)
@given(contents, cuts)
async def test_a_form_is_read_however_it_is_cut(parts, sizes):
    assert await files_in(form_of(parts), sizes) == [(str(n), part) for n, part in enumerate(parts)]


@fuzz(50)
@given(damaged(messages.map(form_of), [b'"', b";", b"\r\n", b"*=", b"*0*=utf-8''%ff", b"\\", b"--"]), cuts)
async def test_a_damaged_form_is_refused_unless_it_comes_to_its_end(data, sizes):
    with suppress(InvalidRequest):
        await files_in(data, sizes)
        assert b"--%s--" % BOUNDARY in data


async def test_a_parts_header_cannot_go_on_for_ever():
    async def endless():
        yield b"--%s\r\nA: " % BOUNDARY
        for _ in range(100):
            yield b"a" * 2**16
        pytest.fail("it is still being read")

    with pytest.raises(InvalidRequest):
        await Form(endless(), BOUNDARY).next_file()
