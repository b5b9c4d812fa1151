"""What differs between two trees. Folders that they share are not read."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from roost.store import trees
from roost.store.trees import EMPTY, Entry, File, Folder, Id, Symlink, Trees


class Change(NamedTuple):
    path: bytes
    old: Entry | None
    new: Entry | None

    @property
    def word(self) -> Literal["added", "modified", "deleted"]:
        return "added" if self.old is None else "deleted" if self.new is None else "modified"

    @property
    def incidental(self) -> bool:
        """It only follows from other changes, as a folder's time does, or its coming with a file."""
        old, new = self.old, self.new
        if isinstance(old, Folder) and isinstance(new, Folder):
            return old.mode == new.mode
        only = old or new
        return not (old and new) and isinstance(only, Folder) and only.count > 0

    @property
    def visible(self) -> bool:
        """Whether a diff shows it. A new time alone is not shown."""
        return not self.incidental and not alike(self.old, self.new)


def changes(source: Trees, old: Id, new: Id, path: bytes = b"") -> Iterator[Change]:
    """Each entry that differs in any way, a folder before what it holds."""
    if old == new:
        return
    before, after = source.tree(old), source.tree(new)
    differing = [name for name, now in after.items() if before.get(name) != now]
    for name in sorted([*differing, *before.keys() - after.keys()]):
        inner, was, now = trees.join(path, name), before.get(name), after.get(name)
        yield Change(inner, was, now)
        yield from changes(source, _inside(was), _inside(now), inner)


def alike(first: Entry | None, second: Entry | None) -> bool:
    """The same but for times, hard links and what a folder holds."""
    match first, second:
        case File(), File():
            return (first.mode, first.content) == (second.mode, second.content)
        case Symlink(), Symlink():
            return first.target == second.target
        case Folder(), Folder():
            return first.mode == second.mode
        case _:
            return first is second


def _inside(entry: Entry | None) -> Id:
    return entry.tree if isinstance(entry, Folder) else EMPTY
