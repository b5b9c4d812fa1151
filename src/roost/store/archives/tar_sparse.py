"""Sparse members, in the four forms that GNU tar has written over the years.

A map is a flat list of numbers: where a region of data starts, its length, where the next starts, and so on.
"""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from roost.store.archives.refusals import Budget, damaged, refused
from roost.store.archives.streams import Stream
from roost.store.archives.tar_format import BLOCK, decimal, number

_MAX_REGIONS = 2**20
_FIELD = 12


class Sparse:
    def __init__(self, size: int, numbers: Iterable[int]) -> None:
        self.size = size
        """With the holes."""
        self._map = array("Q")
        for each in numbers:
            if each > min(size, 2**63):
                raise _bad_map()
            if len(self._map) == 2 * _MAX_REGIONS:
                raise refused(f"a sparse file has over {_MAX_REGIONS:,} holes", "make it without --sparse")
            self._map.append(each)

    def pieces(self, stream: Stream, stored: int) -> Iterator[bytes | int]:
        if len(self._map) % 2 or sum(self._map[1::2]) != stored:
            raise _bad_map()
        at = 0
        for start, length in zip(self._map[::2], self._map[1::2], strict=True):
            if not at <= start <= self.size - length:
                raise _bad_map()
            yield start - at
            yield from stream.pieces(length)
            at = start + length
        yield self.size - at


def from_header(block: bytes, stream: Stream, budget: Budget) -> Sparse:
    """GNU's own format has the map in the header, and in as many more blocks as it needs."""

    def numbers() -> Iterator[int]:
        table, more = block[386:482], block[482]
        while True:
            fields = (table[at : at + _FIELD] for at in range(0, len(table), _FIELD))
            yield from (number(field) for field in fields if field[0])
            if not more:
                return
            budget.spend_overhead(BLOCK)
            extension = stream.take(BLOCK)
            table, more = extension[:504], extension[504]

    return Sparse(number(block[483:495]), numbers())


def from_records(records: Mapping[bytes, bytes], listed: Sequence[bytes]) -> Sparse:
    """PAX 0.1 has the map in one record. PAX 0.0 has a record for each number, which are `listed`."""
    joined = records.get(b"GNU.sparse.map")
    return Sparse(
        decimal(records[b"GNU.sparse.size"]), map(decimal, joined.split(b",") if joined else listed)
    )


def from_data(records: Mapping[bytes, bytes], stream: Stream, budget: Budget) -> tuple[Sparse, int]:
    """PAX 1.0 has the map at the start of the data. This also gives the bytes that it takes there."""
    if (records[b"GNU.sparse.major"], records.get(b"GNU.sparse.minor")) != (b"1", b"0"):
        raise refused("a sparse file is in an unknown format", "make it without --sparse")
    taken = 0

    def lines() -> Iterator[int]:
        nonlocal taken
        rest = b""
        while len(rest) < BLOCK:
            budget.spend_overhead(BLOCK)
            taken += BLOCK
            *whole, rest = (rest + stream.take(BLOCK)).split(b"\n")
            yield from map(decimal, whole)
        raise _bad_map()

    numbers = lines()
    count = min(next(numbers), _MAX_REGIONS + 1)
    sparse = Sparse(decimal(records.get(b"GNU.sparse.realsize", b"")), islice(numbers, 2 * count))
    return sparse, taken


def pack_map(regions: Sequence[range]) -> bytes:
    """In the form of PAX 1.0."""
    text = b"%d\n" % len(regions) + b"".join(b"%d\n%d\n" % (each.start, len(each)) for each in regions)
    return text + bytes(-len(text) % BLOCK)


def _bad_map() -> Exception:
    return damaged("the map of a sparse file is malformed")
