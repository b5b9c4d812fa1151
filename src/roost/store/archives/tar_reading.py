"""The members of a tar.

`tarfile` reads headers of any size into memory, and takes a damaged or missing header for the end. Both are
caught in the file that it is given.
"""

import io
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from functools import partial
from tarfile import BLOCKSIZE, TarFile, TarInfo
from typing import IO, cast

from roost.schema.snapshots import ArchiveFormat
from roost.store.archives.layout import Layout
from roost.store.archives.members import as_bytes
from roost.store.archives.refusals import Budget, as_damage, cut_short, damaged, named, not_taken, refused
from roost.store.archives.upload import STEP, Upload, decompressed, starts_tar

_MAX_HEADER_BYTES = 4 * 2**20
_MAX_HEADERS = 16
"""Of one member. `tarfile` recurses through them, and copies all global records for each."""
_LABEL = b"V"
_FAR = Decimal(2**63)


class _Source:
    """The plain tar, as a file that is read once from front to back."""

    def __init__(self, upload: Upload, format: ArchiveFormat) -> None:
        self._upload = upload
        whole = iter(partial(upload.read, STEP), b"")
        self._blocks = whole if format == "tar" else decompressed(upload, format)
        self._block, self._at = io.BytesIO(), 0
        self.last = b""
        self.headers = self.header_bytes = 0
        start = b""
        while len(start) < BLOCKSIZE and (more := self.some(BLOCKSIZE - len(start))):
            start += more
        if format != "tar" and not starts_tar(start):
            raise not_taken(f"{'gzip' if format == 'tar.gz' else 'zstd'} data that holds no tar")
        self._block, self._at = io.BytesIO(start + self._block.read()), 0

    def some(self, most: int) -> bytes:
        """Empty only at the end."""
        self._upload.report()
        while not (data := self._block.read(most)) and (block := next(self._blocks, None)) is not None:
            self._block = io.BytesIO(block)
            self._upload.report()
        self._at += len(data)
        return data

    def pieces(self, size: int) -> Iterator[bytes]:
        if size < 0:
            raise damaged("a header holds a malformed number")
        while size:
            if not (piece := self.some(min(size, STEP))):
                raise cut_short()
            size -= len(piece)
            yield piece

    def read(self, size: int) -> bytes:
        """For `tarfile`, which is left to read only headers and maps of holes."""
        self.header_bytes += size
        if self.header_bytes > _MAX_HEADER_BYTES:
            raise refused(f"it has an extended header of over {_MAX_HEADER_BYTES >> 20} MiB")
        if self.headers > _MAX_HEADERS:
            raise refused(f"a member has over {_MAX_HEADERS} headers")
        self.last = b"".join(self.pieces(size))
        return self.last

    def tell(self) -> int:
        return self._at


def read_tar(upload: Upload, format: ArchiveFormat, layout: Layout, budget: Budget) -> None:
    source = _Source(upload, format)

    class Counted(TarInfo):
        def __init__(self) -> None:
            super().__init__()
            source.headers += 1

    with as_damage():
        tar = TarFile(fileobj=cast(IO[bytes], source), tarinfo=Counted, encoding="utf-8")
    infos = iter(tar)
    while True:
        with as_damage():
            if (info := next(infos, None)) is None:
                break
        budget.spend_overhead(source.header_bytes - BLOCKSIZE * (info.type != _LABEL))
        _add(info, source, layout)
        b"".join(source.pieces(-source.tell() % BLOCKSIZE))
        # `tarfile` misplaces the end of a sparse member whose size is in a record, as one of 8 GiB has it.
        if tar.offset != source.tell() and not (info.issparse() and "size" in info.pax_headers):
            raise damaged("a size or the map of a sparse file is malformed")
        tar.offset, source.headers, source.header_bytes = source.tell(), 0, 0
        # Or else it would keep every member, each with a copy of all global records.
        tar.members.clear()  # type: ignore[attr-defined]
        tar.pax_headers = {key: value for key, value in tar.pax_headers.items() if key == "mtime"}

    if source.last != bytes(BLOCKSIZE):
        raise damaged("a header is malformed or does not match its checksum")
    # A header that was wiped looks like the end, and a compressor's checksum comes only after it.
    while rest := source.some(STEP):
        budget.spend_overhead(len(rest))
        if rest != bytes(len(rest)):
            raise damaged("data follows the end of the tar")


def _add(info: TarInfo, source: _Source, layout: Layout) -> None:
    records = info.pax_headers
    # `tarfile` lets a stand-in name win if its record comes later, and strips a folder named `/` to nothing.
    name = as_bytes(records.get("GNU.sparse.name") or info.name or "/" * info.isdir())
    if not records.get("size", "0").isdigit():  # `tarfile` would take it for 0
        raise damaged("an extended header holds a malformed number")
    if info.isdir() or (info.isreg() and name.endswith(b"/") and not info.size):
        layout.add_folder(name, info.mode, _mtime_ns(info))
    elif info.isreg():
        if "GNU.sparse.major" in records and not info.issparse():
            raise refused("a sparse file is in an unknown format", "make it without --sparse")
        with as_damage():
            size = int(records.get("GNU.sparse.realsize", records.get("GNU.sparse.size", info.size)))
        pieces = _with_holes(info, size, source) if info.issparse() else source.pieces(size)
        layout.add_file(name, info.mode, _mtime_ns(info), size, pieces)
    elif info.issym():
        layout.add_symlink(name, _mtime_ns(info), as_bytes(info.linkname))
    elif info.islnk():
        layout.add_hard_link(name, as_bytes(info.linkname))
    elif info.isdev():
        layout.skip_special(name)
    elif info.type != _LABEL:
        raise refused(
            f"{named(name)} is a member of the unknown type {named(info.type)}",
            "make a tar that is neither incremental nor in volumes",
        )


def _with_holes(info: TarInfo, size: int, source: _Source) -> Iterator[bytes | int]:
    at = 0
    regions = cast(list[tuple[int, int]], info.sparse)
    # GNU's own format fills the unused places of its map with zeros.
    for start, length in (*(region for region in regions if region[1]), (size, 0)):
        if not at <= start <= size - length:
            raise damaged("the map of a sparse file is malformed")
        yield start - at
        yield from source.pieces(length)
        at = start + length


def _mtime_ns(info: TarInfo) -> int:
    """From the record itself, since `info.mtime` is a float and too coarse."""
    try:
        return int(max(-_FAR, min(Decimal(info.pax_headers.get("mtime") or info.mtime), _FAR)).scaleb(9))
    except InvalidOperation:
        raise damaged("an extended header holds a malformed time") from None
