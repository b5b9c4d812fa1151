"""The caller's own side of a copy."""

import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from roost.errors import (
    InvalidPath,
    InvalidRequest,
    NoSpace,
    PathNotFound,
    PermissionDenied,
    ReadOnly,
    RoostError,
    from_code,
)
from roost.guest.faults import Fault
from roost.schema.snapshots import ArchiveFormat

LocalPath = str | os.PathLike[str]
Chunks = Iterator[bytes]
Progress = Callable[[int, int | None], None]
"""Told the bytes moved so far, and their total where that is known."""

_CHUNK = 2**20
_FORMATS: dict[str, ArchiveFormat] = {
    "": "tar",
    ".tar": "tar",
    ".gz": "tar.gz",
    ".tgz": "tar.gz",
    ".zst": "tar.zst",
    ".tzst": "tar.zst",
    ".zip": "zip",
}
_ERRORS: dict[int | None, type[RoostError]] = {
    errno.ENOENT: PathNotFound,
    errno.EACCES: PermissionDenied,
    errno.EPERM: PermissionDenied,
    errno.EROFS: ReadOnly,
    errno.ENOSPC: NoSpace,
    errno.EDQUOT: NoSpace,
}


@dataclass(frozen=True)
class Copied:
    files: int
    bytes: int
    skipped: list[str] = field(default_factory=list)
    """Entries that are neither files, folders nor links."""
    warning: str | None = None


@contextmanager
def errors(path: LocalPath) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise from_code(fault.code, fault.message, fault.hint) from fault
    except OSError as error:
        raise _ERRORS.get(error.errno, InvalidPath)(
            f"{os.fspath(path)}: {error.strerror}", hint="that is the local side of the copy"
        ) from error


def archive_format(path: LocalPath) -> ArchiveFormat:
    if found := _FORMATS.get(Path(path).suffix.lower()):
        return found
    raise InvalidRequest(
        f"the name {os.fspath(path)} suggests no archive that Roost writes",
        hint="end it in .tar, .tar.gz, .tar.zst or .zip, or give the format",
    )


def read_chunks(path: LocalPath) -> Chunks:
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def pack(folder: LocalPath, skipped: list[str], without: Sequence[str] = ()) -> Chunks:
    """`folder` as a tar, in pieces large enough to be worth a write."""
    from roost.guest import archive  # slow, and few callers copy folders

    batch = bytearray()
    for piece in archive.pack(os.fspath(folder), skipped, {os.path.join(folder, each) for each in without}):
        batch += piece
        if len(batch) >= _CHUNK:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def unpack(tar: BinaryIO, folder: LocalPath) -> Copied:
    from roost.guest import archive

    tar.seek(0)
    unpacked = archive.unpack(tar, os.fspath(folder))
    return Copied(unpacked["files"], unpacked["bytes"], unpacked["skipped"])


@contextmanager
def replacing(path: LocalPath, *, executable: bool) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, and otherwise leaves no trace."""
    old = os.stat(path) if os.path.exists(path) else None
    # A pipe or a device is written to, never replaced. Nor is the file that /dev/stdout may lead to.
    if old and (not stat.S_ISREG(old.st_mode) or os.fspath(path).startswith(("/dev/std", "/dev/fd/"))):
        with open(path, "ab") as file:
            yield file
        return

    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".roost-{secrets.token_hex(8)}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), "wb") as file:
            mode = (old or draft.stat()).st_mode & 0o777
            draft.chmod(mode | (mode & 0o444) >> 2 if executable else mode)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
