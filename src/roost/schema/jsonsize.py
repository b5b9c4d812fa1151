"""Measuring JSON without parsing it.

Parsing costs by the value and not by the byte: megabytes of `[],` would halt the event loop for seconds.
"""

from itertools import accumulate

MAX_VALUES = 100_000
MAX_DEPTH = 64

_STEPS = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
_ALL_BUT_BRACKETS = bytes(byte for byte in range(256) if byte not in _STEPS)


def has_too_many_values(data: bytes) -> bool:
    if _openings(data) <= MAX_VALUES:
        return False
    plain = _without_escapes(data)
    if sum(map(plain.count, b'"\r\n')) > 6 * MAX_VALUES:
        return True
    # By lines, since no string spans two, and an event stream's other lines may hold stray quotes.
    return _openings(b"".join(map(_outside_strings, plain.splitlines()))) > MAX_VALUES


def is_too_deep(data: bytes) -> bool:
    """Of one document, which has not too many values."""
    if sum(map(data.count, b"[{")) <= MAX_DEPTH:
        return False
    # Beyond these bounds, it has too many values or is not JSON.
    outside = _outside_strings(_without_escapes(data), most_quotes=6 * MAX_VALUES)
    brackets = outside.translate(None, _ALL_BUT_BRACKETS)[: 2 * MAX_VALUES]
    return max(accumulate(map(_STEPS.__getitem__, brackets)), default=0) > MAX_DEPTH


def _without_escapes(data: bytes) -> bytes:
    return data.replace(b"\\\\", b"").replace(b'\\"', b"")


def _outside_strings(plain: bytes, most_quotes: int = -1) -> bytes:
    return b"".join(plain.split(b'"', most_quotes)[::2])


def _openings(data: bytes) -> int:
    """One of these comes before each value."""
    return sum(map(data.count, b"{[,"))
