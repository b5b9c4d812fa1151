"""A program of its own: `roost`, whose guests tell one lie when the file DATA_DIR/lie says so.

The guest is the real one, and one of its frames is changed on its way to the worker. So the lie comes where
the worker has every reason to expect the truth. DATA_DIR/told then says what it was.
"""

import json
import os
import random
from collections import Counter
from pathlib import Path

import anyio
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from roost.cli.main import main
from roost.errors import RoostError
from roost.guest import wire
from roost.sandbox.link import Link

LIE, TOLD = (Path(os.environ["ROOST_DATA_DIR"], name) for name in ("lie", "told"))

NUMBERS = [0, -1, 2**31, 2**32, 2**62, 2**63, 2**64, -(2**63) - 1, 10**400, 0.5, 1e308, -1e308]
MOMENTS = ["0001-01-01T00:00:00", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00+23:59", "2020-01-01"]
TEXTS = ["", "/", ".", "..", "/workspace/..", "a/", "\0", "a\r\nb", "é中😀", "%s{}", "x" * 100_000, "SIGKILL"]


def codes(kind=RoostError):
    return [kind.code, *(code for each in kind.__subclasses__() for code in codes(each))]


def places(value):
    """Each container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def bent(payload, chance):
    """With one value changed: mostly to another of its type, which is the harder to refuse."""
    message = json.loads(payload)
    holder, key = chance.choice(list(places(message)) or [(message, "result")])
    old = holder.get(key) if isinstance(holder, dict) else holder[key]
    if str(key).endswith("_at"):
        news = MOMENTS + NUMBERS[:3]
    elif old is None or chance.random() < 0.1:
        news = [None, True, {}, [], [[]], *NUMBERS, *TEXTS]
    elif isinstance(old, bool):
        news = [not old]
    elif isinstance(old, int | float):
        news = [old + 1, old - 1, *NUMBERS]
    elif isinstance(old, str):
        news = TEXTS
    else:
        news = [None, old * 50 if isinstance(old, list) else {}, type(old)()]
    holder[key] = chance.choice(news)
    return json.dumps(message).encode()


def smudged(data, chance):
    at = chance.randrange(min(len(data), chance.choice([16, 100, 10_000])))
    new = chance.choice([b"\0", b"\1", b"\2", b"/", b"\x0f", b"\x41", b"\x7f", b"\xa1", b"\xff", b"\xff" * 8])
    return chance.choice([*[data[:at] + new + data[at + len(new) :]] * 6, data[:at], data + new])


def instead_of(kind, payload, chance):
    """The frames to send. Silence is no lie here, since it would only be waited out."""
    if payload and chance.random() < 0.8:
        for _ in range(chance.choice([1, 1, 2, 3])):
            payload = payload and (smudged if kind == wire.DATA else bent)(payload, chance)
        return [(kind, payload)]
    error = {"error": {"code": chance.choice(sorted(set(codes()))), "message": chance.choice(TEXTS)}}
    return chance.choice(
        [
            [(kind, payload)] * 2,
            [(chance.choice([wire.MESSAGE, wire.DATA, wire.END]), b"{}"), (kind, payload)],
            [(wire.CLOSE, b"{}")],
            [(wire.CLOSE, json.dumps(error).encode())],
            [(wire.CLOSE, json.dumps(error).encode())],
        ]
    )


class Lying(ByteStream):
    def __init__(self, stream):
        self._stream = stream
        self._read = BufferedByteReceiveStream(stream).receive_exactly
        self._ops, self._heard = {}, Counter()

    async def send(self, item):
        at = 0
        while at < len(item):
            number, kind, length = wire.HEADER.unpack_from(item, at)
            at += wire.HEADER.size + length
            if kind == wire.OPEN:
                self._ops[number] = json.loads(item[at - length : at])["op"]
        await self._stream.send(item)

    async def receive(self, max_bytes=None):
        try:
            number, kind, length = wire.HEADER.unpack(await self._read(wire.HEADER.size))
            frames = [(kind, await self._read(length) if length else b"")]
        except anyio.IncompleteRead:
            raise anyio.EndOfStream from None
        if kind != wire.CREDIT and (lie := self._due(number, kind)):
            frames = instead_of(*frames[0], random.Random(lie["seed"]))
            said = [(kind, payload.replace(b"x" * 100_000, b"x...")[:1500]) for kind, payload in frames]
            TOLD.write_text(f"{lie['op']} said {said}")
        return b"".join(wire.HEADER.pack(number, kind, len(payload)) + payload for kind, payload in frames)

    def _due(self, number, kind):
        """It is told in the frame with its number, or in the last of an answer that has fewer."""
        self._heard[number] += 1
        if LIE.exists() and (lie := json.loads(LIE.read_text()))["op"] == self._ops.get(number):  # noqa: SIM102
            if kind == wire.CLOSE or self._heard[number] >= lie["frame"]:
                LIE.unlink()
                return lie
        return None

    async def send_eof(self):
        await self._stream.send_eof()

    async def aclose(self):
        await self._stream.aclose()


def link_to_a_liar(link, stream, begin=Link.__init__, **options):
    begin(link, Lying(stream), **options)


Link.__init__ = link_to_a_liar
main()
