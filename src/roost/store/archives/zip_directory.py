"""A zip's central directory, which lists its members."""

import stat
import zlib
from typing import NamedTuple

from roost.store.archives import zip_format as zips
from roost.store.archives.refusals import Budget, damaged, named, refused
from roost.store.archives.streams import Spool, Stream

_LONGEST_COMMENT = 0xFFFF
_UNIX_SYSTEMS = {zips.UNIX, 19}


class Listed(NamedTuple):
    name: bytes
    unicode_name: bytes | None
    """The name in UTF-8, if the archive states it."""
    from_unix: bool
    attributes: int
    mtime_ns: int
    method: int
    crc: int
    size: int
    packed_size: int
    offset: int

    @property
    def unix_mode(self) -> int:
        """With the type's bits, where the program wrote them. 0 if there is none."""
        return self.attributes >> 16 if self.from_unix else 0

    @property
    def marked_as_folder(self) -> bool:
        return stat.S_ISDIR(self.unix_mode) or bool(self.attributes & zips.DOS_FOLDER and not self.size)


def read_directory(spool: Spool, budget: Budget) -> tuple[list[Listed], bytes]:
    """The members, and the archive's comment."""
    count, size, start, comment = _end(spool)
    budget.spend_overhead(size)
    stream = Stream(spool.blocks(start, size))
    members: list[Listed] = []
    while stream.peek(1):
        budget.expect_entries(len(members))  # one more may be the root, which does not count
        members.append(_member(stream))
    if (len(members) - count) % 2**16:  # programs without zip64 let the count wrap around
        raise damaged("its directory lacks entries")
    # Members that share their data would have the same bytes decompressed any number of times.
    if sum(zips.LOCAL.size + len(each.name) + each.packed_size for each in members) > start:
        raise damaged("its members overlap")
    return members, comment


def _end(spool: Spool) -> tuple[int, int, int, bytes]:
    tail_start = max(0, spool.size - zips.END.size - _LONGEST_COMMENT)
    tail = spool.peek(tail_start, spool.size - tail_start)
    at = len(tail) - zips.END.size + len(zips.END_MAGIC)
    while (at := tail.rfind(zips.END_MAGIC, 0, max(at, 0))) >= 0:
        _, disk, _, _, count, size, start, comment_size = zips.END.unpack_from(tail, at)
        rest = tail[at + zips.END.size :]
        if len(rest.rstrip(b"\0")) <= comment_size <= len(rest):  # or else the magic is part of a comment
            break
    else:
        raise refused("it is cut short or damaged (the zip has no directory)", "make or send it again")

    end = tail_start + at
    locator = spool.peek(end - zips.LOCATOR.size, zips.LOCATOR.size) if end >= zips.LOCATOR.size else b""
    if locator.startswith(zips.LOCATOR_MAGIC):
        end = zips.LOCATOR.unpack(locator)[2]
        record = spool.peek(end, zips.END64.size)
        if len(record) < zips.END64.size or not record.startswith(zips.END64_MAGIC):
            raise damaged("its zip64 record is missing")
        *_, disk, _, _, count, size, start = zips.END64.unpack(record)
    if disk:
        raise refused("it is one part of a split zip", "join the parts first")
    if start + size != end:
        raise damaged("its directory is not where it should be")
    return count, size, start, rest[:comment_size]


def _member(stream: Stream) -> Listed:
    fields = zips.CENTRAL.unpack(stream.take(zips.CENTRAL.size))
    magic, _, system, _, flags, method, dos_time, crc, packed_size, size = fields[:10]
    name_size, extras_size, comment_size, _, _, attributes, offset = fields[10:]
    if magic != zips.CENTRAL_MAGIC:
        raise damaged("its directory is malformed")
    name = stream.take(name_size)
    extras = zips.unpack_extras(stream.take(extras_size))
    stream.skip(comment_size)
    if flags & zips.ENCRYPTED:
        raise refused(f"{named(name)} is encrypted", "make the zip without a password")

    numbers, wide = [size, packed_size, offset], extras.get(zips.ZIP64, b"")
    for place, narrow in enumerate(numbers):
        if narrow == zips.IN_ZIP64 and len(wide) >= 8:
            numbers[place], wide = int.from_bytes(wide[:8], "little"), wide[8:]

    stated, unicode_name = extras.get(zips.UNICODE_PATH, b""), None
    if flags & zips.UTF8:
        unicode_name = name
    elif stated[:5] == b"\1" + zlib.crc32(name).to_bytes(4, "little"):  # it is stale after a rename
        unicode_name = stated[5:] or name
    mtime_ns = zips.unpack_time(dos_time, extras)
    return Listed(name, unicode_name, system in _UNIX_SYSTEMS, attributes, mtime_ns, method, crc, *numbers)
