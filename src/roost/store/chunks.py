"""Cutting a file into chunks and holes.

The cuts depend on the bytes alone, not on how they arrive nor on which holes the file system reports. So
equal files have equal content, and an insertion changes only the chunks around it.
"""

from collections.abc import Iterable, Iterator

from pyfastcdc import FastCDC

BLOCK = 2**16
"""A block of this size and alignment that is all zeros is a hole."""

_SMALLEST, _USUAL, _LARGEST = 2**17, 2**19, 2**21
_ZEROS = bytes(BLOCK)


def cut(pieces: Iterable[bytes | int]) -> Iterator[bytes | int]:
    """Chunks and the lengths of holes, from bytes and the lengths of runs of zeros."""
    held: list[bytes] = []
    size = hole = 0
    for block in _blocks(pieces):
        if isinstance(block, int):
            yield from _chunks(b"".join(held))
            held, size, hole = [], 0, hole + block
            continue
        if hole:
            yield hole
            hole = 0
        held.append(block)
        if (size := size + len(block)) >= 2 * _LARGEST:
            *whole, rest = _chunks(b"".join(held))  # the last may end where the data does
            yield from whole
            held, size = [rest], len(rest)
    yield from [hole] if hole else _chunks(b"".join(held))


def expanded(pieces: Iterable[bytes | int]) -> Iterator[bytes]:
    """With zeros for the holes, a little at a time."""
    for piece in pieces:
        if isinstance(piece, int):
            yield from (bytes(min(piece - start, _LARGEST)) for start in range(0, piece, _LARGEST))
        else:
            yield piece


def _chunks(data: bytes) -> list[bytes]:
    if len(data) <= _SMALLEST:
        return [data] if data else []
    return [bytes(each.data) for each in FastCDC(_USUAL, min_size=_SMALLEST, max_size=_LARGEST).cut_buf(data)]


def _blocks(pieces: Iterable[bytes | int]) -> Iterator[bytes | int]:
    """Whole blocks that hold something, lengths of those that do not, and at last the rest."""
    rest = b""
    for piece in pieces:
        if isinstance(piece, int):
            filling = min(piece, -len(rest) % BLOCK)
            yield from _whole(rest := rest + bytes(filling))
            if len(rest) % BLOCK == 0:
                blocks, zeros = divmod(piece - filling, BLOCK)
                yield from [blocks * BLOCK] if blocks else []
                rest = bytes(zeros)
        elif len(rest := rest + piece) >= BLOCK:
            yield from _whole(rest)
            rest = rest[len(rest) - len(rest) % BLOCK :]
    if rest:
        yield rest


def _whole(data: bytes) -> Iterator[bytes | int]:
    for start in range(0, len(data) - BLOCK + 1, BLOCK):
        block = data[start : start + BLOCK]
        yield BLOCK if block == _ZEROS else block
