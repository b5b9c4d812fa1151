"""Members as a zip. Given a file that cannot seek, `zipfile` writes from front to back."""

import stat
from collections.abc import Callable, Iterator
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from roost.store.archives import zip_extras
from roost.store.archives.members import Member, as_bytes, as_text, is_utf8
from roost.store.archives.zip_names import RAW_NAMES, UTF8_FLAG
from roost.store.trees import File, Folder, Symlink

_KINDS = {File: stat.S_IFREG, Folder: stat.S_IFDIR, Symlink: stat.S_IFLNK}
_DOS_FOLDER = 0x10
_STRIDE = 2**22


class _Info(ZipInfo):
    def _encodeFilenameFlags(self) -> tuple[bytes, int]:
        """`zipfile` has no public way to write a name that is not UTF-8."""
        name = as_bytes(self.filename)
        return name, self.flag_bits | UTF8_FLAG if is_utf8(name) else self.flag_bits & ~UTF8_FLAG


class _Sink(list[bytes]):
    def write(self, data: bytes) -> int:
        self.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def drained(self) -> Iterator[bytes]:
        yield from self
        self.clear()


def write_zip(members: Iterator[Member], level: int, advance: Callable[[int], None]) -> Iterator[bytes]:
    sink = _Sink()
    # After an error `zipfile` still writes its directory, but that stays in the sink.
    with ZipFile(cast(IO[bytes], sink), "w") as archive:
        archive.comment = RAW_NAMES
        for path, entry, _, pieces in members:
            info = _Info(as_text(path) + "/" * isinstance(entry, Folder))
            info.external_attr = (_KINDS[type(entry)] | entry.mode & 0o7777) << 16
            zip_extras.set_mtime(info, entry.mtime_ns)
            if isinstance(entry, Folder):
                info.CRC, info.external_attr = 0, info.external_attr | _DOS_FOLDER
                archive.mkdir(info)
            elif isinstance(entry, Symlink):
                # Streaming readers cannot find the end of a stored member whose size follows it.
                archive.writestr(info, entry.target, ZIP_DEFLATED)
            else:
                info.compress_type, info.file_size = ZIP_DEFLATED, entry.size
                info._compresslevel = level  # type: ignore[attr-defined]  # public only from Python 3.13
                with archive.open(info, "w") as file:
                    for data in _filled(pieces):
                        advance(file.write(data))
                        yield from sink.drained()
            yield from sink.drained()
    yield from sink.drained()


def _filled(pieces: Iterator[bytes | int]) -> Iterator[bytes]:
    """A zip has no holes."""
    for piece in pieces:
        if isinstance(piece, bytes):
            yield piece
        else:
            yield from (bytes(min(_STRIDE, piece - at)) for at in range(0, piece, _STRIDE))
