"""A tar's header block, and its PAX records."""

import re
import struct
from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from roost.store.archives.refusals import damaged

BLOCK = 512
END = bytes(BLOCK)
NAME_FIELD = 100
MAX_NUMBER = 8**11 - 1

FILE, HARD_LINK, SYMLINK, FOLDER, PAX = b"0", b"1", b"2", b"5", b"x"

# Name, mode, uid and gid, size, time, checksum, kind, target, magic, and after a gap the prefix.
_FIELDS = struct.Struct("100s8s16s12s12s8sc100s8s80x155s12x")
_CHECKSUM = slice(148, 156)
_POSIX = b"ustar\x0000"
_OCTAL = re.compile(rb" *([0-7]*) *(?:\0.*)?", re.DOTALL)
_RECORD = re.compile(rb"(\d{1,9}) ([^=]+)=")
_FAR = Decimal(2**63)


class Header(NamedTuple):
    kind: bytes
    name: bytes
    mode: int = 0o644
    size: int = 0
    mtime: int = 0
    target: bytes = b""

    def pack(self) -> bytes:
        """Names are cut to fit."""
        numbers = b"%07o" % self.mode, b"0000000\0" * 2, b"%011o" % self.size, b"%011o" % self.mtime
        block = _FIELDS.pack(self.name, *numbers, b" " * 8, self.kind, self.target, _POSIX, b"")
        return block[: _CHECKSUM.start] + b"%06o\0 " % sum(block) + block[_CHECKSUM.stop :]

    @classmethod
    def unpack(cls, block: bytes) -> "Header":
        if not is_header(block):
            raise damaged("a header does not match its checksum")
        name, mode, _, size, mtime, _, kind, target, magic, prefix = _FIELDS.unpack(block)
        name = terminated(name)
        if magic[:6] == _POSIX[:6] and prefix[0]:  # GNU's own format keeps other things there
            name = terminated(prefix) + b"/" + name
        return cls(kind, name, number(mode), number(size), number(mtime, signed=True), terminated(target))


def is_header(block: bytes) -> bool:
    if len(block) != BLOCK or not (found := _OCTAL.fullmatch(block[_CHECKSUM])) or not found[1]:
        return False
    stated, unsigned = int(found[1], 8), sum(block) - sum(block[_CHECKSUM]) + 8 * ord(" ")
    # Some old programs add the bytes up as signed ones.
    return stated == unsigned or stated == unsigned - 256 * sum(byte > 127 for byte in block)


def padding(size: int) -> int:
    return -size % BLOCK


def terminated(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def number(field: bytes, *, signed: bool = False) -> int:
    """In octal, or in base 256 as GNU writes what does not fit."""
    if field[0] == 0x80:
        return int.from_bytes(field[1:])
    if field[0] == 0xFF and signed:
        return int.from_bytes(field, signed=True)
    if not (found := _OCTAL.fullmatch(field)):
        raise damaged("a header holds a malformed number")
    return int(found[1] or b"0", 8)


def decimal(text: bytes) -> int:
    if not text.isdigit() or len(text) > 20:
        raise damaged("an extended header holds a malformed number")
    return int(text)


def pack_time(time_ns: int) -> bytes:
    return b"%s%d.%09d" % (b"-" * (time_ns < 0), *divmod(abs(time_ns), 10**9))


def unpack_time(text: bytes) -> int:
    try:
        return int(max(-_FAR, min(Decimal(text.decode("latin-1")), _FAR)).scaleb(9))
    except InvalidOperation:
        raise damaged("an extended header holds a malformed time") from None


def pack_records(records: Mapping[bytes, bytes]) -> bytes:
    packed = b""
    for key, value in records.items():
        rest = b" %s=%s\n" % (key, value)
        # The length counts its own digits.
        packed += b"%d%s" % (len(rest) + len(str(len(rest) + len(str(len(rest))))), rest)
    return packed


def unpack_records(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at < len(data):
        found = _RECORD.match(data, at)
        if not found or (end := at + int(found[1])) <= found.end() or data[end - 1 : end] != b"\n":
            raise damaged("an extended header is malformed")
        yield found[2], data[found.end() : end - 1]
        at = end
