"""A zip's records, and the extra fields that hold what they have no room for."""

import calendar
import struct
import time
from collections.abc import Mapping

LOCAL_MAGIC, CENTRAL_MAGIC, DESCRIPTOR_MAGIC = b"PK\3\4", b"PK\1\2", b"PK\7\x08"
END_MAGIC, END64_MAGIC, LOCATOR_MAGIC = b"PK\5\6", b"PK\6\6", b"PK\6\7"

LOCAL = struct.Struct("<4sHHHLLLLHH")
"""Magic, version needed, flags, method, time, CRC, packed size, size, lengths of name and extras."""
CENTRAL = struct.Struct("<4sBBHHHLLLLHHHHHLL")
"""Magic, version, system, LOCAL's fields, length of comment, disk, two sets of attributes, offset."""
END = struct.Struct("<4sHHHHLLH")
"""Magic, disk, the directory's disk, entries here, entries, the directory's size and offset, comment."""
END64 = struct.Struct("<4sQHHLLQQQQ")
"""Magic, length of the rest, two versions, then as END."""
LOCATOR = struct.Struct("<4sLQL")
"""Magic, the disk and the offset of END64, disks."""

STORED, DEFLATED = 0, 8
ENCRYPTED, HAS_DESCRIPTOR, UTF8 = 0x1, 0x8, 0x800
UNIX = 3
DOS_FOLDER = 0x10
IN_ZIP64 = 0xFFFF_FFFF
"""In place of a number that the field ZIP64 has."""

ZIP64, UNICODE_PATH = 0x0001, 0x7075
_NTFS_TIMES, _UNIX_TIMES = 0x000A, 0x5455
_NTFS_START = b"\0\0\0\0\1\0\x18\0"
_NTFS_TICKS_TO_1970 = 116_444_736 * 10**9
_DOS_FIRST, _DOS_LAST = calendar.timegm((1980, 1, 1, 0, 0, 0)), calendar.timegm((2107, 12, 31, 23, 59, 58))

RAW_NAMES = b"Made by Roost. Names are bytes, as on Linux."
"""The comment of a zip whose names are to be taken as they are."""


def pack_extra(tag: int, data: bytes) -> bytes:
    return struct.pack("<HH", tag, len(data)) + data


def unpack_extras(data: bytes) -> dict[int, bytes]:
    found, at = {}, 0
    while at + 4 <= len(data):
        tag, size = struct.unpack_from("<HH", data, at)
        found[tag] = data[at + 4 : at + 4 + size]
        at += 4 + size
    return found


def pack_time(mtime_ns: int) -> tuple[int, bytes]:
    """The nearest DOS time, and extra fields: one that most programs read, and one that fits any year."""
    seconds = mtime_ns // 10**9
    year, month, day, hour, minute, second = time.gmtime(max(_DOS_FIRST, min(seconds, _DOS_LAST)))[:6]
    dos = (year - 1980) << 25 | month << 21 | day << 16 | hour << 11 | minute << 5 | second // 2
    extras = pack_extra(_UNIX_TIMES, struct.pack("<Bl", 1, seconds)) if 0 <= seconds < 2**31 else b""
    ticks = struct.pack("<Q", mtime_ns // 100 + _NTFS_TICKS_TO_1970)
    return dos, extras + pack_extra(_NTFS_TIMES, _NTFS_START + ticks * 3)


def unpack_time(dos: int, extras: Mapping[int, bytes]) -> int:
    """A DOS time has no zone, and is taken as UTC."""
    ntfs, unix = extras.get(_NTFS_TIMES, b""), extras.get(_UNIX_TIMES, b"")
    if ntfs.startswith(_NTFS_START) and (ticks := int.from_bytes(ntfs[8:16], "little")):
        return (ticks - _NTFS_TICKS_TO_1970) * 100
    year, month, day = 1980 + (dos >> 25), dos >> 21 & 15, dos >> 16 & 31
    if len(unix) >= 5 and unix[0] & 1:
        return int.from_bytes(unix[1:5], "little", signed=year < 2038) * 10**9
    date = year, max(1, min(month, 12)), max(1, day)
    return calendar.timegm((*date, dos >> 11 & 31, dos >> 5 & 63, 2 * (dos & 31))) * 10**9
