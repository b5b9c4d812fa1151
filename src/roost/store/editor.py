"""Making a tree from another by changing it at some paths. Only the folders on the way are read."""

from __future__ import annotations

import time
from collections.abc import Iterable

from roost.store import trees
from roost.store.trees import EMPTY, Entry, Folder, Id, Tree
from roost.store.writer import Writer


class _Open:
    """A folder that is being changed."""

    def __init__(self, mode: int, mtime_ns: int, tree: Tree) -> None:
        self.mode = mode
        self.mtime_ns = mtime_ns
        self.entries: dict[bytes, Entry | _Open] = dict(tree)


class Editor:
    def __init__(self, writer: Writer, root: Id = EMPTY) -> None:
        self._writer = writer
        self._root = _Open(0, 0, writer.tree(root))

    def get(self, path: bytes) -> Entry | None:
        """Of a folder that has been opened, only the mode, the time and whether `count` is 0 are current."""
        parent, name = trees.split(path)
        entry = folder.entries.get(name) if (folder := self._reach(parent)) else None
        if isinstance(entry, _Open):
            return Folder(entry.mode, entry.mtime_ns, EMPTY, 0, len(entry.entries))
        return entry

    def put(self, path: bytes, entry: Entry | None) -> None:
        """Replace all that is at `path`. Parents are made, in place of any file or symlink on the way."""
        parent, name = trees.split(path)
        if entry is not None:
            self._make(parent).entries[name] = entry
        elif folder := self._reach(parent):
            folder.entries.pop(name, None)

    def put_folder(self, path: bytes, mode: int, mtime_ns: int) -> None:
        """Have a folder at `path`. One that is there keeps what it holds."""
        folder = self._make(path)
        folder.mode, folder.mtime_ns = mode, mtime_ns

    def save(self) -> Id:
        return self._writer.add_tree(self._closed(self._root))

    def _closed(self, folder: _Open) -> Tree:
        return {
            name: self._writer.add_folder(self._closed(entry), entry.mode, entry.mtime_ns)
            if isinstance(entry, _Open)
            else entry
            for name, entry in folder.entries.items()
        }

    def _reach(self, path: bytes) -> _Open | None:
        folder: _Open | None = self._root
        for name in path.split(b"/") if path else ():
            folder = folder and self._open(folder, name)
        return folder

    def _make(self, path: bytes) -> _Open:
        folder = self._root
        for name in path.split(b"/") if path else ():
            if (inner := self._open(folder, name)) is None:
                inner = folder.entries[name] = _Open(0o755, time.time_ns(), {})
            folder = inner
        return folder

    def _open(self, parent: _Open, name: bytes) -> _Open | None:
        entry = parent.entries.get(name)
        if isinstance(entry, Folder):
            entry = parent.entries[name] = _Open(entry.mode, entry.mtime_ns, self._writer.tree(entry.tree))
        return entry if isinstance(entry, _Open) else None


def graft(writer: Writer, onto: Id, source: Id, paths: Iterable[bytes]) -> Id:
    """`onto`, but at each of `paths` as `source` is, which may be absent."""
    editor = Editor(writer, onto)
    for path in paths:
        if not path:
            return source
        if (entry := trees.find(writer, source, path)) is not None:
            _bring_parents(editor, writer, source, path)
        editor.put(path, entry)
    return editor.save()


def _bring_parents(editor: Editor, writer: Writer, source: Id, path: bytes) -> None:
    parent = b""
    for name in path.split(b"/")[:-1]:
        parent = trees.join(parent, name)
        if not isinstance(editor.get(parent), Folder) and (theirs := trees.find(writer, source, parent)):
            editor.put_folder(parent, theirs.mode, theirs.mtime_ns)
