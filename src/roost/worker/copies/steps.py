"""The steps by which a guest turns one tree into another; `guest/fill.py` takes them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, tee

from msgspec.structs import replace

from roost.guest import treewire
from roost.sandbox.trees import Step
from roost.store import trees
from roost.store.changes import changes
from roost.store.store import Store
from roost.store.trees import Entry, File, Folder, Id, Symlink

Steps = Iterator[tuple[Step, Iterable[bytes | int]]]


def filling(store: Store, tree: Id, advance: Callable[[int], None]) -> Steps:
    """For an empty folder."""
    links: list[Step] = []
    stamps: list[Step] = []

    def made() -> Iterator[tuple[bytes, Entry]]:
        for path, entry in store.walk(tree):
            if isinstance(entry, Folder):
                stamps.append(_stamp(path, entry))
            if link := _link(store, tree, path, entry):
                links.append(link)
            else:
                yield path, entry

    yield from making(store, made(), advance)
    yield from bare([*links, *reversed(stamps)])


@dataclass
class Plan:
    """For a folder in use, in two halves. The first may fail, and changes nothing but the staging folder.

    The second reads no content and writes none. It follows from the two trees alone, and can be repeated.
    """

    checks: dict[bytes, None] = field(default_factory=dict)
    """The folders that have to be writable."""
    staged: list[tuple[bytes, Entry]] = field(default_factory=list)
    commit: list[Step] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(entry.size for _, entry in self.staged if isinstance(entry, File))

    def staging(self, store: Store, advance: Callable[[int], None]) -> Steps:
        yield from bare(Step(treewire.CHECK, path) for path in self.checks)
        yield from making(store, self.staged, advance)


def plan(store: Store, old: Id, new: Id, staging: bytes) -> Plan:
    result = Plan(staged=[(staging, Folder(0, 0, trees.EMPTY, 0, 0))])
    removals, moves, links, stamps = (list[Step]() for _ in range(4))
    new_folders: dict[bytes, bytes] = {}
    for path, was, now in changes(store, old, new):
        parent, name = trees.split(path)
        if isinstance(now, Folder):
            stamps.append(_stamp(path, now))
            if isinstance(was, Folder):
                continue
        if parent not in new_folders:
            result.checks[parent] = None
        if isinstance(was, Folder):
            removals.append(Step(treewire.RMDIR, path))
        if now is None:
            removals += [] if isinstance(was, Folder) else [Step(treewire.UNLINK, path)]
        elif link := _link(store, new, path, now):
            links.append(link)
        elif (
            isinstance(was, File)
            and isinstance(now, File)
            and (was.content, was.link) == (now.content, now.link)
        ):
            stamps.append(_stamp(path, now))
        else:
            # A new folder is staged with all that it holds, and moves in at once.
            place = (
                trees.join(new_folders[parent], name)
                if parent in new_folders
                else b"%s/%x" % (staging, len(moves))
            )
            result.staged.append((place, now))
            if parent not in new_folders:
                moves.append(Step(treewire.MOVE, path, argument=place))
            if isinstance(now, Folder):
                new_folders[path] = place
    result.commit = [*reversed(removals), *moves, *links, *reversed(stamps), Step(treewire.RMDIR, staging)]
    return result


def making(store: Store, entries: Iterable[tuple[bytes, Entry]], advance: Callable[[int], None]) -> Steps:
    entries, ahead = tee(entries)
    pieces = store.pieces(entry.content for _, entry in ahead if isinstance(entry, File))

    def counted(file: File) -> Iterator[bytes | int]:
        for piece in islice(pieces, len(file.content)):
            advance(piece if isinstance(piece, int) else len(piece))
            yield piece

    for path, entry in entries:
        match entry:
            case File():
                yield Step(treewire.FILE, path, entry.mode, entry.mtime_ns), counted(entry)
            case Symlink():
                yield Step(treewire.SYMLINK, path, entry.mode, entry.mtime_ns, entry.target), ()
            case Folder():
                yield Step(treewire.FOLDER, path), ()


def bare(steps: Iterable[Step]) -> Steps:
    return ((step, ()) for step in steps)


def _stamp(path: bytes, entry: Entry) -> Step:
    return Step(treewire.STAMP, path, entry.mode, entry.mtime_ns)


def _link(store: Store, tree: Id, path: bytes, entry: Entry) -> Step | None:
    """In a tree that was pieced together, the first name may be gone or hold another file."""
    if (
        isinstance(entry, File)
        and entry.link
        and trees.find(store, tree, entry.link) == replace(entry, link=b"")
    ):
        return Step(treewire.LINK, path, argument=entry.link)
    return None
