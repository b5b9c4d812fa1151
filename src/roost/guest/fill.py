"""Making the workspace or the home hold a stored tree, by the worker's steps. For the maintenance guest."""

from __future__ import annotations

import errno
import os
import stat
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from . import kernel, treewire
from .channels import write_all
from .descent import NOT_THERE, Descent
from .drafts import draft_name
from .faults import Fault
from .files import remove_tree
from .kernel import sync_file_system
from .treewire import STEP, Reader

if TYPE_CHECKING:
    from .channels import Channel
    from .lean import Json
    from .quota import Quota
    from .state import Guest

_LOOK_EVERY = 8 * 2**20
_SYNC_EVERY = 64 * 2**20
_MAX_FAILURES = 20
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW


class _Step(NamedTuple):
    kind: int
    mode: int
    mtime_ns: int
    path: bytes
    argument: bytes


def apply(guest: Guest, channel: Channel, *, home: bool, persevere: bool, durable: bool) -> Json:
    """Take the steps. With `persevere`, go on past those that fail, and name them."""
    root, chunks = guest.tree.home if home else guest.tree.root, channel.chunks()
    reader, failures = Reader(lambda: next(chunks, None)), []
    os.umask(0)
    with Descent(root) as descent, Descent(root) as sources, _WriteBack(root, durable) as write_back:
        filler = _Filler(descent, sources, reader, guest.quota, write_back)
        while not reader.at_end():
            kind, mode, mtime_ns, length, argument_length = STEP.unpack(reader.read(STEP.size))
            step = _Step(kind, mode, mtime_ns, reader.read(length), reader.read(argument_length))
            try:
                filler.take(step)
            except OSError as error:
                failure = f"{os.fsdecode(step.path) or root}: {error.strerror}"
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise Fault("no_space", "the server's disk is full", "free some space there") from None
                if not persevere:
                    raise Fault("conflict", f"cannot write {failure}", "nothing was changed") from None
                failures.append(failure)
    return {"failures": failures[:_MAX_FAILURES]}


def discard(guest: Guest, channel: Channel, *, name: str) -> None:
    """Remove a folder of drafts from the top of the workspace."""
    folder = os.path.join(guest.tree.root, name)
    if os.path.isdir(folder) and not os.path.islink(folder):
        remove_tree(folder)


class _WriteBack:
    """Has the disk work while the filling goes on. Leaving the block waits until all is on it."""

    def __init__(self, root: str, wanted: bool) -> None:
        self._root = root
        self._wanted = wanted
        self._thread: threading.Thread | None = None
        self._failure: OSError | None = None

    def __enter__(self) -> _WriteBack:
        return self

    def __exit__(self, failed: object, *_: object) -> None:
        if self._wanted and not failed:
            sync_file_system(self._root)
            if self._thread:
                self._thread.join()
            if self._failure:
                raise self._failure

    def begin(self) -> None:
        if self._wanted and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._sync, daemon=True)
            self._thread.start()

    def _sync(self) -> None:
        try:
            sync_file_system(self._root)
        except OSError as error:  # the kernel tells of a lost write only once
            self._failure = error


class _Filler:
    def __init__(
        self, descent: Descent, sources: Descent, reader: Reader, quota: Quota, write_back: _WriteBack
    ) -> None:
        self._write_back = write_back
        self._unsynced = 0
        self._descent = descent
        self._sources = sources
        self._reader = reader
        self._quota = quota
        self._unlooked = _LOOK_EVERY
        self._actions = {
            treewire.FOLDER: self._folder,
            treewire.FILE: self._file,
            treewire.SYMLINK: self._symlink,
            treewire.MOVE: self._move,
            treewire.LINK: self._link,
            treewire.STAMP: self._stamp,
            treewire.UNLINK: self._unlink,
            treewire.RMDIR: self._rmdir,
        }

    def take(self, step: _Step) -> None:
        try:
            if step.kind == treewire.CHECK:
                return _check(self._descent.open(step.path))
            folder, name = self._descent.parent(step.path)
        except OSError as error:
            if error.errno in NOT_THERE and step.kind in (treewire.UNLINK, treewire.RMDIR):
                return None
            raise
        try:
            return self._actions[step.kind](folder, name, step)
        except PermissionError:  # without the capability, as in an attached folder, an owner can still do it
            mode = stat.S_IMODE(os.fstat(folder).st_mode)
            if mode & 0o200 or step.kind == treewire.FILE:
                raise
            os.fchmod(folder, mode | 0o200)
            try:
                return self._actions[step.kind](folder, name, step)
            finally:
                os.fchmod(folder, mode)

    def _folder(self, folder: int, name: bytes, step: _Step) -> None:
        os.mkdir(name, 0o700, dir_fd=folder)

    def _file(self, folder: int, name: bytes, step: _Step) -> None:
        fd = os.open(name, _NEW_FILE, step.mode & 0o777, dir_fd=folder)
        try:
            for piece in self._reader.pieces():
                if isinstance(piece, int):
                    os.ftruncate(fd, os.lseek(fd, piece, os.SEEK_CUR))
                else:
                    self._make_room(len(piece))
                    write_all(fd, piece)
            if step.mode & ~0o777:
                _chmod(fd, step.mode)
            os.utime(fd, ns=(step.mtime_ns,) * 2)
        finally:
            os.close(fd)

    def _symlink(self, folder: int, name: bytes, step: _Step) -> None:
        os.symlink(step.argument, name, dir_fd=folder)
        self._stamp(folder, name, step)

    def _move(self, folder: int, name: bytes, step: _Step) -> None:
        try:
            source, source_name = self._sources.parent(step.argument)
            moving = os.lstat(source_name, dir_fd=source)
        except FileNotFoundError:
            os.lstat(name, dir_fd=folder)  # unless it has been moved, someone has cleared the drafts away
            return
        if stat.S_ISDIR(moving.st_mode):
            self._unlink(folder, name, step)
        os.rename(source_name, name, src_dir_fd=source, dst_dir_fd=folder)

    def _link(self, folder: int, name: bytes, step: _Step) -> None:
        source, source_name = self._sources.parent(step.argument)
        draft = draft_name("")
        os.link(source_name, draft, src_dir_fd=source, dst_dir_fd=folder, follow_symlinks=False)
        try:
            os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):  # a rename does nothing if both are already one file
                os.unlink(draft, dir_fd=folder)

    def _stamp(self, folder: int, name: bytes, step: _Step) -> None:
        status = os.lstat(name, dir_fd=folder)
        if not stat.S_ISLNK(status.st_mode) and stat.S_IMODE(status.st_mode) != step.mode:
            _chmod(name, step.mode, folder)
        with suppress(PermissionError):  # another user's folder, whose time is not worth failing for
            os.utime(name, ns=(step.mtime_ns,) * 2, dir_fd=folder, follow_symlinks=False)

    def _unlink(self, folder: int, name: bytes, step: _Step) -> None:
        with suppress(FileNotFoundError):
            if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                os.unlink(name, dir_fd=folder)

    def _rmdir(self, folder: int, name: bytes, step: _Step) -> None:
        try:
            inner = self._sources.open(step.path)
            for each in os.listdir(inner):
                if stat.S_IFMT(os.lstat(each, dir_fd=inner).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
                    os.unlink(each, dir_fd=inner)
            self._sources.open(b"")
            os.rmdir(name, dir_fd=folder)
        except OSError as error:
            if error.errno not in (*NOT_THERE, errno.ENOTEMPTY):  # what no snapshot holds must stay
                raise

    def _make_room(self, size: int) -> None:
        self._unsynced += size
        if self._unsynced >= _SYNC_EVERY:
            self._unsynced = 0
            self._write_back.begin()
        self._unlooked += size
        if self._unlooked >= _LOOK_EVERY:
            self._unlooked = 0
            self._quota.take(size, counted=False, on_disk=True)


def _check(folder: int) -> None:
    if os.fstatvfs(folder).f_flag & os.ST_RDONLY:
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))
    foreign = os.fstat(folder).st_uid != os.geteuid()
    if foreign and not (os.access(".", os.W_OK, dir_fd=folder) or kernel.overrides_modes()):
        raise OSError(errno.EACCES, "it belongs to another user")


def _chmod(target: int | bytes, mode: int, folder: int | None = None) -> None:
    try:
        os.chmod(target, mode, dir_fd=folder)
    except PermissionError:  # in a folder that the host shares, the sandbox may set no id bits
        os.chmod(target, mode & ~(stat.S_ISUID | stat.S_ISGID), dir_fd=folder)
