"""Reading text by its lines, in bounded memory however large the file and however long a line."""

from __future__ import annotations

import codecs
import os
from bisect import bisect_left
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from . import sniffing
from .channels import Closed
from .files import open_file
from .tree import entry, etag

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import BinaryIO

    from .channels import Channel
    from .lean import Json
    from .state import Guest

_BLOCK = 2**18
_ALWAYS_COUNTED = 64 * 2**20
_NUMBER_WIDTH = 12


class Text:
    """An open file, decoded."""

    def __init__(self, channel: Channel, file: BinaryIO, encoding: str, bom: int, newline: str) -> None:
        self._channel = channel
        self._fd = file.fileno()
        self._encoding = encoding
        self._bom = bom
        self._made_lf = "\r" if newline == "\r" else "\r\n"
        self._enders = ["\r", "\n"] if newline == "\r" else ["\n"]
        self.status = os.fstat(self._fd)

    def blocks(self, first: int = 0) -> Iterator[str]:
        """The text from the block numbered `first`, with every line ending in LF."""
        decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        held = ""
        for block in self._bytes(first):
            text = held + decoder.decode(block)
            held = "\r" if text.endswith("\r") else ""  # its LF may open the next block
            yield text.removesuffix(held).replace(self._made_lf, "\n")
        yield (held + decoder.decode(b"", True)).replace(self._made_lf, "\n")

    def lines(self, skipped: int, width: int) -> Iterator[tuple[str, int]]:
        """Of each line after the first `skipped`: its first `width` characters, and its length."""
        endings = self._endings(skipped)
        block = max(bisect_left(endings, skipped) - 1, 0)
        return islice(_split(self.blocks(block), width), skipped - endings[block], None)

    def count(self) -> int:
        endings = self._endings(float("inf"))[-1]
        return endings + sum(1 for _ in self.lines(endings, 0))  # the last line may have no ending

    def _endings(self, enough: float) -> list[int]:
        """How many line endings lie before each block, as far as the block that makes it `enough`."""
        remembered = _memory(etag(self.status), self._encoding)
        endings = remembered[0].copy()
        blocks = self._bytes(len(endings) - 1)
        while endings[-1] < enough and (block := next(blocks, b"")):
            endings.append(endings[-1] + self._endings_in(block))
        remembered[0] = endings
        return endings

    def _endings_in(self, block: bytes) -> int:
        if self._encoding in sniffing.WIDE:  # where the same bytes also occur inside other characters
            return sum(map(block.decode(self._encoding, "replace").count, self._enders))
        return sum(block.count(ender.encode(self._encoding)) for ender in self._enders)

    def _bytes(self, first: int) -> Iterator[bytes]:
        for start in range(self._bom + first * _BLOCK, self.status.st_size, _BLOCK):
            if self._channel.closed:
                raise Closed
            yield os.pread(self._fd, min(_BLOCK, self.status.st_size - start), start)


def sniff(guest: Guest, channel: Channel, *, path: str, missing_ok: bool) -> Json:
    """The file's entry, its first bytes, and what kind of text it is."""
    located = guest.tree.locate(path)
    real = guest.tree.resolve(located)
    if missing_ok and not os.path.exists(real):
        return {"file": None}
    with open_file(real) as file:
        sniffed = sniffing.sniff(file)
        return {
            "file": {
                "entry": entry(located, os.fstat(file.fileno())),
                "magic": os.pread(file.fileno(), 16, 0).hex(),
                "sniffed": sniffed.as_json(),
            }
        }


def read(
    guest: Guest,
    channel: Channel,
    *,
    path: str,
    encoding: str,
    bom: int,
    newline: str,
    offset: int,
    limit: int,
    width: int,
    budget: int,
) -> Json:
    """Up to `limit` lines and about `budget` characters, from line `offset`; a negative one counts back."""
    with open_file(guest.tree.resolve(guest.tree.locate(path))) as file:
        text = Text(channel, file, encoding, bom, newline)
        first = offset if offset > 0 else max(text.count() + offset + 1, 1)
        lines: list[Json] = []
        more = False
        for start, length in text.lines(first - 1, width):
            budget -= len(start) + _NUMBER_WIDTH
            if more := len(lines) == limit or budget < 0:
                break
            lines.append({"text": start, "length": length})
        cheap_to_count = offset < 0 or not more or text.status.st_size <= _ALWAYS_COUNTED
        return {
            "first": first,
            "lines": lines,
            "more": more,
            "total": text.count() if cheap_to_count else None,
        }


@lru_cache(maxsize=8)
def _memory(version: str, encoding: str) -> list[list[int]]:
    """A cell for `Text._endings`, so that paging through a huge file counts its lines only once."""
    return [[0]]


def _split(blocks: Iterable[str], width: int) -> Iterator[tuple[str, int]]:
    start, length = "", 0
    for block in blocks:
        *ended, rest = block.split("\n")
        for piece in ended:
            yield (start + piece)[:width], length + len(piece)
            start, length = "", 0
        start, length = (start + rest)[:width], length + len(rest)
    if length:
        yield start, length
