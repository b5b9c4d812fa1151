"""Members as a zip, written from front to back: a file's checksum and packed size follow its data."""

import stat
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from roost.store.archives import zip_format as zips
from roost.store.archives.deflating import Deflater
from roost.store.archives.members import Member, is_utf8
from roost.store.archives.zip_format import IN_ZIP64
from roost.store.trees import File, Folder, Symlink

_VERSION, _VERSION_64 = 20, 45
_MAX_COUNT = 0xFFFF
_SURELY_NARROW = IN_ZIP64 - 2**24
"""A file up to this size packs into less than 4 GiB, though deflate may add a little."""


@dataclass
class _Record:
    name: bytes
    mode: int
    mtime_ns: int
    offset: int
    size: int
    packed_size: int = 0
    crc: int = 0
    deflated: bool = False

    @property
    def wide(self) -> bool:
        return self.size > _SURELY_NARROW

    def local(self) -> bytes:
        if self.wide:
            fields, extras = self._shared(IN_ZIP64, IN_ZIP64, [0, 0])
        else:
            fields, extras = self._shared(self.packed_size, 0 if self.deflated else self.size, [])
        return zips.LOCAL.pack(zips.LOCAL_MAGIC, *fields) + self.name + extras

    def descriptor(self) -> bytes:
        form = "<4sLQQ" if self.wide else "<4sLLL"
        return struct.pack(form, zips.DESCRIPTOR_MAGIC, self.crc, self.packed_size, self.size)

    def central(self) -> bytes:
        if self.wide or self.offset >= IN_ZIP64:
            offset = IN_ZIP64
            fields, extras = self._shared(IN_ZIP64, IN_ZIP64, [self.size, self.packed_size, self.offset])
        else:
            offset = self.offset
            fields, extras = self._shared(self.packed_size, self.size, [])
        attributes = self.mode << 16 | zips.DOS_FOLDER * stat.S_ISDIR(self.mode)
        start = zips.CENTRAL_MAGIC, _VERSION_64, zips.UNIX
        return zips.CENTRAL.pack(*start, *fields, 0, 0, 0, attributes, offset) + self.name + extras

    def _shared(self, packed_size: int, size: int, wide: list[int]) -> tuple[tuple[int, ...], bytes]:
        """The fields that both headers have, and the extra ones."""
        dos_time, extras = zips.pack_time(self.mtime_ns)
        if wide:
            extras = zips.pack_extra(zips.ZIP64, struct.pack(f"<{len(wide)}Q", *wide)) + extras
        flags = zips.UTF8 * is_utf8(self.name) | zips.HAS_DESCRIPTOR * self.deflated
        how = _VERSION_64 if wide else _VERSION, flags, zips.DEFLATED if self.deflated else zips.STORED
        return (*how, dos_time, self.crc, packed_size, size, len(self.name), len(extras)), extras


def write_zip(members: Iterator[Member], level: int, advance: Callable[[int], None]) -> Iterator[bytes]:
    directory, offset = [], 0
    for path, entry, _, pieces in members:
        mode = entry.mode & 0o7777
        if isinstance(entry, File) and entry.size:
            record = _Record(path, stat.S_IFREG | mode, entry.mtime_ns, offset, entry.size, deflated=True)
            parts = _deflated(record, pieces, Deflater(level, advance))
        else:
            name = path + b"/" * isinstance(entry, Folder)
            kind = {File: stat.S_IFREG, Folder: stat.S_IFDIR, Symlink: stat.S_IFLNK}[type(entry)]
            data = entry.target if isinstance(entry, Symlink) else b"".join(map(bytes, pieces))
            record = _Record(
                name, kind | mode, entry.mtime_ns, offset, len(data), len(data), zlib.crc32(data)
            )
            parts = iter([record.local() + data])
        for part in parts:
            offset += len(part)
            yield part
        directory.append(record.central())
    yield from directory
    yield _end(len(directory), sum(map(len, directory)), offset)


def _deflated(record: _Record, pieces: Iterator[bytes | int], deflater: Deflater) -> Iterator[bytes]:
    yield record.local()
    for part in deflater.deflate(pieces):
        record.packed_size += len(part)
        yield part
    record.crc = deflater.crc
    yield record.descriptor()


def _end(count: int, size: int, start: int) -> bytes:
    narrow = *[min(count, _MAX_COUNT)] * 2, min(size, IN_ZIP64), min(start, IN_ZIP64)
    end = zips.END.pack(zips.END_MAGIC, 0, 0, *narrow, len(zips.RAW_NAMES)) + zips.RAW_NAMES
    if count < _MAX_COUNT and max(size, start) < IN_ZIP64:
        return end
    versions = zips.UNIX << 8 | _VERSION_64, _VERSION_64
    wide = zips.END64.pack(zips.END64_MAGIC, zips.END64.size - 12, *versions, 0, 0, count, count, size, start)
    return wide + zips.LOCATOR.pack(zips.LOCATOR_MAGIC, 0, start + size, 1) + end
