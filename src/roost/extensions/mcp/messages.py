"""A server's messages as bytes, before the SDK parses them on the event loop."""

import re

from roost.extensions.mcp.lines import MAX_MESSAGE, OVERSIZED, Dropped

MAX_VALUES = 100_000
"""Parsing costs by the value and not by the byte: megabytes of `[],` would halt the worker for seconds."""

_HALF = re.compile(rb"\\u[dD][89a-fA-F]")
_LONE_HALF = re.compile(
    rb"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|[c-fC-F]\w\w(?<!\\u[dD][89abAB]\w\w\\u\w{4}))"
)


def fit_to_parse(data: bytes) -> bytes:
    """Raises Dropped."""
    if len(data) > MAX_MESSAGE:
        raise Dropped(OVERSIZED)
    if _has_too_many_values(data):
        raise Dropped(f"it sent a message of over {MAX_VALUES:,} JSON values")
    if _HALF.search(data):  # JavaScript that shortens a text leaves half of an emoji, which the SDK refuses
        data = _LONE_HALF.sub(rb"\\ufffd", data.replace(b"\\\\", rb"\u005c"))
    return data


def _has_too_many_values(data: bytes) -> bool:
    if _openings(data) <= MAX_VALUES:
        return False
    plain = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    if sum(map(plain.count, b'"\r\n')) > 6 * MAX_VALUES:
        return True
    # By lines, since no string spans two, and an event stream's other lines may hold stray quotes.
    outside_strings = b"".join(b"".join(line.split(b'"')[::2]) for line in plain.splitlines())
    return _openings(outside_strings) > MAX_VALUES


def _openings(data: bytes) -> int:
    """One of these comes before each value."""
    return sum(map(data.count, b"{[,"))
