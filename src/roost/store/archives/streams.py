"""Reading and decompressing a little at a time, since a few bytes may stand for gigabytes."""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import zstandard

from roost.store.archives.refusals import cut_short, damaged, refused

STEP = 2**18
MAX_WINDOW = 2**28
"""The history that a decompressor may keep in memory."""

GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SKIPPABLE_MAGIC = b"\x2a\x4d\x18"
_REPEATED_BYTE = 1


class Spool:
    """The upload. It reports no more progress than it has bytes, though some are read twice."""

    def __init__(self, file: IO[bytes], advance: Callable[[int], None]) -> None:
        self._file = file
        self._advance = advance
        self.size = self._unreported = file.seek(0, 2)

    def peek(self, start: int, size: int) -> bytes:
        """Fewer bytes at the end."""
        self._file.seek(min(start, self.size))
        return self._file.read(size)

    def blocks(self, start: int, size: int) -> Iterator[bytes]:
        for place in range(start, start + size, STEP):
            if not (block := self.peek(place, min(STEP, start + size - place))):
                raise cut_short()
            self.report(len(block))
            yield block

    def report(self, size: int = 0) -> None:
        """Even of nothing, this gives the caller a chance to cancel."""
        size = min(size, self._unreported)
        self._unreported -= size
        self._advance(size)

    def lively(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """For decompressed blocks, of which very many may come between two reads."""
        for block in blocks:
            self.report()
            yield block


class Stream:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._block = b""
        self._at = 0

    def some(self, most: int = STEP) -> bytes:
        """Empty only at the end."""
        if self._at == len(self._block):
            self._block, self._at = next(self._blocks, b""), 0
        data = self._block[self._at : self._at + most]
        self._at += len(data)
        return data

    def give_back(self, size: int) -> None:
        """Of what `some` has just returned."""
        self._at -= size

    def peek(self, size: int) -> bytes:
        """Fewer bytes at the end."""
        while len(self._block) - self._at < size and (more := next(self._blocks, b"")):
            self._block, self._at = self._block[self._at :] + more, 0
        return self._block[self._at : self._at + size]

    def pieces(self, size: int) -> Iterator[bytes]:
        while size:
            if not (piece := self.some(size)):
                raise cut_short()
            size -= len(piece)
            yield piece

    def take(self, size: int) -> bytes:
        return b"".join(self.pieces(size))

    def skip(self, size: int) -> None:
        for _ in self.pieces(size):
            pass


def inflate(source: Stream, wbits: int) -> Iterator[bytes]:
    """One deflated stream. `source` is left at its end."""
    decompressor = zlib.decompressobj(wbits)
    while not decompressor.eof:
        data = source.some(2**16)
        try:
            block = decompressor.decompress(data, STEP)
        except zlib.error as error:
            raise damaged(str(error).rpartition(": ")[2]) from error
        if not (data or block or decompressor.eof):
            raise cut_short()
        source.give_back(len(decompressor.unused_data or decompressor.unconsumed_tail))
        yield block


def expand(source: Stream, decompressor: bz2.BZ2Decompressor | lzma.LZMADecompressor) -> Iterator[bytes]:
    """Until either of them ends: a zip's LZMA need not mark its end."""
    while not decompressor.eof:
        data = b""
        if decompressor.needs_input and not (data := source.some()):
            return
        try:
            block = decompressor.decompress(data, STEP)
        except (OSError, lzma.LZMAError) as error:
            raise damaged(str(error).lower()) from error
        yield block


def gunzip(source: Stream) -> Iterator[bytes]:
    while source.peek(2) == GZIP_MAGIC:
        yield from inflate(source, 16 + zlib.MAX_WBITS)
    _only_padding(source)


def is_zstd(start: bytes) -> bool:
    return start[:4] == _ZSTD_MAGIC or (start[1:4] == _SKIPPABLE_MAGIC and start[0] >> 4 == 5)


def unzstd(source: Stream) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW)
    while is_zstd(magic := source.peek(4)):
        if magic != _ZSTD_MAGIC:
            source.skip(int.from_bytes(source.take(8)[4:], "little"))
            continue
        frame = decompressor.decompressobj()
        try:
            yield from map(frame.decompress, _frame_parts(source))
        except zstandard.ZstdError as error:
            raise damaged(str(error).rpartition(": ")[2].lower()) from error
        if not frame.eof:
            raise cut_short()
    _only_padding(source)


def _frame_parts(source: Stream) -> Iterator[bytes]:
    """A block at a time, which gives at most 128 KiB.

    The library's readers either put no bound on their output, or take a cut frame for a whole one.
    """
    header = source.take(zstandard.frame_header_size(source.peek(18)))
    parameters = zstandard.get_frame_parameters(header)
    if parameters.window_size > MAX_WINDOW:
        raise refused(
            f"its zstd window is over {MAX_WINDOW >> 20} MiB",
            f"compress it with --long={MAX_WINDOW.bit_length() - 1} or less",
        )
    yield header
    last = False
    while not last:
        fields = int.from_bytes(header := source.take(3), "little")
        last, kind, size = bool(fields & 1), fields >> 1 & 3, fields >> 3
        yield header + source.take(1 if kind == _REPEATED_BYTE else size)
    if parameters.has_checksum:
        yield source.take(4)


def _only_padding(source: Stream) -> None:
    """bsdtar fills its last record with zeros when it writes to a pipe."""
    while block := source.some():
        if block.strip(b"\0"):
            raise damaged("other data follows the compressed stream")
