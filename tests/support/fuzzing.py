"""What the fuzz tests share. They are seeded and quick, unless `scripts/test fuzz` runs them."""

import os
import tracemalloc
from collections import deque
from contextlib import contextmanager

import anyio
import pytest
from anyio.abc import ByteStream
from anyio.lowlevel import checkpoint
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

_TIMES = int(os.environ.get("ROOST_TESTS_FUZZ", 0))

_EXTREMES = [b"\0", b"\0" * 8, b"\xff", b"\xff" * 8, b"\x7f\xff\xff\xff", b"\x80", b"\n", b"9" * 12]


def fuzz(examples, *, shrink=True):
    """Goes above `given`. A long run has so many times the examples, and new ones each time."""
    chosen = settings(
        max_examples=examples * (_TIMES or 1),
        derandomize=not _TIMES,
        database=None,
        deadline=None,
        print_blob=True,
        phases=[Phase.explicit, Phase.generate, *[Phase.shrink] * shrink],
        suppress_health_check=[*HealthCheck],
    )
    return lambda test: pytest.mark.fuzz(chosen(test))


@st.composite
def damaged(draw, samples, words=()):
    """What `samples` gives, with a few pieces replaced, added, repeated or dropped; perhaps by `words`."""
    data = draw(samples)
    news = st.binary(min_size=1, max_size=4) | st.sampled_from([*words, *_EXTREMES])
    chance = draw(st.randoms(use_true_random=True))  # Hypothesis's own integers would crowd the start
    for kind, new in draw(st.lists(st.tuples(st.integers(0, 5), news), min_size=1, max_size=3)):
        at = chance.randrange(len(data) + 1)
        if not data[at : at + 8].strip(b"\0"):  # there is little to find in padding
            at = chance.choice([place for place, byte in enumerate(data) if byte] or [0])
        end = at + chance.randrange(1, 40)
        data = (
            data[:at]
            + [
                new + data[at + len(new) :],
                new + data[at + len(new) :],
                new + data[at:],
                data[at:end] + data[at:],
                data[end:],
                b"",
            ][kind]
        )
    return data


cuts = st.lists(st.integers(1, 12) | st.integers(1, 2000), min_size=1, max_size=6)
"""For `in_pieces`."""


def in_pieces(data, sizes):
    pieces, at = [], 0
    while at < len(data):
        pieces.append(data[at : (at := at + sizes[len(pieces) % len(sizes)])])
    return pieces


@contextmanager
def memory_within(size):
    """The block may have no more than `size` new bytes at any moment."""
    tracemalloc.start()
    try:
        yield
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak <= size, f"it took {peak:,} bytes"


class Recital(ByteStream):
    """A peer that says its pieces whatever it hears, and then hangs up, unless it `stays`."""

    def __init__(self, pieces, *, stays=False):
        self._pieces = deque(pieces)
        self._stays = stays
        self.heard = b""
        self.finished = False
        self.held_until = lambda: True

    async def receive(self, max_bytes=2**16):
        await checkpoint()
        while not self.held_until():
            await checkpoint()
        if not self._pieces:
            self.finished = True
            if self._stays:
                await anyio.sleep_forever()
            raise anyio.EndOfStream
        if len(piece := self._pieces.popleft()) > max_bytes:
            self._pieces.appendleft(piece[max_bytes:])
        return piece[:max_bytes]

    async def send(self, item):
        self.heard += item

    async def send_eof(self):
        pass

    async def aclose(self):
        pass
