"""Reading a tar with `tarfile`, which believes what it reads.

It takes headers of any size into memory, goes round for ever at a negative size, takes a damaged header for
the end, stops short of a compressor's checksum, and finds that a member lacks data only when extracting it.
"""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import tarfile
import zlib
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, cast

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_MAX_HEADERS = 2**20
"""The bytes that describe one member."""
_MAX_ALL_HEADERS = 2**30
_MAX_PADDING = 16 * 2**20


def checked(file: IO[bytes], meet: Callable[[tarfile.TarInfo], None]) -> tarfile.TarFile:
    """The tar, plain or compressed, once `meet` has seen each member and all is sound. Raises TarError."""
    with _as_damage():
        source = _Source(_decompressed(file))
        tar = tarfile.TarFile(fileobj=cast("IO[bytes]", source))
    members, spent = iter(tar), 0
    while True:
        with _as_damage():
            if (member := next(members, None)) is None:
                break
        _check_size(member, tar.offset - member.offset_data)
        if (spent := spent + _MAX_HEADERS - source.room) > _MAX_ALL_HEADERS:
            raise tarfile.ReadError("its headers are too large")
        # Or each member would keep a copy of all global records.
        member.pax_headers, source.room = {}, _MAX_HEADERS
        tar.pax_headers = {key: value for key, value in tar.pax_headers.items() if key == "mtime"}
        meet(member)
    source.room = 2**63
    with _as_damage():
        source.seek(tar.offset)
        if not source.read(_MAX_PADDING).startswith(bytes(tarfile.BLOCKSIZE)):
            raise tarfile.ReadError("it is cut short or damaged")
    return tar


class _Source:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.room = _MAX_HEADERS

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.room:
            raise tarfile.ReadError("a header is malformed or too large")
        self.room -= size
        return self._file.read(size)


def _decompressed(file: IO[bytes]) -> IO[bytes]:
    start = file.read(10)
    file.seek(0)
    if start.startswith(b"\x1f\x8b\x08"):
        return cast("IO[bytes]", gzip.GzipFile(fileobj=file, mode="rb"))
    if re.match(rb"BZh[1-9]1AY&SY", start):
        return bz2.BZ2File(file)
    return lzma.LZMAFile(file) if start.startswith(b"\xfd7zXZ\0") else file


def _check_size(member: tarfile.TarInfo, stored: int) -> None:
    needed = member.size if member.isreg() else 0
    if member.issparse():
        # GNU's own format fills the unused places of its map with zeros.
        regions = [each for each in cast("list[tuple[int, int]]", member.sparse) if each[1]]
        member.sparse, needed, at = cast("bytes", regions), sum(length for _, length in regions), 0
        for start, length in regions:
            if not at <= start < (at := start + length) <= member.size:
                raise tarfile.ReadError("the map of a sparse file is malformed")
    if member.size < 0 or needed > stored:
        raise tarfile.ReadError("a member's size is wrong")


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError, LookupError, RecursionError):
        raise tarfile.ReadError("a header is malformed") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise tarfile.ReadError(str(error) or "it is damaged") from error
