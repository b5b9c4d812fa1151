"""Deflating a file for a zip, which has no holes. zlib would need an hour for a terabyte of zeros."""

import zlib
from collections.abc import Callable, Iterator
from functools import cache, reduce
from operator import xor

_STRIDE = 2**22


class Deflater:
    """For one file."""

    def __init__(self, level: int, advance: Callable[[int], None]) -> None:
        self._zlib = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
        self._advance = advance
        self.crc = 0

    def deflate(self, pieces: Iterator[bytes | int]) -> Iterator[bytes]:
        for piece in pieces:
            if isinstance(piece, int):
                strides, piece = divmod(piece, _STRIDE)
                yield from self._zeros(strides)
            data = bytes(piece)
            self.crc = zlib.crc32(data, self.crc)
            yield self._zlib.compress(data)
            self._advance(len(data))
        yield self._zlib.flush()

    def _zeros(self, strides: int) -> Iterator[bytes]:
        if strides:
            # Nothing after a full flush refers to what came before, so other blocks may go between.
            yield self._zlib.flush(zlib.Z_FULL_FLUSH)
        for _ in range(strides):
            packed, base, by_bit = _stride()
            self.crc = reduce(xor, (by_bit[bit] for bit in range(32) if self.crc >> bit & 1), base)
            yield packed
            self._advance(_STRIDE)


@cache
def _stride() -> tuple[bytes, int, list[int]]:
    """A stride of zeros deflated, and what it does to a CRC: that is linear in the bits of the CRC so far."""
    zeros, compressor = bytes(_STRIDE), zlib.compressobj(9, wbits=-zlib.MAX_WBITS)
    packed = compressor.compress(zeros) + compressor.flush(zlib.Z_FULL_FLUSH)
    base = zlib.crc32(zeros)
    return packed, base, [zlib.crc32(zeros, 1 << bit) ^ base for bit in range(32)]
