"""The proxy's protocols, between a scripted client and a scripted origin. Nothing is dialled or looked up."""

import re
from contextlib import asynccontextmanager, suppress

import anyio
import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.errors import Forbidden
from roost.sandbox.http import BROKEN
from roost.schema.destinations import Destination
from roost.worker.egress import proxy, socks
from roost.worker.egress.dialer import Dialled
from tests.support.fuzzing import Recital, cuts, damaged, fuzz, in_pieces

pytestmark = pytest.mark.anyio

PLACE = Destination("origin.invalid", 81)
GET = b"GET http://origin.invalid:81/a?b HTTP/1.1\r\nHost: origin.invalid\r\n"
POST = GET.replace(b"GET", b"POST")
CONNECT = b"CONNECT origin.invalid:81 HTTP/1.1\r\nHost: origin.invalid:81\r\n\r\n"
SOCKS = b"\5\1\0" + b"\5\1\0\3\x0eorigin.invalid\0\x51"
REQUESTS = [
    GET + b"Proxy-Authorization: Basic YQ==\r\nConnection: keep-alive, x\r\nX: y\r\n\r\n" + GET + b"\r\n",
    GET + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
    POST + b"Content-Length: 4\r\nExpect: 100-continue\r\n\r\nbody",
    POST + b"Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n4\r\nbody\r\n0\r\nA: b\r\n\r\n",
    b"GET http://user@[::1]:81?a#b HTTP/1.0\r\n\r\n",
    CONNECT,
    SOCKS,
    b"\5\2\2\0" + b"\5\1\0\1\x7f\0\0\1\0\x51",
    b"\5\1\0" + b"\5\1\0\4" + bytes(15) + b"\1\0\x51",
]
RESPONSES = [
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
    b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nraw",
    b"HTTP/1.0 404 \r\n\r\nnone",
]
WORDS = [
    *(bytes([each]) for each in b" :@[]/#%.\\\1\3\4\5"),
    b"\r\n",
    b"xn--",
    b":0",
    b":65536",
    b"x" * 70_000,
]


async def exchange(request, response, sizes, *, awaited):
    """What each side was sent, and where the proxy asked to go. An `awaited` answer is not walked out on."""
    client, origin = Recital(in_pieces(request, sizes), stays=awaited), Recital(in_pieces(response, sizes))
    origin.held_until = lambda: not awaited or client.finished
    asked = []

    @asynccontextmanager
    async def reach(destination, via):
        asked.append((destination, via))
        if destination.port != PLACE.port:
            raise Forbidden(f"{destination} is not allowed")
        yield Dialled(origin, [None])

    with suppress(*BROKEN):  # as its caller does
        await proxy.serve(client, reach)
    return client.heard, origin.heard, asked


@fuzz(100)
@given(damaged(st.sampled_from(REQUESTS), WORDS), st.sampled_from(RESPONSES), cuts)
async def test_whatever_is_asked_only_the_place_that_was_judged_hears_of_it(request_bytes, response, sizes):
    sizes = [500] if len(request_bytes) > 10_000 else sizes
    _, passed_on, asked = await exchange(request_bytes, response, sizes, awaited=False)
    assert len(asked) <= 1
    for destination, via in asked:
        assert Destination.of(destination.host, destination.port) == destination
        if via == "http" and passed_on:
            (origin := h11.Connection(h11.SERVER)).receive_data(passed_on)
            onward = origin.next_event()
            assert onward.target.startswith(b"/")
            assert dict(onward.headers)[b"host"] == str(destination).encode()
            assert b"proxy-authorization" not in dict(onward.headers)


@fuzz(50)
@given(damaged(st.sampled_from(RESPONSES), WORDS), cuts)
async def test_whatever_is_answered_the_client_hears_http(response, sizes):
    sizes = [500] if len(response) > 10_000 else sizes
    answer, *_ = await exchange(GET + b"\r\n", response, sizes, awaited=True)
    assert re.match(rb"HTTP/1\.1 \d{3} ", answer)


@fuzz(20)
@given(st.sampled_from([CONNECT, SOCKS]), st.binary(), st.binary(), cuts)
async def test_a_tunnel_carries_every_byte_however_they_are_cut(opening, up, down, sizes):
    answer, passed_on, asked = await exchange(opening + up, down, sizes, awaited=False)
    agreed = b"HTTP/1.1 200 Connected\r\n\r\n" if opening == CONNECT else b"\5\0" + b"\5\0\0\1" + bytes(6)
    assert (answer, passed_on, asked[0][0]) == (agreed + down, up, PLACE)


@fuzz(20)
@given(st.binary(), st.binary(), cuts)
async def test_so_does_a_request(up, down, sizes):
    def with_body(head, body):
        return head + b"Content-Length: %d\r\n\r\n" % len(body) + body

    sent = with_body(POST, up), with_body(b"HTTP/1.1 200 OK\r\n", down)
    answer, passed_on, _ = await exchange(*sent, sizes, awaited=True)
    assert [each.partition(b"\r\n\r\n")[2] for each in (passed_on, answer)] == [up, down]


@fuzz(20)
@given(damaged(st.just(b"\5\2" + b"\1\0" + b"\5\0\0\3\4name\0\0"), WORDS[:-1]), cuts)
async def test_an_operators_socks_proxy_agrees_refuses_or_hangs_up(answers, sizes):
    far = Recital(in_pieces(answers, sizes))
    with suppress(socks.Refused, anyio.IncompleteRead):
        await socks.greet(far, (b"name", b"password"))
        await socks.ask(far, PLACE)
        assert far.heard.endswith(SOCKS[3:])
