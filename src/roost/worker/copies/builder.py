"""From a guest's listings to a stored tree, reading only the files that have changed.

Listings come in a walk's order, for all folders or for some. Those that are not listed stay as the base has
them. Files are asked for in batches, so each folder is first compared and later, with its files in hand,
closed; memory holds one batch and the folders above it. A guest may make up any tree, so both have a bound,
and so has the weight of the result, which it could otherwise build up a little at each save.
"""

import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from roost.errors import Corrupt
from roost.guest import treewire
from roost.sandbox import trees as guest
from roost.sandbox.link import Link
from roost.sandbox.trees import Listed, Skip, Stat
from roost.store import trees
from roost.store.trees import EMPTY, ENTRY_WEIGHT, PIECE_WEIGHT, Entry, File, Folder, Id, Symlink, Tree
from roost.store.writer import Writer
from roost.worker.copies.statindex import Row, StatIndex

_BATCH = 2000
_BATCH_WEIGHT = 2 * 2**20
_BYTES_A_WEIGHT = 2**15
_LINK_WEIGHT, _LINKED_PIECE_WEIGHT, _MAX_LINK_WEIGHT = 256, 56, 64 * 2**20
"""Beyond the second, further names of a file are saved as files of their own."""
_MAX_SKIPS = 10_000


class NeedsWalk(Exception):
    """What changed cannot be told from the listed folders alone. It says why."""


@dataclass(frozen=True)
class Policy:
    home: bool
    whole: bool
    max_weight: int
    postpone: Callable[[bytes, int], bool]
    """Whether not to read the changed file at this path, of this size, yet."""
    just_filled: bool = False
    """Nothing has run since the base was written here, so what looks like the base's file is that file."""
    unsure: bool = False
    """Files may be changing in ways that this guest cannot see."""


@dataclass
class _Folder:
    path: bytes
    parent: "_Folder | None"
    mode: int
    mtime_ns: int
    base_id: Id
    base: Tree
    row: Row | None
    entries: dict[bytes, Entry]
    weight: int
    """The size of its listing, or about that; and more for large and sparse files."""
    stats: dict[bytes, Stat] | None = None
    """Unless it was not listed, or the listing was the same as last time. They leave out the `unchanged`."""
    unchanged: dict[bytes, bytes] = field(default_factory=dict)
    """The records that were the same as last time."""
    linked: deque[bytes] = field(default_factory=deque)
    """The files with several names that have yet to learn their first."""


class Builder:
    def __init__(
        self,
        link: Link,
        writer: Writer,
        index: StatIndex,
        base: Id,
        policy: Policy,
        advance: Callable[[int], None],
    ) -> None:
        self._link = link
        self._writer = writer
        self._index = index
        self._policy = policy
        self._advance = advance
        self._trail: list[_Folder] = []
        self._wanted: list[tuple[_Folder, bytes]] = []
        self._moves: list[tuple[_Folder, bool]] = []
        """The folders that were entered and left since the last batch."""
        self._first_names: dict[tuple[int, int], tuple[bytes, File]] = {}
        self._weight = self._left_weight = self._link_weight = 0
        """Of the folders in memory; of those among them that have been left; of the first names."""
        self._root = EMPTY
        self.skips: list[Skip] = []
        self.skip_reasons: set[str] = set()
        top = self._enter(b"", None, Folder(0, 0, base, 0, 0))
        self.max_weight = max(policy.max_weight, trees.weight(top.base))
        """A base that is heavier already may stay so, or nothing in it could be mended."""

    def build(self, reports: Iterable[Listed | Skip]) -> Id:
        for report in reports:
            if isinstance(report, Skip):
                self._skip(report)
            elif folder := self._reach(report.path):
                folder.mode, folder.mtime_ns = report.mode, report.mtime_ns
                self._weigh(folder, len(report.records) - folder.weight)
                self._compare(folder, report.records, report.enclosed)
            if max(len(self._wanted), len(self._moves)) >= _BATCH or self._left_weight >= _BATCH_WEIGHT:
                self._finish_batch()
        while self._trail:
            self._leave()
        self._finish_batch()
        return self._root

    def _reach(self, path: bytes) -> _Folder | None:
        """None if its parent has no such folder: it is newer, and the next checkpoint will hear of it."""
        while not trees.within(path, self._trail[-1].path):
            self._leave()
        for name in path.split(b"/")[len(self._trail) - 1 :] if path else ():
            parent = self._trail[-1]
            if not isinstance(entry := parent.entries.get(name), Folder):
                return None
            self._enter(trees.join(parent.path, name), parent, entry)
        return self._trail[-1]

    def _enter(self, path: bytes, parent: _Folder | None, entry: Folder) -> _Folder:
        row, base_id = self._index.get(self._key(path)), entry.tree
        try:
            blob = row.tree if row and trees.identify(row.tree) == base_id else None
            base = self._writer.tree(base_id, blob)
        except Corrupt:  # the copy is the better version, and is read afresh
            self._need_walk("a folder in the store is damaged")
            base_id, base = EMPTY, {}
        weight = len(base) * ENTRY_WEIGHT
        folder = _Folder(path, parent, entry.mode, entry.mtime_ns, base_id, base, row, dict(base), weight)
        self._trail.append(folder)
        self._moves.append((folder, True))
        self._weight += weight
        return folder

    def _leave(self) -> None:
        self._moves.append((folder := self._trail.pop(), False))
        self._left_weight += folder.weight

    def _weigh(self, folder: _Folder, more: int) -> None:
        folder.weight += more
        self._weight += more
        if self._weight - self._left_weight > self.max_weight:
            raise guest.too_wide(folder.path, home=self._policy.home)

    def _compare(self, folder: _Folder, records: bytes, enclosed: Mapping[bytes, bytes]) -> None:
        row = folder.row
        is_base = row is not None and trees.identify(row.tree) == folder.base_id
        if row and is_base and row.records == records and not row.linked:
            return
        old, new = guest.split(row.records) if row else {}, guest.split(records)
        old_tree = folder.base if is_base else trees.decode(row.tree) if row else {}
        folder.stats, folder.entries, folder.unchanged = {}, {}, {}
        may_keep = row and not row.linked
        for name, record in new.items():
            was = folder.base.get(name)
            if may_keep and was and old.get(name) == record and old_tree.get(name) == was:
                folder.entries[name], folder.unchanged[name] = was, record
            else:
                folder.stats[name] = guest.parse_one(record, folder.path)
        self._mind_links(folder, old, new)
        for name, now in folder.stats.items():
            was, mode = folder.base.get(name), stat.S_IMODE(now.mode)
            if stat.S_ISDIR(now.mode):
                inside = was if isinstance(was, Folder) else Folder(0, 0, EMPTY, 0, 0)
                folder.entries[name] = replace(inside, mode=mode, mtime_ns=now.mtime_ns)
            elif stat.S_ISLNK(now.mode):
                folder.entries[name] = Symlink(0o777, now.mtime_ns, now.target)
            elif isinstance(was, File) and self._is_same(
                was, now, old_tree.get(name) if old.get(name) == new[name] else None
            ):
                folder.entries[name] = replace(was, link=b"") if was.link and self._policy.whole else was
            elif self._policy.postpone(path := trees.join(folder.path, name), now.size):
                self._keep(folder, name)
            elif path in enclosed:
                self._take(folder, name, guest.Contents.of(enclosed[path]))
            else:
                self._wanted.append((folder, name))
        if self._policy.whole:
            folder.linked.extend(name for name, now in folder.stats.items() if now.shared)

    def _is_same(self, was: File, now: Stat, last_read: Entry | None) -> bool:
        """`last_read` is what the file held when it looked as it does now.

        The base's entry must vouch for it too: only what the head reaches is sure to be in the store.
        """
        if (was.mode, was.mtime_ns, was.size) != (stat.S_IMODE(now.mode), now.mtime_ns, now.size):
            return False
        unchanged = isinstance(last_read, File) and last_read.content == was.content
        return unchanged or self._policy.just_filled

    def _mind_links(self, folder: _Folder, old: dict[bytes, bytes], new: dict[bytes, bytes]) -> None:
        """A change to a file with several names is reported for one of them only."""
        assert folder.stats is not None
        pairs = (old, new), (new, old)
        changed = (
            record for one, other in pairs for name, record in one.items() if other.get(name) != record
        )
        if not self._policy.whole and any(guest.parse_one(each, folder.path).shared for each in changed):
            self._need_walk("a file with hard links changed")
        for name in folder.base.keys() - folder.unchanged.keys():
            now = folder.stats.get(name)
            if isinstance(folder.base[name], Folder) and not (now and stat.S_ISDIR(now.mode)):
                key = self._key(trees.join(folder.path, name))
                if not self._policy.whole and self._index.has_links(key):
                    self._need_walk("a folder with hard links was moved or deleted")
                self._index.drop(key)

    def _finish_batch(self) -> None:
        for start in range(0, len(self._wanted), _BATCH):
            self._read(self._wanted[start : start + _BATCH])
        for folder, entered in self._moves:
            if not entered:
                self._close(folder)
            elif folder.parent:
                self._name_links(folder.parent, before=trees.split(folder.path)[1])
        self._wanted, self._moves, self._left_weight = [], [], 0
        self._weight = sum(folder.weight for folder in self._trail)

    def _read(self, wanted: list[tuple[_Folder, bytes]]) -> None:
        paths = [trees.join(folder.path, name) for folder, name in wanted]
        with guest.read(self._link, paths, home=self._policy.home) as contents:
            for folder, name in wanted:
                self._take(folder, name, contents)

    def _take(self, folder: _Folder, name: bytes, contents: guest.Contents) -> None:
        assert folder.stats is not None
        if isinstance(found := contents.next(), Stat):
            pieces = self._weighed(folder, contents.pieces(found.size, self._advance))
            size, content = self._writer.add_content(pieces)
            folder.entries[name] = File(stat.S_IMODE(found.mode), found.mtime_ns, size, content)
            folder.stats[name] = _doubted(found) if self._policy.unsure or size != found.size else found
        elif found == treewire.UNREADABLE:
            self._skip(Skip(trees.join(folder.path, name), "unreadable"))
            self._keep(folder, name)
        else:
            folder.stats[name] = _doubted(folder.stats[name])

    def _weighed(self, folder: _Folder, pieces: Iterable[bytes | int]) -> Iterator[bytes | int]:
        """A file's entry grows with its chunks, and with its holes, which cost the guest nothing to send."""
        for piece in pieces:
            self._weigh(folder, PIECE_WEIGHT if isinstance(piece, int) else 1 + len(piece) // _BYTES_A_WEIGHT)
            yield piece

    def _keep(self, folder: _Folder, name: bytes) -> None:
        """Hold on to the last version of a file that was not read."""
        assert folder.stats is not None
        folder.stats[name] = _doubted(folder.stats[name])
        if isinstance(was := folder.base.get(name), File):
            folder.entries[name] = replace(was, link=b"")

    def _name_links(self, folder: _Folder, *, before: bytes | None = None) -> None:
        while folder.stats and folder.linked and (before is None or folder.linked[0] < before):
            name = folder.linked.popleft()
            if isinstance(entry := folder.entries.get(name), File):
                own, found = trees.join(folder.path, name), folder.stats[name]
                key = found.shared, found.inode
                if key not in self._first_names and self._link_weight < _MAX_LINK_WEIGHT:
                    self._first_names[key] = own, entry
                    self._link_weight += _LINK_WEIGHT + len(own) + _LINKED_PIECE_WEIGHT * len(entry.content)
                path, first = self._first_names.get(key, (own, entry))
                if path != own and first == entry:
                    folder.entries[name] = replace(entry, link=path)

    def _close(self, folder: _Folder) -> None:
        self._name_links(folder)
        blob, tree_id = b"", folder.base_id
        if folder.stats is not None or folder.entries != folder.base:
            blob = trees.encode(folder.entries)
            if (tree_id := trees.identify(blob)) != folder.base_id or folder.row is None:
                self._writer.add_encoded(blob)
            if tree_id != folder.base_id:  # it will be compared with the base
                self._writer.keep_at_hand(tree_id, folder.entries, blob)
        if folder.stats is not None and (folder.stats or folder.row):
            listed = folder.unchanged | {
                name: guest.record(name, each) for name, each in folder.stats.items()
            }
            records = b"".join(map(listed.__getitem__, sorted(listed)))
            row = Row(records, blob, any(each.shared for each in folder.stats.values()))
            if row != folder.row:
                self._index.put(self._key(folder.path), row)
        entry = trees.folder_of(folder.entries, tree_id, folder.mode, folder.mtime_ns)
        if entry.weight > self.max_weight:
            raise guest.too_wide(folder.path, home=self._policy.home)
        if folder.parent:
            folder.parent.entries[trees.split(folder.path)[1]] = entry
        else:
            self._root = tree_id

    def _skip(self, skip: Skip) -> None:
        self.skip_reasons.add(skip.reason)
        if len(self.skips) < _MAX_SKIPS:
            self.skips.append(Skip(skip.path[: 2 * trees.MAX_PATH], skip.reason))

    def _need_walk(self, cause: str) -> None:
        if not self._policy.whole:
            raise NeedsWalk(cause)

    def _key(self, path: bytes) -> bytes:
        return trees.join(b"home" if self._policy.home else b"workspace", path).rstrip(b"/") + b"/"


def _doubted(found: Stat) -> Stat:
    return found._replace(ctime_ns=treewire.UNSURE)
