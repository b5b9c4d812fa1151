"""Snapshot records, and which checkpoints retention keeps."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from roost.config import Config
from roost.db.database import Transaction
from roost.db.paging import page_by_age
from roost.db.prepared import Prepared
from roost.db.tables import snapshots
from roost.errors import AlreadyExists, InvalidRequest, NotFound
from roost.schema.base import Page, now
from roost.schema.events import SnapshotCreated, SnapshotDeleted
from roost.schema.snapshots import NOW, Snapshot
from roost.store import index
from roost.store.trees import Id
from roost.workspaces.events import EventLog
from roost.workspaces.heads import Head

ID_PREFIX = "n"

_ID = re.compile(rf"{ID_PREFIX}[0-9a-f]{{16}}")
_REQUESTED = snapshots.c.reason == "requested"
_INSERT = Prepared(sa.insert(snapshots))
_SAFETY_KEPT = 20
_HOUR_S, _DAY_S = 3600, 86400


class Stored(NamedTuple):
    snapshot: Snapshot
    tree: Id
    home: Id
    system: Id | None


class Checkpoint(NamedTuple):
    id: str
    reason: str
    created_at: datetime


def add(tx: Transaction, log: EventLog, snapshot: Snapshot, head: Head, system: Id | None = None) -> None:
    row = snapshot.model_dump(include={"id", "workspace_id", "name", "reason", "created_at"})
    trees = {"tree": head.tree, "home": head.home, "system": system}
    _INSERT.run(tx.connection, row | trees | {"body": snapshot.model_dump_json()})
    facts = snapshot.model_dump(include={"workspace_id", "name", "reason", "changed"})
    log.append(tx, SnapshotCreated(snapshot_id=snapshot.id, **facts))


def check_name(connection: sa.Connection, workspace_id: str, name: str) -> None:
    if name == NOW or _ID.fullmatch(name):
        raise InvalidRequest(f"{name!r} cannot be a snapshot's name", hint="it has a meaning; choose another")
    if _first(connection, workspace_id, snapshots.c.name == name):
        raise AlreadyExists(
            f"there is already a snapshot called {name}", hint="delete it, or choose another name"
        )


def find(connection: sa.Connection, workspace_id: str, ref: str) -> Stored:
    if found := _first(connection, workspace_id, (snapshots.c.id == ref) | (snapshots.c.name == ref)):
        return found
    raise NotFound(
        f"the workspace has no snapshot {ref[:100]!r}",
        hint="`roost snapshot list` shows those that it has; old checkpoints are thinned",
    )


def landmark(connection: sa.Connection, workspace_id: str) -> Stored | None:
    """The last snapshot that was asked for; failing that, the one that the workspace began with."""
    if found := _first(connection, workspace_id, _REQUESTED, latest=True):
        return found
    first = _first(connection, workspace_id)
    return first if first and first.snapshot.reason in ("start", "fork") else None


def page(
    connection: sa.Connection, workspace_id: str, *, checkpoints: bool, cursor: str | None, limit: int
) -> Page[Snapshot]:
    conditions = [snapshots.c.workspace_id == workspace_id, sa.true() if checkpoints else _REQUESTED]
    return page_by_age(
        connection,
        snapshots,
        *conditions,
        cursor=cursor,
        limit=limit,
        build=lambda row: Snapshot.model_validate_json(row.body),
    )


def delete(tx: Transaction, log: EventLog, workspace_id: str, ref: str) -> None:
    snapshot_id = find(tx.connection, workspace_id, ref).snapshot.id
    tx.execute(sa.delete(snapshots).where(snapshots.c.id == snapshot_id))
    index.note_deletion(tx)
    log.append(tx, SnapshotDeleted(workspace_id=workspace_id, snapshot_id=snapshot_id))


def crowded(connection: sa.Connection, config: Config) -> list[str]:
    """The workspaces that have more checkpoints than are always kept."""
    query = sa.select(snapshots.c.workspace_id).where(~_REQUESTED).group_by(snapshots.c.workspace_id)
    return list(connection.scalars(query.having(sa.func.count() > config.keep_checkpoints)))


def thin(tx: Transaction, workspace_id: str, config: Config) -> None:
    columns = snapshots.c.id, snapshots.c.reason, snapshots.c.created_at
    query = sa.select(*columns).where(snapshots.c.workspace_id == workspace_id, ~_REQUESTED)
    found = [Checkpoint(*row) for row in tx.execute(query.order_by(snapshots.c.created_at))]
    kept = retained(found, now(), config.keep_checkpoints, timedelta(days=config.keep_days))
    if dropped := [{"gone": each.id} for each in found if each.id not in kept]:
        tx.execute(sa.delete(snapshots).where(snapshots.c.id == sa.bindparam("gone")), dropped)


def retained(oldest_first: Sequence[Checkpoint], at: datetime, latest: int, span: timedelta) -> set[str]:
    """The `latest`; and within `span` each day's first, each of the last 24 hours', and the safeties."""
    recent = [each for each in oldest_first if at - each.created_at < span]
    firsts: dict[tuple[int, float], str] = {}
    for each in recent:
        period = _HOUR_S if at - each.created_at < timedelta(days=1) else _DAY_S
        firsts.setdefault((period, each.created_at.timestamp() // period), each.id)
    safeties = [each.id for each in recent if each.reason == "safety"][-_SAFETY_KEPT:]
    return {*(each.id for each in oldest_first[-latest:]), *firsts.values(), *safeties}


def _first(
    connection: sa.Connection, workspace_id: str, *conditions: sa.ColumnElement[bool], latest: bool = False
) -> Stored | None:
    query = sa.select(snapshots).where(snapshots.c.workspace_id == workspace_id, *conditions)
    order = snapshots.c.created_at.desc() if latest else snapshots.c.created_at.asc()
    row = connection.execute(query.order_by(order).limit(1)).first()
    return Stored(Snapshot.model_validate_json(row.body), row.tree, row.home, row.system) if row else None
