"""A server's messages as bytes, before the SDK parses them on the event loop."""

import re

from roost.extensions.mcp.lines import MAX_MESSAGE, OVERSIZED, Dropped
from roost.schema.jsonsize import MAX_VALUES, has_too_many_values

_HALF = re.compile(rb"\\u[dD][89a-fA-F]")
_LONE_HALF = re.compile(
    rb"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|[c-fC-F]\w\w(?<!\\u[dD][89abAB]\w\w\\u\w{4}))"
)


def fit_to_parse(data: bytes) -> bytes:
    """Raises Dropped."""
    if len(data) > MAX_MESSAGE:
        raise Dropped(OVERSIZED)
    if has_too_many_values(data):
        raise Dropped(f"it sent a message of over {MAX_VALUES:,} JSON values")
    if _HALF.search(data):  # JavaScript that shortens a text leaves half of an emoji, which the SDK refuses
        data = _LONE_HALF.sub(rb"\\ufffd", data.replace(b"\\\\", rb"\u005c"))
    return data
