"""Linux's notices of changes in folders."""

from __future__ import annotations

import errno
import os
import struct

from .kernel import checked, libc
from .lean import LINUX

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 2, 4, 8, 64, 128, 256, 512
_DELETE_SELF, _MOVE_SELF, _OVERFLOW, _IGNORED = 0x400, 0x800, 0x4000, 0x8000
_ONLY_FOLDER, _DONT_FOLLOW, _NOT_UNLINKED = 0x1000000, 0x2000000, 0x4000000
_CHANGES = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE
_MASK = _CHANGES | _DELETE_SELF | _MOVE_SELF | _ONLY_FOLDER | _DONT_FOLLOW | _NOT_UNLINKED
_EVENT = struct.Struct("iIII")


class Inotify:
    """Making one, and `add`, raise OSError when the user's share of the kernel's watches is used up."""

    def __init__(self) -> None:
        if not LINUX:
            raise OSError(errno.ENOSYS, "this system has no inotify")
        self.fd = checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._folders: dict[int, str] = {}

    def close(self) -> None:
        os.close(self.fd)

    def add(self, folder: str) -> None:
        """Watch `folder` itself. One that was renamed is known by its new name once it is added again."""
        number = libc.inotify_add_watch(self.fd, os.fsencode(folder), _MASK)
        try:
            self._folders[checked(number)] = folder
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return

    def changed(self) -> set[str] | None:
        """The paths that have been touched since the last call; None if the kernel has lost count."""
        paths, overflowed = set(), False
        try:
            events = os.read(self.fd, 2**22)  # the whole queue, at its usual bound
        except BlockingIOError:
            events = b""
        offset = 0
        while offset < len(events):
            number, mask, _, length = _EVENT.unpack_from(events, offset)
            offset += _EVENT.size + length
            name = os.fsdecode(events[offset - length : offset].rstrip(b"\0"))
            overflowed |= bool(mask & _OVERFLOW)
            if folder := (self._folders.pop if mask & _IGNORED else self._folders.get)(number, None):
                paths.add(os.path.join(folder, name) if name else folder)
        return None if overflowed else paths
