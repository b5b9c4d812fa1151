"""What a run changed, and the tree in which that is taken back and nothing else is."""

from collections.abc import Iterable
from typing import NamedTuple

from roost.store import trees
from roost.store.changes import Change, alike, changes
from roost.store.editor import Editor
from roost.store.trees import Entry, Folder, Id, Trees
from roost.store.writer import Writer
from roost.workspaces.footprints import Footprint


class Edit(NamedTuple):
    change: Change
    contested: bool
    """Someone else had, or may have had, a hand in it while the run went on."""


def edits(source: Trees, footprints: Iterable[Footprint]) -> list[Edit]:
    """From each path as the run found it to how the run left it, in a walk's order."""
    found: dict[bytes, Edit] = {}
    for before, after, shared in footprints:
        for path, old, new in changes(source, before, after):
            if earlier := found.get(path):
                contested = shared or earlier.contested or not alike(earlier.change.new, old)
                found[path] = Edit(Change(path, earlier.change.old, new), contested)
            elif not alike(old, new):
                found[path] = Edit(Change(path, old, new), shared)
    in_order = (found[path] for path in sorted(found, key=trees.in_order))
    return [edit for edit in in_order if not alike(edit.change.old, edit.change.new)]


def without_repositories(
    source: Trees, wanted: list[Edit], left: Id, current: Id, *, force: bool
) -> tuple[list[Edit], list[bytes]]:
    """A `.git` is reverted whole or not at all, since half of one is damage. Returns the conflicting ones.

    With `force` they are reverted too, but keep their objects, on which later work may rest.
    """
    repositories = {repository_of(edit.change.path) for edit in wanted} - {b""}
    conflicts = {repository_of(edit.change.path) for edit in wanted if edit.contested} & repositories
    if repositories:
        conflicts |= {
            repository_of(each.path) for each in changes(source, left, current) if each.visible
        } & repositories

    def stays(change: Change) -> bool:
        repository = repository_of(change.path)
        an_object = change.old is None and trees.within(change.path, trees.join(repository, b"objects"))
        return repository in conflicts and (an_object or not force)

    return [edit for edit in wanted if not stays(edit.change)], sorted(conflicts)


def repository_of(path: bytes) -> bytes:
    """The `.git` that `path` is or lies in; empty if there is none."""
    names = trees.in_order(path)
    return b"/".join(names[: names.index(b".git") + 1]) if b".git" in names else b""


def reverted(writer: Writer, current: Id, wanted: list[Edit], *, force: bool) -> tuple[Id, list[bytes]]:
    """The tree, and the conflicts: paths that are not as the run left them. Only `force` touches those."""
    editor, conflicts = Editor(writer, current), set()
    due = []
    for (path, before, after), contested in reversed(wanted):  # what a folder holds goes before the folder
        now = editor.get(path)
        if alike(now, before):
            continue
        if isinstance(now, Folder) and isinstance(after, Folder) and before is None:
            if now.count == 0:  # else it stays, for the sake of what others have put there
                editor.put(path, None)
            continue
        occupied = isinstance(now, Folder) and now.count > 0 and not isinstance(before, Folder)
        if contested or occupied or not alike(now, after):
            conflicts.add(path)
            if not force:
                continue
        if before is None or type(now) is not type(before):
            editor.put(path, None)
        if before is not None:
            due.append((path, before))

    for path, before in reversed(due):
        if _is_barred(editor, path):
            conflicts.add(path)
            if not force:
                continue
        _put(editor, path, before)
    return editor.save(), sorted(conflicts, key=trees.in_order)


def _is_barred(editor: Editor, path: bytes) -> bool:
    """Whether a file or a symlink now stands where a folder above `path` was."""
    while path := trees.split(path)[0]:
        if (entry := editor.get(path)) is not None:
            return not isinstance(entry, Folder)
    return False


def _put(editor: Editor, path: bytes, entry: Entry) -> None:
    if isinstance(entry, Folder):  # what it held has edits of its own
        editor.put_folder(path, entry.mode, entry.mtime_ns)
    else:
        editor.put(path, entry)
