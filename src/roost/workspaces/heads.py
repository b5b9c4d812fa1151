"""Heads: each workspace's latest state in the store."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.prepared import Prepared
from roost.db.tables import heads
from roost.errors import Conflict, NotFound
from roost.store.trees import EMPTY, Id

_OWN = heads.c.workspace_id == sa.bindparam("id")
_INSERT = Prepared(sa.insert(heads))
_GET = Prepared(sa.select(heads.c.tree, heads.c.home, heads.c.epoch).where(_OWN))
_LOST_AT = sa.select(heads.c.lost_at).where(_OWN)
_ADVANCE = Prepared(
    sa.update(heads).where(
        _OWN, heads.c.tree == sa.bindparam("old_tree"), heads.c.epoch == sa.bindparam("old_epoch")
    )
)


class Head(NamedTuple):
    tree: Id = EMPTY
    home: Id = EMPTY
    epoch: int = 0
    """Goes up with each new copy, so that an earlier one can no longer move the head."""


def create(tx: Transaction, workspace_id: str, head: Head) -> None:
    _INSERT.run(tx.connection, {"workspace_id": workspace_id, **head._asdict()})


def get(connection: sa.Connection, workspace_id: str) -> Head:
    if row := _GET.first(connection, {"id": workspace_id}):
        return Head(*row)
    raise NotFound(f"workspace {workspace_id} was deleted", hint="`roost ws list` shows those that exist")


def advance(tx: Transaction, workspace_id: str, old: Head, new: Head) -> None:
    expected = {"id": workspace_id, "old_tree": old.tree, "old_epoch": old.epoch}
    if not _ADVANCE.run(tx.connection, expected | new._asdict()):
        get(tx.connection, workspace_id)
        raise Conflict(
            f"another copy of workspace {workspace_id} has taken this one's place",
            hint="stop its sandbox; the next start sets this copy aside",
        )


def note_loss(tx: Transaction, workspace_id: str, time: datetime) -> None:
    tx.execute(sa.update(heads).where(heads.c.workspace_id == workspace_id).values(lost_at=time))


def lost_at(connection: sa.Connection, workspace_id: str) -> datetime | None:
    """When a copy was last found gone, with changes that the head did not have."""
    time: datetime | None = connection.scalar(_LOST_AT, {"id": workspace_id})
    return time


def next_system(connection: sa.Connection, workspace_id: str) -> Id | None:
    """The stored system that a restore or a fork has left for the sandbox's next start."""
    query = sa.select(heads.c.next_system).where(heads.c.workspace_id == workspace_id)
    system: Id | None = connection.scalar(query)
    return system


def set_next_system(tx: Transaction, workspace_id: str, system: Id | None) -> None:
    tx.execute(sa.update(heads).where(heads.c.workspace_id == workspace_id).values(next_system=system))
