"""Reading the whole store, to find what is damaged and whose it is."""

from collections.abc import Iterator

from roost.errors import Corrupt
from roost.schema.store import Checked
from roost.store import packs, trees
from roost.store.buckets import Missing
from roost.store.index import Pack
from roost.store.marking import Pause, Root, Roots, chunks
from roost.store.store import PACKS, Store, key_of
from roost.store.trees import EMPTY, File, Folder, Id
from roost.store.writer import writing

_MAX_PROBLEMS = 200


def check(store: Store, roots: Roots, pause: Pause, *, rebuild: bool) -> Checked:
    """With `rebuild`, the index then lists exactly the blobs that the packs hold intact."""
    with store.tending:
        store.forget_cached()
        named = roots()  # before the packs, since those are listed before anything names them
        present = store.bucket.sizes(PACKS) if rebuild else {}
        store.holds.outwait(pause)
        listed = {pack.id for pack in store.index.packs()}
        unlisted = {key.partition("/")[2] for key in present if "." not in key} - listed

        survey = _Survey(store, rebuild)
        for pack_id in sorted(listed | unlisted):
            pause()
            survey.read(pack_id)
        problems = [*survey.problems, *survey.losses(named, pause)]
        if (more := len(problems) - _MAX_PROBLEMS) > 0:
            problems[_MAX_PROBLEMS:] = [f"and {more} more"]
        return Checked(
            ok=not problems,
            problems=problems,
            repairs=survey.repairs[:_MAX_PROBLEMS],
            packs=len(listed | unlisted),
            blobs=len(survey.intact),
            bytes=survey.size,
            roots=len(named),
        )


class _Survey:
    def __init__(self, store: Store, rebuild: bool) -> None:
        self._store = store
        self._rebuild = rebuild
        self._opener = packs.Opener()
        self._first_loss: dict[Id, bytes | None] = {EMPTY: None}
        self.intact: set[Id] = set()
        self.problems: list[str] = []
        self.repairs: list[str] = []
        self.size = 0

    def read(self, pack_id: str) -> None:
        index = self._store.index
        findings = self.repairs if self._rebuild else self.problems
        try:
            data = self._store.bucket.get(key_of(pack_id))
        except Missing:
            findings.append(f"pack {pack_id} is missing")
            index.forget([pack_id] if self._rebuild else [])
            return
        self.size += len(data)
        indexed, own = index.slots(pack_id), packs.table(data)
        good = [slot for slot in own or indexed if self._is_intact(slot, data, pack_id)]
        self.intact.update(slot.id for slot in (good if self._rebuild else set(good).intersection(indexed)))
        if own is None or len(good) < len(own) or not data.startswith(packs.MAGIC):
            findings.append(
                f"pack {pack_id} is damaged; {len(good)} of its {len(own or indexed)} blobs are intact"
            )
            if self._rebuild:
                self._salvage(pack_id, data, good)
        elif own != indexed:
            findings.append(f"the index is wrong about pack {pack_id}")
            if self._rebuild:
                index.put(Pack(pack_id, len(data)), good)

    def losses(self, roots: list[Root], pause: Pause) -> Iterator[str]:
        for root in roots:
            pause()
            if not self.intact.issuperset(chunks(root.content)):
                yield f"{root.what} has lost content"
            elif (path := self._loss_in(root.tree)) is not None:
                yield f"{root.what} has lost {trees.shown(path) or 'its top folder'}, and perhaps more"

    def _is_intact(self, slot: packs.Slot, data: bytes, pack_id: str) -> bool:
        try:
            self._opener.open(slot.id, memoryview(data)[slot.start : slot.start + slot.length], pack_id)
        except Corrupt:
            return False
        return True

    def _salvage(self, pack_id: str, data: bytes, good: list[packs.Slot]) -> None:
        """Put what is intact in a new pack, so that no writer takes the rest for stored."""
        with writing(self._store) as writer:
            for slot in good:
                writer.add_frame(slot.id, data[slot.start : slot.start + slot.length])
            writer.finish()
        self._store.index.forget([pack_id])
        self._store.bucket.put(f"damaged/{pack_id}", data)
        self._store.bucket.delete(key_of(pack_id))

    def _loss_in(self, tree_id: Id) -> bytes | None:
        """The first path in the tree that cannot be read."""
        if tree_id not in self._first_loss:
            self._first_loss[tree_id] = next(self._losses_in(tree_id), None)
        return self._first_loss[tree_id]

    def _losses_in(self, tree_id: Id) -> Iterator[bytes]:
        try:
            tree = self._store.tree(tree_id)
        except Corrupt:
            yield b""
            return
        for name, entry in tree.items():
            if isinstance(entry, File) and not self.intact.issuperset(chunks(entry.content)):
                yield name
            elif isinstance(entry, Folder) and (inner := self._loss_in(entry.tree)) is not None:
                yield trees.join(name, inner).rstrip(b"/")
