"""Opening the folders beneath a root one name at a time, so that no symlink is ever followed."""

from __future__ import annotations

import errno
import os

NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
"""How it shows that a folder on the way is gone, or has become something else."""

_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Descent:
    """It keeps the way to the last folder open, since the next is mostly near."""

    def __init__(self, root: str) -> None:
        self._names: list[bytes] = []
        self._fds = [os.open(root, os.O_RDONLY | os.O_DIRECTORY)]
        self._last: bytes | None = b""

    def __enter__(self) -> Descent:
        return self

    def __exit__(self, *_: object) -> None:
        while self._fds:
            os.close(self._fds.pop())

    def open(self, path: bytes) -> int:
        """A descriptor that is good until the next call."""
        if path != self._last:
            self._last = None
            names = path.split(b"/") if path else []
            while self._names != names[: len(self._names)]:
                self._names.pop()
                os.close(self._fds.pop())
            for name in names[len(self._names) :]:
                self._fds.append(os.open(name, _FLAGS, dir_fd=self._fds[-1]))
                self._names.append(name)
            self._last = path
        return self._fds[-1]

    def parent(self, path: bytes) -> tuple[int, bytes]:
        """The folder that holds `path`, and its name there."""
        folder, _, name = path.rpartition(b"/")
        return self.open(folder), name
