"""The members of a zip."""

import bz2
import lzma
import stat
import struct
import zlib
from collections.abc import Iterator

from roost.store.archives import zip_format as zips
from roost.store.archives.layout import MAX_TARGET, Layout
from roost.store.archives.refusals import Budget, cut_short, damaged, named, refused
from roost.store.archives.streams import MAX_WINDOW, Spool, Stream, expand, inflate
from roost.store.archives.zip_directory import Listed, read_directory
from roost.store.archives.zip_names import Names

_BZIP2, _LZMA = 12, 14
_OTHER_METHODS = {9: "Deflate64", 93: "zstd", 95: "xz", 98: "PPMd"}
_SPECIAL = {stat.S_IFIFO, stat.S_IFCHR, stat.S_IFBLK, stat.S_IFSOCK}
_FINDER_FOLDER = b"__MACOSX"


def read_zip(spool: Spool, layout: Layout, budget: Budget) -> list[str]:
    """Returns notes on the choices that it made."""
    listed, comment = read_directory(spool, budget)
    ours = comment == zips.RAW_NAMES
    members = [each for each in listed if ours or each.name.partition(b"/")[0] != _FINDER_FOLDER]
    names = Names(members, raw=ours)
    for member in members:
        spool.report()
        name, mode = names.of(member), member.unix_mode
        if name.endswith(b"/") or member.marked_as_folder:
            if member.size:
                raise damaged(f"the folder {named(name)} has content")
            root = name == b"/"  # as Dropbox lists it
            layout.add_folder(b"." if root else name, mode or 0o755, member.mtime_ns)
        elif stat.S_ISLNK(mode):
            target = b"".join(_content(spool, member)) if member.size <= MAX_TARGET else b""
            budget.spend_overhead(len(target))
            layout.add_symlink(name, member.mtime_ns, names.decoded(target))
        elif stat.S_IFMT(mode) in _SPECIAL and not member.size:  # what `zip` reads from a pipe has its type
            layout.skip_special(name)
        else:
            layout.add_file(name, mode or 0o644, member.mtime_ns, member.size, _content(spool, member))
    left_out = ["__MACOSX/, where macOS keeps Finder's data, was left out"] * (len(members) < len(listed))
    return names.notes + left_out


def _content(spool: Spool, member: Listed) -> Iterator[bytes]:
    size = crc = 0
    for block in spool.lively(_unpacked(Stream(_packed(spool, member)), member)):
        if (size := size + len(block)) > member.size:
            raise damaged(f"{named(member.name)} is larger than it says")
        crc = zlib.crc32(block, crc)
        yield block
    if (size, crc) != (member.size, member.crc):
        raise damaged(f"{named(member.name)} does not match its checksum")


def _packed(spool: Spool, member: Listed) -> Iterator[bytes]:
    header = spool.peek(member.offset, zips.LOCAL.size + len(member.name))
    if len(header) < zips.LOCAL.size:
        raise cut_short()
    magic, *_, name_size, extras_size = zips.LOCAL.unpack_from(header)
    if (magic, name_size, header[zips.LOCAL.size :]) != (zips.LOCAL_MAGIC, len(member.name), member.name):
        raise damaged(f"the header of {named(member.name)} does not match the directory")
    spool.report(len(header) + extras_size)
    return spool.blocks(member.offset + len(header) + extras_size, member.packed_size)


def _unpacked(source: Stream, member: Listed) -> Iterator[bytes]:
    if member.method == zips.STORED or not member.packed_size:
        return iter(source.some, b"")
    if member.method == zips.DEFLATED:
        return inflate(source, -zlib.MAX_WBITS)
    if member.method == _BZIP2:
        return expand(source, bz2.BZ2Decompressor())
    if member.method == _LZMA:
        return expand(source, _lzma(source, member.size))
    method = _OTHER_METHODS.get(member.method, f"the unknown method {member.method}")
    raise refused(f"{named(member.name)} is compressed with {method}", "make the zip with deflate")


def _lzma(source: Stream, size: int) -> lzma.LZMADecompressor:
    properties, window = struct.unpack("<4xBL", source.take(9))
    if (window := min(window, size)) > MAX_WINDOW:
        raise refused(f"its LZMA dictionary is over {MAX_WINDOW >> 20} MiB", "make the zip with deflate")
    options = {"lc": properties % 9, "lp": properties // 9 % 5, "pb": properties // 45, "dict_size": window}
    try:
        return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA1, **options}])
    except lzma.LZMAError as error:
        raise damaged("its LZMA options are malformed") from error
