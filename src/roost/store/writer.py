"""Adding blobs to the store."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from roost.db.database import Transaction
from roost.store import index, packs, trees
from roost.store.chunks import cut
from roost.store.index import Pack
from roost.store.store import Store, key_of
from roost.store.trees import EMPTY, Content, Folder, Id, Tree

_BATCH_BYTES = 4 * 2**20
_BATCH_BLOBS = 900
_BATCHES_AHEAD = 6
"""Large files are gathered faster than they are compressed, and small ones slower. This evens that out."""
_HELD_TREE_BYTES = 32 * 2**20
_BYTES_AT_HAND = 2**19


class Writer:
    """For one thread at a time. What it adds is garbage until a record names it:

    with writing(store) as writer:
        tree = writer.add_tree(...)
        writer.seal()  # a crash up to here leaves garbage, never a broken record
        db.write(lambda tx: (writer.record(tx), name(tx, tree)))
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.stored = 0
        """The bytes that it has added to the bucket."""
        self._batch: dict[Id, bytes] = {}
        self._batch_size = 0
        self._trees: dict[Id, bytes] = {}
        """The store cannot read them before the index lists them."""
        self._trees_size = 0
        self._at_hand: dict[Id, Tree] = {EMPTY: {}}
        self._room_at_hand = _BYTES_AT_HAND
        self._zstd = packs.compressor()
        self._draft = packs.Draft()
        self._drafted: set[Id] = set()
        self._sealed: tuple[Pack, list[packs.Slot]] | None = None
        self._packer: ThreadPoolExecutor | None = None
        self._packing: deque[Future[None]] = deque()

    def add_content(self, pieces: Iterable[bytes | int]) -> tuple[int, Content]:
        """The size and the content of a file that is these bytes and runs of zeros."""
        size, content = 0, []
        for piece in cut(pieces):
            size += piece if isinstance(piece, int) else len(piece)
            content.append(piece if isinstance(piece, int) else self._add(piece))
        return size, tuple(content)

    def add_tree(self, tree: Tree) -> Id:
        return self.add_encoded(trees.encode(tree)) if tree else EMPTY

    def add_encoded(self, blob: bytes) -> Id:
        tree_id = trees.identify(blob)
        if tree_id != EMPTY:
            self._trees[tree_id] = blob
            self.store.remember(tree_id, blob)
            self._add(blob, tree_id)
            self._trees_size += len(blob)
            if self._trees_size > _HELD_TREE_BYTES:
                self.finish()
                self._trees, self._trees_size = {}, 0
        return tree_id

    def add_folder(self, tree: Tree, mode: int, mtime_ns: int) -> Folder:
        return trees.folder_of(tree, self.add_tree(tree), mode, mtime_ns)

    def add_frame(self, blob_id: Id, frame: bytes | memoryview) -> None:
        """Add a blob as another pack holds it, whether or not the store has it."""
        self._draft.add(blob_id, frame)
        self._drafted.add(blob_id)
        if len(self._draft.data) >= packs.FULL:
            self._upload()
            self._record_now()

    def keep_at_hand(self, tree_id: Id, tree: Tree, blob: bytes) -> None:
        """Spare `tree` the decoding of `blob`, while there is room. A small checkpoint's trees all fit."""
        if len(blob) <= self._room_at_hand:
            self._room_at_hand -= len(blob)
            self._at_hand[tree_id] = trees.ordered(tree)

    def tree(self, tree_id: Id, blob: bytes | None = None) -> Tree:
        """The caller may have its `blob`. Others may be given the same mapping."""
        if (tree := self._at_hand.get(tree_id)) is None:
            blob = blob or self._trees.get(tree_id) or self.store.tree_blob(tree_id)
            self.keep_at_hand(tree_id, tree := trees.decode(blob), blob)
        return tree

    def seal(self) -> None:
        """Make all that was added durable. `record` must follow."""
        self._await_packing()
        self._pack(self._take_batch())
        if self._draft.slots:
            self._upload()

    def record(self, tx: Transaction) -> None:
        """List the last pack. This is apart from `seal`, so that a small checkpoint commits only once."""
        if self._sealed:
            index.add(tx, *self._sealed)

    def finish(self) -> None:
        """`seal` and `record`, for a caller that has to read what it wrote before it names it."""
        self.seal()
        self._record_now()

    def close(self) -> None:
        if self._packer:
            self._packer.shutdown(cancel_futures=True)

    def _record_now(self) -> None:
        if self._sealed:
            self.store.index.db.write_now(self.record)
            self._sealed = None

    def _add(self, blob: bytes, blob_id: Id | None = None) -> Id:
        blob_id = blob_id or trees.identify(blob)
        if blob_id not in self._batch:
            self._batch[blob_id] = blob
            self._batch_size += len(blob)
            if self._batch_size >= _BATCH_BYTES or len(self._batch) >= _BATCH_BLOBS:
                self._await_packing(but=_BATCHES_AHEAD - 1)
                self._packer = self._packer or ThreadPoolExecutor(1, "packer")
                self._packing.append(self._packer.submit(self._pack, self._take_batch()))
        return blob_id

    def _take_batch(self) -> dict[Id, bytes]:
        batch, self._batch, self._batch_size = self._batch, {}, 0
        return batch

    def _await_packing(self, *, but: int = 0) -> None:
        while self._packing and (len(self._packing) > but or self._packing[0].done()):
            self._packing.popleft().result()

    def _pack(self, batch: dict[Id, bytes]) -> None:
        known = self._drafted | self.store.index.usable([*batch]) if batch else set()
        new = {blob_id: blob for blob_id, blob in batch.items() if blob_id not in known}
        if new:
            # In one call, so that the interpreter's lock changes hands once and not for every blob.
            frames = self._zstd.multi_compress_to_buffer(list(new.values()))
            for place, blob_id in enumerate(new):
                self.add_frame(blob_id, memoryview(frames[place]))  # type: ignore[arg-type]

    def _upload(self) -> None:
        draft, self._draft, self._drafted = self._draft, packs.Draft(), set()
        data = draft.finish()
        self.store.bucket.put(key_of(draft.id), data)
        self.stored += len(data)
        self._sealed = Pack(draft.id, len(data)), draft.slots


@contextmanager
def writing(store: Store) -> Iterator[Writer]:
    """A writer, whose blobs no collection deletes before the block ends. Entering does not block."""
    with store.holds.hold():
        writer = Writer(store)
        try:
            yield writer
        finally:
            writer.close()
