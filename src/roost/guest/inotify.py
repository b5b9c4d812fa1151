"""Linux's notices of changes in folders."""

from __future__ import annotations

import errno
import os
from _struct import Struct

from .kernel import checked, libc
from .lean import LINUX, readable

MODIFY, ATTRIB, _CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE = 2, 4, 8, 64, 128, 256, 512
DELETE_SELF, MOVE_SELF, OVERFLOW, IGNORED, IS_FOLDER = 0x400, 0x800, 0x4000, 0x8000, 0x40000000
_ONLY_FOLDER, _DONT_FOLLOW, _NOT_UNLINKED = 0x1000000, 0x2000000, 0x4000000
_CHANGES = MODIFY | ATTRIB | _CLOSE_WRITE | MOVED_FROM | MOVED_TO | CREATE | DELETE
_MASK = _CHANGES | DELETE_SELF | MOVE_SELF | _ONLY_FOLDER | _DONT_FOLLOW | _NOT_UNLINKED
ARRIVALS = CREATE | MOVED_TO | ATTRIB
"""What can bring a folder's contents into view."""
_EVENT = Struct("iIII")
_USUAL_READ = 2**14
"""Room for the whole queue has to be mapped, which takes longer than reading does."""


class Inotify:
    """Making one, and `add`, raise OSError when the user's share of the kernel's watches is used up."""

    def __init__(self) -> None:
        if not LINUX:
            raise OSError(errno.ENOSYS, "this system has no inotify")
        self.fd = checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._folders: dict[int, str] = {}

    def close(self) -> None:
        os.close(self.fd)

    def add(self, folder: str) -> int | None:
        """Watch `folder` itself, and return the number that its events bear; None if it is out of reach.

        One that was renamed is known by its new name once it is added again.
        """
        number = libc.inotify_add_watch(self.fd, os.fsencode(folder), _MASK)
        try:
            self._folders[checked(number)] = folder
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None
        return int(number)

    def add_open(self, fd: int) -> int:
        """Watch an open folder, and return the number that its events bear."""
        return checked(libc.inotify_add_watch(self.fd, b"/proc/self/fd/%d" % fd, _MASK & ~_DONT_FOLLOW))

    def remove(self, number: int) -> None:
        self._folders.pop(number, None)
        libc.inotify_rm_watch(self.fd, number)  # it fails if the folder has gone, and its watch with it

    def changed(self) -> set[str] | None:
        """The paths that have been touched since the last call; None if the kernel has lost count."""
        paths, overflowed = set(), False
        for number, mask, name in self.events():
            overflowed |= bool(mask & OVERFLOW)
            if folder := (self._folders.pop if mask & IGNORED else self._folders.get)(number, None):
                paths.add(os.path.join(folder, os.fsdecode(name)) if name else folder)
        return None if overflowed else paths

    def has_events(self) -> bool:
        return bool(readable([self.fd], 0))

    def events(self) -> list[tuple[int, int, bytes]]:
        """The number, mask and name of each that is waiting."""
        try:
            data = os.read(self.fd, _USUAL_READ)
            if len(data) > _USUAL_READ // 2:
                data += self._rest()
        except BlockingIOError:
            return []
        found, offset = [], 0
        while offset < len(data):
            number, mask, _, length = _EVENT.unpack_from(data, offset)
            offset += _EVENT.size + length
            found.append((number, mask, data[offset - length : offset].rstrip(b"\0")))
        return found

    def _rest(self) -> bytes:
        try:
            return os.read(self.fd, 2**23)  # the whole queue, at its usual bound
        except BlockingIOError:
            return b""
