"""Telling the worker what the workspace and the home hold, so that it can store them. Nothing is changed."""

from __future__ import annotations

import errno
import os
import stat
import time

from . import lineage, treewire, wire
from .descent import NOT_THERE, Descent
from .tree import beneath
from .treewire import PIECE, REPORT, STAT, Batcher, join, too_deep, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .channels import Channel
    from .lean import Json
    from .state import Guest
    from .tracker import Tracker

_LATEST, _EARLIEST = 2**63 - 1, -(2**63)
# A file system's clock moves in ticks, and a second write within the tick of the first leaves no trace.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000
_OPENED_AHEAD = 32
_WORTH_A_WAIT = 2**20


def pending(guest: Guest, channel: Channel) -> Json:
    guest.processes.look()
    quiet = guest.is_quiet
    return {"pending": guest.tracker.pending(), "quiet": quiet}


def wait(guest: Guest, channel: Channel, *, settle_s: float) -> Json:
    cancelled: list[object] = []
    channel.on_close(lambda: cancelled.append(True))
    guest.tracker.wait(settle_s, cancelled)
    return {"watching": guest.tracker.watching}


def unwatch(guest: Guest, channel: Channel) -> None:
    guest.tracker.stop()


def walk(
    guest: Guest,
    channel: Channel,
    *,
    home: bool,
    leave_out: dict[str, str],
    whole: bool,
    watch: bool,
    since: float | None,
) -> Json:
    """List the folders that may have changed; all of them if `whole`, or if nobody knows which."""
    root, tracker = (guest.tree.home, None) if home else (guest.tree.root, guest.tracker)
    left_out, since = _left_out(guest, root, leave_out), since or guest.tracker.calm_at
    guest.processes.look()
    quiet, last_walk_ns = guest.is_quiet, guest.tracker.taken_at_ns
    blind, touched, arrived = tracker.take(watch=watch) if tracker else (None, set(), set())
    if tracker and tracker.left_out != left_out:
        blind, tracker.left_out = blind or "a hidden path leads somewhere else", left_out
    whole = whole or home or bool(blind)
    channel.tell({"whole": whole, "cause": blind, "since": since})
    with Descent(root) as descent:
        lister = _Lister(descent, Batcher(channel.send, wire.MAX_DATA), tracker, left_out)
        lister.mapped = _mapped(guest) if whole else set()
        if quiet and not whole:  # a file that was fresh at the last walk has to be read once more
            lister.enclose_after_ns = last_walk_ns - _TICK_NS
        lister.list_all(set() if whole else touched, {b""} if whole else arrived)
    suspects = guest.processes.alive_since(since)
    return {"watching": guest.tracker.watching, "quiet": quiet, "suspects": suspects}


def read(guest: Guest, channel: Channel, *, home: bool) -> None:
    """Send each of the files whose paths the worker sends."""
    paths = b"".join(channel.chunks()).split(b"\0")
    out, mapped = Batcher(channel.send, wire.MAX_DATA), _mapped(guest)
    waiting: list[int | bytes] = []
    try:
        with Descent(guest.tree.home if home else guest.tree.root) as descent:
            for place in range(len(paths)):
                for path in paths[place + len(waiting) : place + _OPENED_AHEAD]:
                    waiting.append(_open(descent, path))
                if isinstance(waiting[0], bytes):
                    out.write(waiting[0])
                else:
                    for part in _answer(waiting[0], mapped):
                        out.write(part)
                _close(waiting.pop(0))
    finally:
        for each in waiting:
            _close(each)
    out.flush()


def _open(descent: Descent, path: bytes) -> int | bytes:
    """A descriptor, with the disk already at work on it; or the answer that stands for the file."""
    try:
        folder, name = descent.parent(path)
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
    except OSError as error:
        gone = error.errno in (*NOT_THERE, errno.ENXIO)
        if not (gone or isinstance(error, (PermissionError, BlockingIOError))):
            raise
        return treewire.GONE if gone else treewire.UNREADABLE
    try:  # noqa: SIM105 - contextlib is slow to import
        os.posix_fadvise(fd, 0, wire.WINDOW, os.POSIX_FADV_WILLNEED)
    except (OSError, AttributeError):  # it has become a pipe, or this is macOS
        pass
    return fd


def _close(opened: int | bytes) -> None:
    if isinstance(opened, int):
        os.close(opened)


class _Lister:
    def __init__(
        self, descent: Descent, out: Batcher, tracker: Tracker | None, left_out: dict[bytes, str]
    ) -> None:
        self._descent = descent
        self._out = out
        self._tracker = tracker
        self._left_out = left_out
        self.mapped: set[int] = set()
        self.enclose_after_ns = _LATEST
        self._enclosed = 0

    def list_all(self, touched: set[bytes], arrived: set[bytes]) -> None:
        """List each of `touched`, and each of `arrived` with all the folders beneath it."""
        walked: bytes | None = None
        for top in sorted(touched | arrived, key=lambda path: path.split(b"/")):
            if (walked is not None and within(top, walked)) or any(
                within(top, each) for each in self._left_out
            ):
                continue
            pending = [top]
            while pending:
                inner = self._list(pending.pop())
                if top in arrived:
                    walked = top
                    pending += reversed(inner)
        self._out.flush()

    def _list(self, path: bytes) -> list[bytes]:
        """Send one folder, and return those in it."""
        if _is_draft(path.rpartition(b"/")[2]) or too_deep(path):
            return []
        try:
            fd = self._descent.open(path)
            if self._tracker:
                self._tracker.add(fd, path)
            own = os.fstat(fd)
            records, folders = self._entries(fd, path)
        except PermissionError:
            self._report(treewire.SKIPPED, path, b"unreadable")
            return []
        except OSError as error:
            if error.errno in NOT_THERE and path:
                return []  # which its parent's watch has seen
            raise
        self._report(
            treewire.LISTED, path, treewire.SELF.pack(own.st_mode, _clamped(own.st_mtime_ns)) + records
        )
        return folders

    def _entries(self, fd: int, folder: bytes) -> tuple[bytes, list[bytes]]:
        records, folders = [], []
        for name in sorted(map(os.fsencode, os.listdir(fd))):
            path = join(folder, name)
            try:
                status = os.lstat(name, dir_fd=fd)
                target = os.readlink(name, dir_fd=fd) if stat.S_ISLNK(status.st_mode) else b""
            except OSError as error:
                if error.errno in (errno.ENOENT, errno.EINVAL):
                    continue
                raise
            if reason := self._reason_to_skip(fd, name, path, status):
                if reason != "quietly":
                    self._report(treewire.SKIPPED, path, reason.encode())
                continue
            if stat.S_ISDIR(status.st_mode):
                folders.append(path)
            elif status.st_ctime_ns > self.enclose_after_ns and stat.S_ISREG(status.st_mode):
                self._enclose(path, status.st_size)
            ctime = treewire.MAPPED if status.st_ino in self.mapped else status.st_ctime_ns
            records.append(_record(status, ctime, name, target))
        return b"".join(records), folders

    def _enclose(self, path: bytes, size: int) -> None:
        if size > treewire.MAX_ENCLOSED_SIZE // 2 or self._enclosed == treewire.MAX_ENCLOSED:
            return
        self._enclosed += 1
        if isinstance(fd := _open(self._descent, path), bytes):
            return
        answer = b""
        try:
            for part in _answer(fd, set()):
                if len(answer := answer + part) > treewire.MAX_ENCLOSED_SIZE:  # it has grown meanwhile
                    return
        finally:
            os.close(fd)
        self._report(treewire.ENCLOSED, path, answer)

    def _reason_to_skip(self, fd: int, name: bytes, path: bytes, status: os.stat_result) -> str | None:
        if (reason := self._left_out.get(path)) == "covered":
            return reason if _holds_something(fd, name) else "mount"
        if reason or _is_draft(name):
            return reason or "quietly"
        if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            return "special"
        return "too_deep" if too_deep(path) else None

    def _report(self, kind: int, path: bytes, body: bytes) -> None:
        self._out.write(REPORT.pack(kind, len(path), len(body)) + path + body)


def _record(status: os.stat_result, ctime: int, name: bytes = b"", target: bytes = b"") -> bytes:
    mode, mtime = status.st_mode, _clamped(status.st_mtime_ns)
    if stat.S_ISDIR(mode):
        return STAT.pack(mode, 0, mtime, 0, 0, 0, len(name), 0) + name
    shared = status.st_dev + 1 if status.st_nlink > 1 and stat.S_ISREG(mode) else 0
    return (
        STAT.pack(mode, status.st_size, mtime, ctime, status.st_ino, shared, len(name), len(target))
        + name
        + target
    )


def _answer(fd: int, mapped: set[int]) -> Iterator[bytes]:
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode):
        yield treewire.GONE
        return
    if _is_fresh(status) and status.st_size >= _WORTH_A_WAIT:  # rather than read it all again next time
        time.sleep(_TICK_NS / 1e9)
        status = os.fstat(fd)
    unsure = _is_fresh(status) or status.st_ino in mapped
    yield treewire.FOUND + _record(status, treewire.UNSURE if unsure else status.st_ctime_ns)
    at, size = 0, status.st_size
    sparse = status.st_blocks * 512 < size
    while at < size:
        if sparse and (hole := _next_data(fd, at, size) - at):
            yield PIECE.pack(-hole)
            at += hole
        if not (data := os.pread(fd, min(size - at, wire.MAX_DATA), at)):
            break
        yield PIECE.pack(len(data))
        yield data
        at += len(data)
    yield PIECE.pack(0)


def _next_data(fd: int, at: int, size: int) -> int:
    try:
        return min(os.lseek(fd, at, os.SEEK_DATA), size)
    except OSError as error:
        return size if error.errno == errno.ENXIO else at


def _is_fresh(status: os.stat_result) -> bool:
    tick = _TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
    return abs(time.time_ns() - status.st_ctime_ns) < tick


def _mapped(guest: Guest) -> set[int]:
    """The inodes that some process can write through memory, which neither inotify nor a time shows."""
    return (
        lineage.mapped_for_writing(lineage.descendants(os.getpid())) if guest.processes.running() else set()
    )


def _left_out(guest: Guest, root: str, wanted: dict[str, str]) -> dict[bytes, str]:
    found, mounted = {}, {mount["path"] for mount in guest.tree.mounts}
    for usual, reason in wanted.items():
        path = guest.tree.locate(usual)
        for each in (path, os.path.realpath(path)) if reason == "hidden" else (path,):
            if beneath(each, root) and each != root:
                unmounted = reason == "mount" and path not in mounted
                found[os.fsencode(each[len(root) + 1 :])] = "covered" if unmounted else reason
    return found


def _holds_something(fd: int, name: bytes) -> bool:
    try:
        inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=fd)
    except OSError:
        return True
    try:
        return bool(os.listdir(inner))
    finally:
        os.close(inner)


def _is_draft(name: bytes) -> bool:
    return len(name) == 19 and name.startswith(b".roost-") and not name[7:].strip(b"0123456789abcdef")


def _clamped(time_ns: int) -> int:
    return time_ns if _EARLIEST <= time_ns <= _LATEST else _LATEST if time_ns > 0 else _EARLIEST
