"""The store, and reading from it."""

import json
import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from roost.config import Config
from roost.db.database import Database
from roost.errors import Corrupt, InvalidConfig
from roost.store import trees
from roost.store.buckets import Bucket, Disk, Missing
from roost.store.holds import Holds
from roost.store.index import Index, Place
from roost.store.packs import Opener
from roost.store.trees import EMPTY, Content, Entry, Folder, Id, Tree

FORMAT = 1
PACKS = "packs"
MARKER = "store.json"

_STAKE = "begun-"
_CACHED_BYTES = 16 * 2**20
_KEEPING_BYTES = 200
"""What a place in the cache takes, which is more than many a tree does."""
_LOCATED_AT_ONCE = 900
_READ_AT_ONCE = 8 * 2**20
_TREES_AT_ONCE = 256


def open_store(config: Config, db: Database, holds: Holds | None = None) -> "Store":
    return Store(open_bucket(config), Index(db), holds)


def open_bucket(config: Config) -> Bucket:
    if folder := config.store_folder:
        # Half the reserve, so that a sandbox which has used up its room can still be saved and evicted.
        return Disk(folder, keep_free=config.reserve_mb * 2**19)

    from roost.store.s3 import S3

    return S3(str(config.store_url), config)


def key_of(pack_id: str) -> str:
    return f"{PACKS}/{pack_id}"


class Store:
    def __init__(self, bucket: Bucket, index: Index, holds: Holds | None = None) -> None:
        self._bucket = bucket
        self.url = bucket.url
        self.index = index
        self.holds = holds or Holds()
        self.tending = threading.Lock()
        """Held by a collection or a check. Writers and readers never wait for it."""
        self._ours = False
        self._lock = threading.Lock()
        self._cache: OrderedDict[Id, bytes] = OrderedDict()
        self._cached = 0

    @property
    def bucket(self) -> Bucket:
        """Only once it is known to be this database's: a collection would empty another's."""
        if not self._ours:
            self._claim()
        return self._bucket

    def tree(self, tree_id: Id) -> Tree:
        return {} if tree_id == EMPTY else trees.decode(self.tree_blob(tree_id))

    def tree_blob(self, tree_id: Id) -> bytes:
        if (blob := self._recall(tree_id)) is None:
            [blob] = self.read([tree_id])
            self.remember(tree_id, blob)
        return blob

    def remember(self, tree_id: Id, blob: bytes) -> None:
        """Spare the next reader of this tree a trip to the bucket."""
        with self._lock:
            if self._cache.pop(tree_id, None) is None:
                self._cached += _KEEPING_BYTES + len(blob)
            self._cache[tree_id] = blob
            while self._cached > _CACHED_BYTES:
                self._cached -= _KEEPING_BYTES + len(self._cache.popitem(last=False)[1])

    def forget_cached(self) -> None:
        with self._lock:
            self._cache.clear()
            self._cached = 0

    def prefetch(self, tree_ids: Iterable[Id]) -> None:
        """Read trees together that will be asked for one by one, for as long as the cache has room."""
        wanted = [each for each in islice(tree_ids, _TREES_AT_ONCE) if each != EMPTY]
        if missing := [each for each in wanted if self._recall(each) is None]:
            room = _CACHED_BYTES // 2
            for tree_id, blob in zip(missing, self.read(missing), strict=True):
                if (room := room - len(blob)) < 0:
                    break
                self.remember(tree_id, blob)

    def walk(self, tree_id: Id, path: bytes = b"") -> Iterator[tuple[bytes, Entry]]:
        """Every entry with its path, each folder before what it holds."""
        tree = self.tree(tree_id)
        self.prefetch(entry.tree for entry in tree.values() if isinstance(entry, Folder))
        for name, entry in tree.items():
            yield trees.join(path, name), entry
            if isinstance(entry, Folder):
                yield from self.walk(entry.tree, trees.join(path, name))

    def pieces(self, contents: Iterable[Content]) -> Iterator[bytes | int]:
        """One for each item of each content: its bytes, or the length of a hole. It reads ahead."""
        items = (item for content in contents for item in content)
        while batch := list(islice(items, _LOCATED_AT_ONCE)):
            chunks = self.read([item for item in batch if isinstance(item, bytes)])
            yield from (next(chunks) if isinstance(item, bytes) else item for item in batch)

    def read(self, ids: Sequence[Id]) -> Iterator[bytes]:
        """These blobs, in order, each checked against its hash."""
        places, opener = self.index.places(list(set(ids))), Opener()
        for batch in _by_size(ids, places):
            frames = self._frames(places[each][0] for each in batch if each in places)
            for blob_id in batch:
                try:
                    yield opener.open(blob_id, frames.get(blob_id, b""), "")
                except Corrupt:
                    yield self._from_anywhere(blob_id, opener)

    def _frames(self, places: Iterable[Place]) -> dict[Id, bytes]:
        by_pack: dict[str, dict[Id, range]] = {}
        for pack_id, slot in places:
            by_pack.setdefault(pack_id, {})[slot.id] = range(slot.start, slot.start + slot.length)
        frames: dict[Id, bytes] = {}
        for pack_id, spans in by_pack.items():
            try:
                frames.update(zip(spans, self.bucket.ranges(key_of(pack_id), [*spans.values()]), strict=True))
            except Missing:
                continue
        return frames

    def _from_anywhere(self, blob_id: Id, opener: Opener) -> bytes:
        """A collection may have moved it meanwhile, and a damaged blob may have a twin."""
        failure = Corrupt(f"the blob {blob_id.hex()[:16]} is missing from the store")
        for place in self.index.places([blob_id]).get(blob_id, []):
            try:
                return opener.open(blob_id, self._frames([place])[blob_id], place.pack_id)
            except KeyError:
                failure = Corrupt(f"the pack {place.pack_id} is missing from the store")
            except Corrupt as error:
                failure = error
        raise failure

    def _recall(self, tree_id: Id) -> bytes | None:
        with self._lock:
            if (blob := self._cache.get(tree_id)) is not None:
                self._cache.move_to_end(tree_id)
            return blob

    def _claim(self) -> None:
        with self._lock:
            try:
                marker = json.loads(self._bucket.get(MARKER))
                theirs, version = marker["id"], int(marker["format"])
            except Missing:
                theirs, version = self._mark(), FORMAT
            except (ValueError, KeyError, TypeError) as error:
                raise InvalidConfig(
                    f"{MARKER} in {self.url} is damaged", hint="delete it, and Roost writes it anew"
                ) from error
            if version > FORMAT:
                raise InvalidConfig(
                    f"the store at {self.url} has the newer format {version}", hint="upgrade Roost"
                )
            if theirs != self.index.store_id():
                raise InvalidConfig(
                    f"the store at {self.url} belongs to another database",
                    hint="give each data folder a store of its own, or put back its roost.db",
                )
            self._ours = True

    def _mark(self) -> str:
        known, present = {key_of(pack.id) for pack in self.index.packs()}, self._bucket.sizes(PACKS)
        if (known or present) and known.isdisjoint(present):
            raise InvalidConfig(
                f"the store at {self.url} is not the one that this database describes",
                hint="check store_url; to move a store, stop the server and copy all of it",
            )
        ours = (
            self._begin_together()
            if self.index.db.is_shared and not known
            else self.index.name_store(_new_id())
        )
        self._bucket.put(MARKER, json.dumps({"format": FORMAT, "id": ours}).encode())
        return ours

    def _begin_together(self) -> str:
        """No pack tells yet whether all of a cluster's processes have the same bucket, so a stake does."""
        self._bucket.put(f"{_STAKE}{(proposed := _new_id())}", b"")
        if (ours := self.index.name_store(proposed)) != proposed:
            self._bucket.delete(f"{_STAKE}{proposed}")
            try:
                self._bucket.get(f"{_STAKE}{ours}")
            except Missing:
                raise InvalidConfig(
                    f"the store at {self.url} is not the one that this cluster has begun",
                    hint="every process needs the same store_url, and a file:// one a disk that all share",
                ) from None
        return ours


def _new_id() -> str:
    return secrets.token_hex(16)


def _by_size(ids: Sequence[Id], places: dict[Id, list[Place]]) -> Iterator[list[Id]]:
    batch, size = [], 0
    for blob_id in ids:
        batch.append(blob_id)
        size += places[blob_id][0].slot.length if blob_id in places else 0
        if size >= _READ_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
