"""The lines that ripgrep prints, each cut down to a window around its match.

Its JSON would be easier to parse, but only whole: a line may have gigabytes, and a match in each byte.
"""

from __future__ import annotations

import codecs
import os
import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterator
    from io import BufferedReader

FORMAT = ["--with-filename", "--no-heading", "--line-number", "--column", "--no-context-separator"]
WINDOW = 500
"""The most bytes that are kept of one line."""

_LEAD = 200
_PIECE = 2**16
_HEADER = re.compile(rb"(?:\./)?(?P<path>[^\0]*)\0(?P<number>\d+)(?P<kind>[-:])(?:(?<=:)(?P<column>\d+):)?")
_CONTINUATION = bytes(range(0x80, 0xC0))


class Line(NamedTuple):
    path: str
    number: int
    matched: bool
    """Otherwise it is context."""
    text: str
    cut_before: bool
    cut_after: bool


def parse(output: BufferedReader) -> Iterator[Line]:
    while piece := output.readline(_PIECE):
        while not (header := _HEADER.match(piece)):  # the name has a newline in it
            if not (more := output.readline(_PIECE)):
                return
            piece += more
        rest = piece[header.end() :]
        short = rest.endswith(b"\n") and len(rest.rstrip(b"\r\n")) <= WINDOW
        start = 0 if short else max(int(header["column"] or 1) - 1 - _LEAD, 0)
        kept = _slice_of_line(rest, output, start, start + WINDOW + len("\r\n")).rstrip(b"\r\n")
        window = kept[:WINDOW].lstrip(_CONTINUATION) if start else kept[:WINDOW]
        cut_after = len(kept) > WINDOW
        text = codecs.getincrementaldecoder("utf-8")("replace").decode(window, not cut_after)
        matched = header["kind"] == b":"
        yield Line(os.fsdecode(header["path"]), int(header["number"]), matched, text, start > 0, cut_after)


def _slice_of_line(piece: bytes, output: BufferedReader, start: int, stop: int) -> bytes:
    """Read the line that begins with `piece` to its end, and keep `[start:stop]`."""
    kept = piece[start:stop]
    passed = len(piece)
    while not piece.endswith(b"\n") and (piece := output.readline(_PIECE)):
        kept += piece[max(start - passed, 0) : max(stop - passed, 0)]
        passed += len(piece)
    return kept
