"""The two extra fields of a zip that matter here. `zipfile` leaves `ZipInfo.extra` to its caller.

Without them a time has no zone and no odd seconds, and before Python 3.12 a stated name would be guessed.
"""

import calendar
import struct
import time
import zlib
from zipfile import ZipInfo

_UNIX_TIME, _UNICODE_NAME = 0x5455, 0x7075
_DOS_FIRST, _DOS_LAST = calendar.timegm((1980, 1, 1, 0, 0, 0)), calendar.timegm((2107, 12, 31, 23, 59, 58))


def set_mtime(info: ZipInfo, mtime_ns: int) -> None:
    seconds = mtime_ns // 10**9
    info.date_time = time.gmtime(max(_DOS_FIRST, min(seconds, _DOS_LAST)))[:6]
    if -(2**31) <= seconds < 2**32:
        info.extra = struct.pack("<HHBL", _UNIX_TIME, 5, 1, seconds % 2**32)


def mtime_ns(info: ZipInfo) -> int:
    """A DOS time is taken as UTC."""
    (year, month, day, *clock), unix = info.date_time, _field(info, _UNIX_TIME)
    if len(unix) >= 5 and unix[0] & 1:
        return int.from_bytes(unix[1:5], "little", signed=year < 2038) * 10**9
    return calendar.timegm((year, max(1, min(month, 12)), max(1, day), *clock)) * 10**9


def unicode_name(info: ZipInfo, raw: bytes) -> bytes:
    """Empty if there is none, or if a rename has left it stale."""
    field = _field(info, _UNICODE_NAME)
    return field[5:] if field[:5] == struct.pack("<BL", 1, zlib.crc32(raw)) else b""


def _field(info: ZipInfo, wanted: int) -> bytes:
    at = 0
    while at + 4 <= len(info.extra):
        tag, size = struct.unpack_from("<HH", info.extra, at)
        at += 4 + size
        if tag == wanted:
            return info.extra[at - size : at]
    return b""
