"""Which pack holds which blob. Packs say so themselves, so this can be rebuilt."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import NamedTuple

import sqlalchemy as sa

from roost.db.database import Database, Transaction
from roost.db.prepared import Prepared
from roost.db.tables import blobs, packs, store
from roost.schema.base import now
from roost.store.packs import FULL, Slot
from roost.store.trees import Id

_AT_ONCE = 900
_WANTED = blobs.c.id.in_(sa.bindparam("ids", expanding=True))
_UNCONDEMNED = sa.select(blobs.c.id).join(packs).where(~packs.c.condemned)
_USABLE = _UNCONDEMNED.where(_WANTED)
_FEW = [f"id{number}" for number in range(12)]
"""Enough for most checkpoints."""
_FEW_USABLE = Prepared(_UNCONDEMNED.where(blobs.c.id.in_([sa.bindparam(name) for name in _FEW])))
_PLACES = (
    sa.select(blobs.c.pack_id, blobs.c.id, blobs.c.start, blobs.c.length)
    .join(packs)
    .where(_WANTED)
    .order_by(packs.c.condemned)
)
_SLOTS = (
    sa.select(blobs.c.pack_id, blobs.c.id, blobs.c.start, blobs.c.length)
    .where(blobs.c.pack_id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(blobs.c.pack_id, blobs.c.start)
)
_ADD_PACK, _ADD_BLOBS = Prepared(sa.insert(packs)), Prepared(sa.insert(blobs))
_NO_BACKUP = sa.select(sa.func.pg_try_advisory_xact_lock(sa.func.hashtext("roost backup")))


class Pack(NamedTuple):
    id: str
    size: int
    condemned: bool = False


class Place(NamedTuple):
    pack_id: str
    slot: Slot


class Index:
    def __init__(self, db: Database) -> None:
        self.db = db

    def store_id(self) -> str | None:
        """What ties this database to its bucket."""
        found: str | None = self.db.read_now(lambda connection: connection.scalar(sa.select(store.c.id)))
        return found

    def name_store(self, proposed: str) -> str:
        """Its id, which is the first that was ever `proposed`."""

        def change(tx: Transaction) -> str:
            if not (found := tx.connection.scalar(sa.select(store.c.id))):
                found = proposed
                tx.execute(sa.insert(store).values(id=found, deletions=0, purged=0))
            return str(found)

        return self.db.write_now(change)

    def usable(self, ids: Sequence[Id]) -> set[Id]:
        """Those that a writer need not store again."""
        if 0 < len(ids) <= len(_FEW):
            values = dict(zip(_FEW, cycle(ids)))
            return {row.id for row in self.db.read_now(partial(_FEW_USABLE.rows, values=values))}
        return self.db.read_now(lambda connection: {row[0] for row in _rows(connection, _USABLE, ids)})

    def places(self, ids: Sequence[Id]) -> dict[Id, list[Place]]:
        """Wherever each lies, condemned packs last."""

        def query(connection: sa.Connection) -> dict[Id, list[Place]]:
            found: dict[Id, list[Place]] = {}
            for pack_id, blob_id, start, length in _rows(connection, _PLACES, ids):
                found.setdefault(blob_id, []).append(Place(pack_id, Slot(blob_id, start, length)))
            return found

        return self.db.read_now(query)

    def packs(self) -> list[Pack]:
        """Oldest first."""
        query = sa.select(packs.c.id, packs.c.size, packs.c.condemned).order_by(packs.c.id)
        return self.db.read_now(lambda connection: [Pack(*row) for row in connection.execute(query)])

    def slots(self, pack_id: str) -> list[Slot]:
        return self._slots([pack_id])[pack_id]

    def with_slots(self, wanted: Iterable[Pack]) -> Iterator[dict[Pack, list[Slot]]]:
        """In their order, in groups of about a full pack's size. Most hold one checkpoint, and are small."""
        pending = deque(wanted)
        while pending:
            group, size = list[Pack](), 0
            while pending and size < FULL and len(group) < _AT_ONCE:
                group.append(pending.popleft())
                size += group[-1].size
            found = self._slots([pack.id for pack in group])
            yield {pack: found[pack.id] for pack in group}

    def _slots(self, pack_ids: Sequence[str]) -> dict[str, list[Slot]]:
        rows = self.db.read_now(lambda connection: connection.execute(_SLOTS, {"ids": pack_ids}).all())
        found: dict[str, list[Slot]] = {each: [] for each in pack_ids}
        for pack_id, *slot in rows:
            found[pack_id].append(Slot(*slot))
        return found

    def put(self, pack: Pack, slots: Iterable[Slot]) -> None:
        """List a pack anew, whatever was known of it."""

        def change(tx: Transaction) -> None:
            tx.execute(sa.delete(packs).where(packs.c.id == pack.id))
            add(tx, pack, slots)

        self.db.write_now(change)

    def condemn(self, pack_ids: Collection[str], condemned: bool = True) -> None:
        change = sa.update(packs).where(packs.c.id == sa.bindparam("pack")).values(condemned=condemned)
        if pack_ids:
            self.db.write_now(lambda tx: tx.execute(change, [{"pack": each} for each in pack_ids]))

    def forget(self, pack_ids: Collection[str]) -> None:
        change = sa.delete(packs).where(packs.c.id == sa.bindparam("pack"))
        if pack_ids:
            self.db.write_now(lambda tx: tx.execute(change, [{"pack": each} for each in pack_ids]))

    def is_being_backed_up(self) -> bool:
        """Whether someone holds the lock that docs/operations.md tells of."""
        return self.db.is_shared and not self.db.read_now(lambda connection: connection.scalar(_NO_BACKUP))

    def unpurged(self) -> int | None:
        """The number of the latest deletion, unless a collection has since left nothing of it."""
        query = sa.select(store.c.deletions).where(store.c.deletions > store.c.purged)
        deletion: int | None = self.db.read_now(lambda connection: connection.scalar(query))
        return deletion

    def purged(self, deletion: int) -> None:
        self.db.write_now(lambda tx: tx.execute(sa.update(store).values(purged=deletion)))


def add(tx: Transaction, pack: Pack, slots: Iterable[Slot]) -> None:
    _ADD_PACK.run(tx.connection, pack._asdict() | {"created_at": now()})
    if rows := [
        {"pack_id": pack.id, "id": id_, "start": start, "length": size} for id_, start, size in slots
    ]:
        _ADD_BLOBS.run(tx.connection, *rows)


def note_deletion(tx: Transaction) -> None:
    """Someone has deleted something, and the next collection is to leave no chunk of it."""
    tx.execute(sa.update(store).values(deletions=store.c.deletions + 1))


def _rows(connection: sa.Connection, query: sa.Executable, ids: Sequence[Id]) -> Iterator[sa.Row]:  # type: ignore[type-arg]
    for start in range(0, len(ids), _AT_ONCE):
        yield from connection.execute(query, {"ids": ids[start : start + _AT_ONCE]}).all()
