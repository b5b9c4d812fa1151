"""Whole trees as byte streams, to the worker and back. Both sides import this.

JSON would cost more than the file system does, and cannot hold a name that is not UTF-8. Paths are bytes,
from the top of the workspace or of the home.
"""

from __future__ import annotations

from _struct import Struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

MAX_PATH = 4000
MAX_DEPTH = 200

# A walk is a series of these, each followed by a path and a body. A folder comes before those in it.
REPORT = Struct(">BHI")
LISTED = 1  # the body is the folder's SELF, and a STAT for each entry in the order of their names
SKIPPED = 2  # the body is the reason
ENCLOSED = 3  # the body is what a read would answer; it comes before its folder's listing

MAX_ENCLOSED, MAX_ENCLOSED_SIZE = 16, 2**16
"""A few small files that have just changed come with a walk, which spares most checkpoints the read."""

SELF = Struct(">Iq")
"""Mode and mtime."""
STAT = Struct(">IQqqQQHH")
"""Mode, size, mtime, ctime, inode, and 1 + the device if the file has several names. Then the lengths of the
name and of a symlink's target, which follow."""
UNSURE = -1
"""The ctime of a file as it was read, if it could change without getting another."""
MAPPED = -2
"""The ctime in a listing, for the same."""

# A read answers each path with one of these bytes. FOUND is followed by a STAT without a name, and pieces.
FOUND, GONE, UNREADABLE = b"+", b"-", b"!"

PIECE = Struct(">q")
"""Above 0, so many bytes follow. Below 0, a hole of that length. 0 ends the file."""

STEP = Struct(">BIqHH")
"""One of the kinds below, mode, mtime, and the lengths of the path and of the argument, which follow."""
FOLDER = 1  # make it
FILE = 2  # make it, of the pieces that follow
SYMLINK = 3  # make it, to the argument
CHECK = 4  # fail unless this folder can be changed
# These are repeated after a crash, so each does no harm once it or any later one has been done.
MOVE = 5  # the argument, if it is still there, takes the path's place
LINK = 6  # a hard link to the argument takes the path's place
STAMP = 7  # set mode and mtime
UNLINK = 8  # unless it is a folder
RMDIR = 9  # if it is a folder, and holds nothing but sockets and pipes


def join(folder: bytes, name: bytes) -> bytes:
    return folder + b"/" + name if folder else name


def within(path: bytes, folder: bytes) -> bool:
    """Whether `path` is `folder` or lies in it."""
    return not folder or path == folder or path.startswith(folder + b"/")


def too_deep(path: bytes) -> bool:
    return len(path) > MAX_DEPTH and (len(path) > MAX_PATH or path.count(b"/") >= MAX_DEPTH)


class Reader:
    """Reads by length from a stream that comes in chunks. `more` returns None at its end."""

    def __init__(self, more: Callable[[], bytes | None]) -> None:
        self._more = more
        self._data = b""
        self._at = 0

    def at_end(self) -> bool:
        while self._at == len(self._data):
            if (chunk := self._more()) is None:
                return True
            self._data, self._at = chunk, 0
        return False

    def read(self, size: int) -> bytes:
        """Raises EOFError if there is less."""
        data = self._data[self._at : self._at + size]
        self._at += len(data)
        return data if len(data) == size else b"".join([data, *self._parts(size - len(data))])

    def pieces(self) -> Iterator[bytes | int]:
        """One file's bytes, and the lengths of its holes."""
        while size := PIECE.unpack(self.read(PIECE.size))[0]:
            if size < 0:
                yield -size
            else:
                yield from self._parts(size)

    def _parts(self, size: int) -> Iterator[bytes]:
        while size:
            if self.at_end():
                raise EOFError
            part = self._data[self._at : self._at + size]
            self._at, size = self._at + len(part), size - len(part)
            yield part


class Batcher:
    """Gathers small writes, since a frame for each would cost more than the work."""

    def __init__(self, send: Callable[[bytes], None], size: int) -> None:
        self._send = send
        self._size = size
        self._held = bytearray()

    def write(self, data: bytes) -> None:
        self._held += data
        if len(self._held) >= self._size:
            self.flush()

    def flush(self) -> None:
        data, self._held = bytes(self._held), bytearray()
        self._send(data)
