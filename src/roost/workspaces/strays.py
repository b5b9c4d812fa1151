"""Copies that lie on one worker's disk while their workspaces have gone on with another."""

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import strays


def add(tx: Transaction, disk: str, workspace_id: str, *, saved: bool) -> None:
    """If it is `saved`, the store has all that it holds."""
    drop(tx, disk, workspace_id)
    tx.execute(sa.insert(strays).values(disk=disk, workspace_id=workspace_id, saved=saved))


def on(connection: sa.Connection, disk: str) -> dict[str, bool]:
    """By workspace, whether it is saved."""
    return {row.workspace_id: row.saved for row in connection.execute(sa.select(strays).filter_by(disk=disk))}


def drop(tx: Transaction, disk: str, workspace_id: str) -> None:
    tx.execute(sa.delete(strays).filter_by(disk=disk, workspace_id=workspace_id))
