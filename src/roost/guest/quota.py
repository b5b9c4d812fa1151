"""Keeping a sandbox within its quota and off the server's last free space, where the file system will not.

Counting a tree is slow, and asking a file system how full it is costs nothing. The sandbox cannot have grown
by more than its file systems have, so the tree is counted only when that much growth would break the quota,
and now and then in case another sandbox's deletions have hidden some.
"""

from __future__ import annotations

import os
import time

from . import threads, usage
from .faults import Fault

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .tree import Tree

_MB = 2**20
_UNLIMITED = 2**62
# Faster than any writer, so that it is looked at again before it can have used up its room.
_BYTES_PER_S, _FILES_PER_S = 4000 * _MB, 200_000
_FEW_FILES = 200  # so few are counted sooner than a command starts
_SOONEST_S, _LATEST_S = 0.02, 1.0
_DELETE = "delete files, in a command of its own; that still works"


class Quota:
    def __init__(self, tree: Tree, disk_mb: int | None, files: int | None, reserve_mb: int) -> None:
        self._tree = tree
        self._max_size, self._max_files = disk_mb * _MB if disk_mb else _UNLIMITED, files or _UNLIMITED
        self._uncounted = [each for each in tree.mounts if each["writable"] and each["kind"] not in usage.OWN]
        self.max_file = self._max_size if disk_mb and not self._uncounted else None
        """A cap on any one file. It holds on all mounts, and so is only for those that have no others."""
        self._limited = bool(disk_mb or files)
        self._reserve = reserve_mb * _MB
        self._lock = threads.RLock()
        self._fullness = self._growth = (0, 0)
        self._stale_at = self._counting_s = 0.0
        self.size = self.files = 0
        """As last counted."""
        self.claimed = 0
        """By uploads that are under way."""
        self.free_space = _UNLIMITED

    def free(self) -> int:
        status = os.statvfs(self._tree.home)
        self.free_space = status.f_bavail * status.f_frsize - self._reserve
        return self.free_space

    def breach(self, *, thorough: bool = False) -> Fault | None:
        """What is wrong now. `thorough` is for the monitor, which has time to renew a count that is old."""
        short = self.free() < 0
        if self._limited or (short and thorough):
            # No caller is refused on an old count: a move to a volume makes room, and frees no disk.
            over = self.size >= self._max_size or self.files >= self._max_files
            with self._lock:
                self._refresh(thorough, force=short if thorough else over or self.files < _FEW_FILES)
        if self.size >= self._max_size:
            return self._over(f"uses {self.size / _MB:.0f} MB", f"disk_mb is {self._max_size // _MB}")
        if self.files > self._max_files:
            return self._over(f"has {self.files} files", f"files is {self._max_files}")
        return self._disk_full() if short else None

    def count(self) -> tuple[int, int]:
        with self._lock:
            self._refresh(True, force=True)
            return self.size, self.files

    def restraint(self) -> tuple[bool, list[str]] | None:
        """Out of room, a new command may add no file: whether it may not write either, and where it may."""
        if not self.breach():
            return None
        short = self.free_space < 0
        exempt = [mount["path"] for mount in self._uncounted if not (short and mount["kind"] == "volume")]
        if any(mount["kind"] == "root" for mount in self._tree.mounts):
            exempt.append("/proc")  # becoming root takes a write there, and root must be able to delete
        return short or self.size >= self._max_size, ["/dev", *exempt]

    def pause_s(self) -> float:
        """How long it is safe not to look."""
        size, files = (
            self._max_size - self.size - self._growth[0],
            self._max_files - self.files - self._growth[1],
        )
        safe_s = min(min(size, self.free_space) / _BYTES_PER_S, files / _FILES_PER_S, _LATEST_S)
        return max(safe_s, _SOONEST_S, min(self._counting_s / 2, _LATEST_S))

    def claim(self, real: str, *, replacing: int = 0, files: int = 0) -> Claim:
        """Room for a write by the guest itself at `real`, in place of `replacing` bytes."""
        mount = self._tree.mount_of(real)
        counted = bool(mount and mount["kind"] in usage.OWN)
        self.breach()
        if counted and files and self.files + files > self._max_files:
            raise self._over(f"would have over {self._max_files} files", f"files is {self._max_files}")
        return Claim(
            self, replacing, counted, on_disk=bool(mount and mount["kind"] in (*usage.OWN, "volume"))
        )

    def take(self, size: int, *, counted: bool, on_disk: bool) -> None:
        if on_disk and self.free() < size:
            raise self._disk_full()
        with self._lock:
            if counted and self.size + self._growth[0] + self.claimed + size > self._max_size:
                self.count()
                if self.size + self.claimed + size > self._max_size:
                    raise self._over("has no room for that", f"disk_mb is {self._max_size // _MB}")
            self.claimed += size * counted

    def release(self, size: int) -> None:
        with self._lock:
            self.claimed -= size
            self._growth = self._growth[0] + size, self._growth[1]

    def _refresh(self, thorough: bool, force: bool) -> None:
        before, now = self._fullness, self._look()
        self._fullness = now
        size, files = (grown + max(new - old, 0) for grown, old, new in zip(self._growth, before, now))
        self._growth = size, files
        in_doubt = self.size + size >= self._max_size or self.files + files > self._max_files
        stale = time.monotonic() > self._stale_at and (thorough or in_doubt or not self._stale_at)
        if force or stale or (in_doubt and now != before):
            began = time.monotonic()
            self.size, self.files = usage.measure(self._tree)
            self._growth, self._counting_s = (0, 0), time.monotonic() - began
            self._stale_at = time.monotonic() + max(2, 20 * self._counting_s)

    def _look(self) -> tuple[int, int]:
        """The bytes and inodes in use on the sandbox's file systems."""
        folders = {os.stat(folder).st_dev: folder for folder in (self._tree.root, self._tree.home)}
        found = [os.statvfs(folder) for folder in folders.values()]
        size = sum((each.f_blocks - each.f_bfree) * each.f_frsize for each in found)
        return size, sum(each.f_files - each.f_ffree for each in found)

    def _over(self, fact: str, limit: str) -> Fault:
        return Fault("no_space", f"the sandbox {fact}, and its quota limits.{limit}", _DELETE)

    def _disk_full(self) -> Fault:
        reserve = f"its last {self._reserve // _MB} MB are kept for the database (reserve_mb)"
        return Fault("no_space", f"the server's disk is nearly full: {reserve}", _DELETE)


class Claim:
    def __init__(self, quota: Quota, credit: int, counted: bool, *, on_disk: bool) -> None:
        self._quota = quota
        self._credit = credit
        self._counted = counted
        self._on_disk = on_disk
        self._taken = 0

    def __enter__(self) -> Claim:
        return self

    def __exit__(self, *_: object) -> None:
        self._quota.release(self._taken)

    def add(self, size: int) -> None:
        """Raise unless there is room for `size` more bytes."""
        size, self._credit = max(size - self._credit, 0), max(self._credit - size, 0)
        if size:
            self._quota.take(size, counted=self._counted, on_disk=self._on_disk)
            self._taken += size * self._counted
