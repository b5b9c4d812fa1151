"""Which runtimes are snapshots to E2B's API. They outlive their sandbox, as a workspace's own would not."""

from typing import NamedTuple

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.paging import page_by_age
from roost.db.tables import e2b_snapshots
from roost.schema.base import Page, now


class Entry(NamedTuple):
    runtime: str
    named: bool


def add(tx: Transaction, entry: Entry, sandbox_id: str) -> None:
    tx.execute(sa.delete(e2b_snapshots).where(e2b_snapshots.c.id == entry.runtime))
    row = {"id": entry.runtime, "named": entry.named, "sandbox_id": sandbox_id, "created_at": now()}
    tx.execute(sa.insert(e2b_snapshots), row)


def has(connection: sa.Connection, runtime: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(e2b_snapshots.c.id == runtime))))


def page(
    connection: sa.Connection, *, sandbox_id: str | None, runtime: str | None, cursor: str | None, limit: int
) -> Page[Entry]:
    wanted = {e2b_snapshots.c.sandbox_id: sandbox_id, e2b_snapshots.c.id: runtime}
    conditions = [column == value for column, value in wanted.items() if value is not None]
    return page_by_age(
        connection,
        e2b_snapshots,
        *conditions,
        cursor=cursor,
        limit=limit,
        build=lambda row: Entry(row.id, row.named),
    )
