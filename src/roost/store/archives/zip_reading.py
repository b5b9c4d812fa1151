"""The members of a zip."""

import stat
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, cast
from zipfile import ZipFile, ZipInfo

from roost.store.archives import zip_extras
from roost.store.archives.layout import MAX_TARGET, Layout
from roost.store.archives.refusals import Budget, as_damage, cut_short, damaged, named, refused
from roost.store.archives.upload import STEP, Upload
from roost.store.archives.zip_names import RAW_NAMES, UNIX_SYSTEMS, Names, raw_name

_ENCRYPTED, _DOS_FOLDER = 0x1, 0x10
_OTHER_METHODS = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "zstd", 95: "xz", 98: "PPMd"}
"""`zipfile` knows some, but expands them without a bound."""
_SPECIAL = {stat.S_IFIFO, stat.S_IFCHR, stat.S_IFBLK, stat.S_IFSOCK}
_FINDER_FOLDER = b"__MACOSX"


class _Bounded:
    """`zipfile` takes the directory in one read, the only large one, and makes an object of each entry."""

    def __init__(self, upload: Upload, budget: Budget) -> None:
        self._upload, self._budget = upload, budget
        self.seek, self.tell, self.seekable = upload.seek, upload.tell, lambda: True

    def read(self, size: int = STEP) -> bytes:
        if size <= STEP:
            return self._upload.read(size)
        self._budget.spend_overhead(size)
        data = self._upload.read(size)
        self._budget.expect_entries(data.count(b"PK\1\2") - 1)  # the stated count may be a lie
        return data


def read_zip(upload: Upload, layout: Layout, budget: Budget) -> list[str]:
    """Returns notes on the choices that it made."""
    archive = _opened(cast(IO[bytes], _Bounded(upload, budget)))
    listed, ours = archive.infolist(), archive.comment == RAW_NAMES
    budget.expect_entries(len(listed) - 1)  # one may be the root, which does not count
    members = [each for each in listed if ours or raw_name(each).partition(b"/")[0] != _FINDER_FOLDER]
    names = Names(members, raw=ours)
    for info in members:
        upload.report()
        name, size, mtime_ns = names.of(info), info.file_size, zip_extras.mtime_ns(info)
        mode = info.external_attr >> 16 if info.create_system in UNIX_SYSTEMS else 0
        content = _content(upload, archive, info, name)
        if info.flag_bits & _ENCRYPTED:
            raise refused(f"{named(name)} is encrypted", "make the zip without a password")
        if name.endswith(b"/") or stat.S_ISDIR(mode) or (info.external_attr & _DOS_FOLDER and not size):
            if size:
                raise damaged(f"the folder {named(name)} has content")
            root = name == b"/"  # as Dropbox lists it
            layout.add_folder(b"." if root else name, mode or 0o755, mtime_ns)
        elif stat.S_ISLNK(mode):
            target = b"".join(content) if size <= MAX_TARGET else b""
            budget.spend_overhead(len(target))
            layout.add_symlink(name, mtime_ns, names.decoded(target))
        elif stat.S_IFMT(mode) in _SPECIAL and not size:  # what `zip` reads from a pipe has its type
            layout.skip_special(name)
        else:
            layout.add_file(name, mode or 0o644, mtime_ns, size, content)
    left_out = ["__MACOSX/, where macOS keeps Finder's data, was left out"] * (len(members) < len(listed))
    return names.notes + left_out


def _opened(file: IO[bytes]) -> ZipFile:
    # `zipfile` never compares the end record with what it found, so it can lose entries without a word, or
    # take a zip within a cut one for the whole. Only its private names give that record.
    private: Any = zipfile
    end = None
    with as_damage(), suppress(OSError):  # from a seek to before the start
        end = private._EndRecData(file)
    if not end:
        raise refused("it is cut short or damaged (the zip has no directory)", "make or send it again")
    if end[private._ECD_DISK_NUMBER]:
        raise refused("it is one part of a split zip", "join the parts first")
    with as_damage():
        archive = ZipFile(file)
    listed = archive.infolist()
    if end[private._ECD_COMMENT_SIZE] > len(archive.comment):
        raise cut_short()
    if end[private._ECD_OFFSET] != archive.start_dir:
        raise damaged("its directory is not where it should be")
    if (end[private._ECD_ENTRIES_TOTAL] - len(listed)) % 2**16:  # without zip64 the count wraps around
        raise damaged("its directory lacks entries")
    # Members that share their data would have the same bytes decompressed any number of times.
    packed, starts = sum(each.compress_size for each in listed), {each.header_offset for each in listed}
    if len(starts) < len(listed) or max([packed, *starts]) > archive.start_dir:
        raise damaged("its members overlap")
    return archive


def _content(upload: Upload, archive: ZipFile, info: ZipInfo, name: bytes) -> Iterator[bytes]:
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = _OTHER_METHODS.get(info.compress_type, f"the unknown method {info.compress_type}")
        raise refused(f"{named(name)} is compressed with {method}", "make the zip with deflate")
    size = 0
    with as_damage(f"the header of {named(name)} does not match the directory"):
        file = archive.open(info)
    with file:
        while True:
            with as_damage(f"{named(name)} does not match its checksum"):
                if not (block := file.read(STEP)):
                    break
            size += len(block)
            upload.report()
            yield block
    if size != info.file_size:
        raise damaged(f"{named(name)} is smaller than it says")
