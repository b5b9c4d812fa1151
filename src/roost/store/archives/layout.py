"""The tree that an archive's members add up to. Every rule about names and links is here, for all formats."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import assert_never

from roost.schema.snapshots import Skipped
from roost.store import trees
from roost.store.archives.refusals import Budget, named, refused
from roost.store.trees import MAX_DEPTH, MAX_NAME, MAX_PATH, Entry, File, Id, Symlink, Tree
from roost.store.writer import Writer

MAX_TARGET = 4095
"""The longest that Linux lets a symlink's target be."""

_MAX_LISTED = 100
_KEPT_BITS = 0o1777
_ABSOLUTE = re.compile(rb"/|[A-Za-z]:[/\\]")


@dataclass(slots=True)
class _Inode:
    """Names that share one are hard links. A later member replaces a name, and leaves the others be."""

    file: File
    first_name: bytes = b""


@dataclass(slots=True)
class _Folder:
    mode: int = 0o755
    mtime_ns: int = field(default_factory=time.time_ns)
    implied: bool = True
    entries: dict[bytes, "_Folder | _Inode | Symlink"] = field(default_factory=dict)


class Layout:
    def __init__(self, writer: Writer, budget: Budget) -> None:
        self._writer = writer
        self._budget = budget
        self._root = _Folder()
        self.skipped: list[Skipped] = []
        self.implied: set[bytes] = set()
        """After `save`, the folders that have no member of their own."""

    def add_file(
        self, name: bytes, mode: int, mtime_ns: int, size: int, pieces: Iterable[bytes | int]
    ) -> None:
        """`pieces` must raise before it gives more than `size` bytes."""
        parent, last = self._place(name)
        self._budget.spend_bytes(size)
        file = File(mode & _KEPT_BITS, _clamped(mtime_ns), *self._writer.add_content(pieces))
        parent.entries[last] = _Inode(file)

    def add_folder(self, name: bytes, mode: int, mtime_ns: int) -> None:
        folder = self._reach(_parts(name), name)
        if not folder.implied:
            self._budget.spend_entry()
        folder.mode, folder.mtime_ns, folder.implied = mode & _KEPT_BITS, _clamped(mtime_ns), False

    def add_symlink(self, name: bytes, mtime_ns: int, target: bytes) -> None:
        parent, last = self._place(name)
        if not 0 < len(target) <= MAX_TARGET or b"\0" in target:
            raise refused(f"{named(name)} is a symlink without a proper target")
        parent.entries[last] = Symlink(0o777, _clamped(mtime_ns), target)

    def add_hard_link(self, name: bytes, target: bytes) -> None:
        parent, last = self._place(name)
        found: _Folder | _Inode | Symlink | None = self._root
        for part in target.split(b"/"):
            if part not in (b"", b"."):
                found = found.entries.get(part) if isinstance(found, _Folder) else None
        if not isinstance(found, _Inode) or target.startswith(b"/"):
            raise refused(
                f"{named(name)} is a hard link to {named(target)}, "
                "which is not an earlier file of the archive"
            )
        # Each name carries the whole list of chunks, and counts in a tree's size.
        self._budget.spend_bytes(found.file.size)
        parent.entries[last] = found

    def skip_special(self, name: bytes) -> None:
        parts = _parts(name)
        self._reach(parts[:-1], name)
        self._budget.spend_entry()
        if len(self.skipped) < _MAX_LISTED:
            self.skipped.append(Skipped(path=trees.shown(b"/".join(parts)), reason="special"))

    def save(self, pause: Callable[[], None]) -> Id:
        return self._writer.add_tree(self._closed(self._root, b"", pause))

    def _closed(self, folder: _Folder, at: bytes, pause: Callable[[], None]) -> Tree:
        pause()
        tree: dict[bytes, Entry] = {}
        for name in sorted(folder.entries):  # as a walk goes, which settles a file's first name
            path = trees.join(at, name)
            match node := folder.entries[name]:
                case _Folder():
                    if node.implied:
                        self._budget.spend_overhead(len(path))
                        self.implied.add(path)
                    inner = self._closed(node, path, pause)
                    tree[name] = self._writer.add_folder(inner, node.mode, node.mtime_ns)
                case _Inode(file, link):
                    self._budget.spend_overhead(len(link))
                    tree[name] = File(file.mode, file.mtime_ns, file.size, file.content, link)
                    node.first_name = link or path
                case Symlink():
                    tree[name] = node
                case _:
                    assert_never(node)
        folder.entries.clear()
        return tree

    def _place(self, name: bytes) -> tuple[_Folder, bytes]:
        """The folder and the name in it for a file or a link."""
        if not (parts := _parts(name)):
            raise refused("a file or link in it has no name")
        parent = self._reach(parts[:-1], name)
        if isinstance(parent.entries.get(parts[-1]), _Folder):
            raise refused(f"{named(name)} is both a folder and a file or link")
        self._budget.spend_entry()
        return parent, parts[-1]

    def _reach(self, parts: list[bytes], name: bytes) -> _Folder:
        folder = self._root
        for depth, part in enumerate(parts, 1):
            if (inner := folder.entries.get(part)) is None:
                self._budget.spend_entry()
                inner = folder.entries[part] = _Folder()
            if not isinstance(inner, _Folder):
                kind = "symlink" if isinstance(inner, Symlink) else "file"
                raise refused(
                    f"{named(b'/'.join(parts[:depth]))} is a {kind}, yet {named(name)} needs a folder there"
                )
            folder = inner
        return folder


def _parts(name: bytes) -> list[bytes]:
    if b"\0" in name:
        raise refused(f"the name {named(name)} holds a NUL")
    if _ABSOLUTE.match(name):
        raise refused(f"the name {named(name)} is absolute", "make it with relative names")
    parts = [part for part in name.split(b"/") if part not in (b"", b".")]
    if b".." in parts:
        raise refused(f"the name {named(name)} holds `..`", "make it from inside the folder")
    if max(map(len, parts), default=0) > MAX_NAME:
        raise refused(f"{named(name)} has a name of over {MAX_NAME} bytes")
    if len(parts) > MAX_DEPTH:
        raise refused(f"{named(name)} is over {MAX_DEPTH} levels deep")
    if len(b"/".join(parts)) > MAX_PATH:
        raise refused(f"{named(name)} is a path of over {MAX_PATH} bytes")
    return parts


def _clamped(mtime_ns: int) -> int:
    return max(-(2**63), min(mtime_ns, 2**63 - 1))
