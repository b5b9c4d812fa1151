"""The uploaded bytes: their format, and reading them in sips, since a few may stand for gigabytes."""

import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import zstandard

from roost.schema.snapshots import ArchiveFormat
from roost.store.archives.refusals import cut_short, damaged, not_taken, refused

STEP = 2**18

_WINDOW_LOG = 28
_ZSTD_SKIPPABLE = [bytes([first]) + b"\x2a\x4d\x18" for first in range(0x50, 0x60)]
_TAKEN: dict[ArchiveFormat, tuple[bytes, ...]] = {
    "tar.gz": (b"\x1f\x8b",),
    "tar.zst": (zstandard.FRAME_HEADER, *_ZSTD_SKIPPABLE),
    "zip": (b"PK\3\4", b"PK\5\6", b"PK\7\x08", b"PK00"),
}
_OTHERS = {
    b"BZh": "bzip2 data",
    b"\xfd7zXZ\0": "xz data",
    b"7z\xbc\xaf\x27\x1c": "a 7z archive",
    b"Rar!\x1a\x07": "a rar archive",
    b"\x04\x22\x4d\x18": "lz4 data",
    b"LZIP": "lzip data",
    b"\x1f\x9d": "data from `compress`",
    b"--": "perhaps a multipart form, and not the archive's own bytes",
}


class Upload:
    def __init__(self, file: IO[bytes], advance: Callable[[int], None]) -> None:
        self._file, self._advance = file, advance
        self.seek, self.tell = file.seek, file.tell
        self.size = file.seek(0, 2)
        self._read = self._reported = file.seek(0)

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self._read += len(data)
        return data

    def report(self, *, finished: bool = False) -> None:
        """Even with no progress, this gives the caller a chance to cancel. Some bytes are read twice."""
        before, self._reported = self._reported, self.size if finished else min(self._read, self.size)
        self._advance(self._reported - before)


def detect(upload: Upload) -> ArchiveFormat:
    start = upload.read(tarfile.BLOCKSIZE)
    upload.seek(0)
    if starts_tar(start):  # first, since a tar starts with a name, which may look like any magic
        return "tar"
    for format, magics in _TAKEN.items():
        if start.startswith(magics):
            return format
    if b"ustar\0" in start or tarfile.GNU_MAGIC in start:
        return "tar"  # a cut or damaged one, as reading it will say
    known = (what for magic, what in _OTHERS.items() if start.startswith(magic))
    raise not_taken(next(known, "not an archive of a known format") if start else "empty")


def starts_tar(block: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return block == bytes(tarfile.BLOCKSIZE)
    return True


def decompressed(upload: Upload, format: ArchiveFormat) -> Iterator[bytes]:
    """zstandard's own readers take a cut frame for a whole one, and its decompressor has no bound on output.

    So the input is bounded: a sip of either format expands to about 16 MiB at most.
    """
    zstd = zstandard.ZstdDecompressor(max_window_size=2**_WINDOW_LOG)
    sip, frame, data = 2**14 if format == "tar.gz" else 2**9, None, b""
    while data := data or upload.read(sip):
        if frame is None and (data := data.lstrip(b"\0")):  # bsdtar pads with zeros when it writes to a pipe
            frame = zlib.decompressobj(16 + zlib.MAX_WBITS) if format == "tar.gz" else zstd.decompressobj()
        try:
            yield frame.decompress(data) if frame else b""
        except (zlib.error, zstandard.ZstdError) as error:
            if "too much memory" in str(error):  # zstandard's errors have no codes
                advice = f"compress it with --long={_WINDOW_LOG} or less"
                raise refused(f"its zstd window is over {2**_WINDOW_LOG >> 20} MiB", advice) from error
            raise damaged(str(error).rpartition(": ")[2].lower()) from error
        frame, data = (None, frame.unused_data) if frame and frame.eof else (frame, b"")
    if frame:
        raise cut_short()
