"""Writes that are whole or absent, and on disk before they are acknowledged.

New content goes to a draft beside the file, and a rename puts it in place. On Linux the draft has no name
until that moment, so neither a crash nor a cancelled upload leaves anything behind. A rename also parts a
file from its other hard links, which is what keeps a package cache safe from an edit in a venv.
"""

from __future__ import annotations

import os
import stat
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from . import xattrs
from .channels import write_all

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .lean import Json

_BLOCK = 2**20
_WRITE_BACK = 16 * 2**20

_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
_making_lock = threading.Lock()

thawed = threading.Event()
"""Clear while the sandbox is frozen. An upload that was under way then must not land beneath a restore."""
thawed.set()


@contextmanager
def locked(*paths: str) -> Iterator[None]:
    """Be the only operation that changes these real paths."""
    thawed.wait()
    with _making_lock:
        locks = [_locks.setdefault(path, threading.RLock()) for path in sorted(paths)]
    with ExitStack() as held:
        for lock in locks:
            held.enter_context(lock)
        yield


def draft_name(folder: str) -> str:
    return os.path.join(folder, f".roost-{os.urandom(6).hex()}")


def is_draft(name: str) -> bool:
    return len(name) == 19 and name.startswith(".roost-") and not name[7:].strip("0123456789abcdef")


def sync_folder(folder: str) -> None:
    with suppress(PermissionError):  # one may be writable yet not readable
        fd = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)


@contextmanager
def new_folders(folder: str) -> Iterator[None]:
    """Make `folder` and its parents, and take back what was made if the block fails."""
    missing = []
    while not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    made = []
    try:
        for folder in reversed(missing):
            with suppress(FileExistsError):
                os.mkdir(folder)
                made.append(folder)
            sync_folder(os.path.dirname(folder))
        yield
    except BaseException:
        with suppress(OSError):
            for folder in reversed(made):
                os.rmdir(folder)
        raise


class Draft:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._name = draft_name(folder)
        self._named = False
        self._size = self._written_back = 0
        try:
            self.fd = os.open(folder, os.O_RDWR | getattr(os, "O_TMPFILE", 0), 0o666)
        except OSError:  # not on this system or file system; any other cause will show again
            self.fd = os.open(self._name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
            self._named = True

    def __enter__(self) -> Draft:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)
        if self._named:
            with suppress(OSError):
                os.unlink(self._name)

    def write(self, data: bytes) -> None:
        write_all(self.fd, data)
        self._size += len(data)
        if sys.platform == "linux" and self._size - self._written_back >= _WRITE_BACK:
            # Starts the disk on what has come so far, which would otherwise all wait for the fsync.
            os.posix_fadvise(self.fd, self._written_back, 0, os.POSIX_FADV_DONTNEED)
            self._written_back = self._size

    def replace(
        self, path: str, old: os.stat_result | None, mode: int | None, attributes: Json | None = None
    ) -> os.stat_result:
        """Become the file at `path`, with the old one's mode, group, and attributes besides those given."""
        if old:
            _inherit(self.fd, path, old)
        if attributes:
            xattrs.replace(self.fd, **attributes)
        _seal(self.fd, mode)
        self.rename(path)
        sync_folder(self._folder)
        return os.fstat(self.fd)

    def rename(self, path: str) -> None:
        """Take the name `path`, without waiting for the disk."""
        if not self._named:
            # Any directory descriptor makes Python call linkat, which can follow the link in /proc.
            os.link(f"/proc/self/fd/{self.fd}", self._name, src_dir_fd=self.fd, follow_symlinks=True)
            self._named = True
        os.replace(self._name, path)
        self._named = False

    def append_to(self, path: str, old: os.stat_result, mode: int | None) -> os.stat_result:
        """Add to the file at `path`: in place, since a process may hold it open, unless it is shared."""
        if old.st_nlink > 1:
            with Draft(self._folder) as whole, open(path, "rb") as file:
                _copy(file.fileno(), whole.fd)
                _copy(self.fd, whole.fd)
                return whole.replace(path, old, mode)
        fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            size = os.fstat(fd).st_size
            try:
                _copy(self.fd, fd)
                _seal(fd, mode)
            except OSError:
                os.ftruncate(fd, size)
                raise
            return os.fstat(fd)
        finally:
            os.close(fd)


def _copy(source: int, target: int) -> None:
    offset = 0
    while block := os.pread(source, _BLOCK, offset):
        write_all(target, block)
        offset += len(block)


def _inherit(fd: int, path: str, old: os.stat_result) -> None:
    with suppress(OSError):
        os.fchown(fd, -1, old.st_gid)
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(path):
                with suppress(OSError):
                    os.setxattr(fd, name, os.getxattr(path, name))
    os.fchmod(fd, stat.S_IMODE(old.st_mode) & 0o777)  # any write clears the set-id bits


def _seal(fd: int, mode: int | None) -> None:
    if mode is not None:
        os.fchmod(fd, mode)
    # The kernel's own stamp moves in steps of milliseconds, and inodes are reused: two versions could share
    # an ETag.
    with suppress(PermissionError):
        os.utime(fd, ns=(time.time_ns(),) * 2)
    os.fsync(fd)
