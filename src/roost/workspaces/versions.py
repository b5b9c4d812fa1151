"""Versions: when and why a workspace's environment changed, numbered from 1."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.paging import bad_cursor
from roost.db.prepared import Prepared
from roost.db.tables import versions
from roost.schema.base import Page, now
from roost.schema.snapshots import Version, VersionReason

_INSERT = Prepared(sa.insert(versions))


def add(
    tx: Transaction, workspace_id: str, reason: VersionReason, detail: str, snapshot_id: str | None = None
) -> int:
    number = 1 if reason == "created" else _last(tx.connection, workspace_id) + 1
    row = {"number": number, "reason": reason, "detail": detail, "snapshot_id": snapshot_id}
    _INSERT.run(tx.connection, row | {"workspace_id": workspace_id, "created_at": now()})
    return number


def _last(connection: sa.Connection, workspace_id: str) -> int:
    query = sa.select(sa.func.max(versions.c.number)).where(versions.c.workspace_id == workspace_id)
    return connection.scalar(query) or 0


def of_settings(names: Sequence[str], profile: str | None = None) -> tuple[VersionReason, str]:
    """The reason and the detail for a change of these settings, made in the workspace or in its profile."""
    source = f" (profile {profile})" if profile else ""
    return "image" if "image" in names else "settings", ", ".join(names) + source


def add_to_each(tx: Transaction, changes: Mapping[str, tuple[VersionReason, str]]) -> None:
    """For many workspaces at once, each with its own reason and detail."""
    last = sa.select(versions.c.workspace_id, sa.func.max(versions.c.number))
    found = tx.execute(last.where(versions.c.workspace_id.in_(changes)).group_by(versions.c.workspace_id))
    alike = {"snapshot_id": None, "created_at": now()}
    rows = [
        {"workspace_id": each, "number": number + 1, "reason": changes[each][0], "detail": changes[each][1]}
        for each, number in found
    ]
    tx.execute(sa.insert(versions), [row | alike for row in rows])


def page(connection: sa.Connection, workspace_id: str, *, cursor: str | None, limit: int) -> Page[Version]:
    if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise bad_cursor()
    query = sa.select(versions).where(
        versions.c.workspace_id == workspace_id, versions.c.number > int(cursor or 0)
    )
    rows = connection.execute(query.order_by(versions.c.number).limit(limit + 1))
    found = [Version.model_validate(row._mapping) for row in rows]
    return Page(items=found[:limit], next_cursor=str(found[limit - 1].number) if len(found) > limit else None)
