"""The durable record of each of this worker's copies, which lies outside the copy."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import copies
from roost.schema.base import Model
from roost.store.trees import Id


class Restoring(Model):
    """A restore that is under way, in enough detail to finish it after a crash."""

    phase: Literal["staging", "staged", "abandoned"] = "staging"
    staging: str
    """The folder, at the top of the workspace, in which the new files wait."""
    reason: Literal["restore", "import"]
    detail: str
    undoes: list[str]
    rewinds: bool = False
    """Those runs also leave their session's history."""
    snapshot_id: str
    """For the state that it leads to."""


class Remote(Model):
    """Where a copy is that is not on the worker's disk."""

    backend: str
    address: str


class CopyRecord(Model):
    state: Literal["filling", "ready", "restoring", "evicting"]
    """Only a `ready` copy is ever saved."""
    epoch: int
    flushed: bool
    """Nothing has run in it since all of it was saved. Its base is always the head."""
    used_at: datetime
    target: Id | None = None
    restore: Restoring | None = None
    remote: Remote | None = None
    target_system: Id | None = None


class CopyRecords:
    """They are few and often asked for, so all are also held in memory."""

    def __init__(self, connection: sa.Connection) -> None:
        rows = connection.execute(sa.select(copies))
        self.all = {row.workspace_id: CopyRecord.model_validate(row._mapping) for row in rows}

    def put(self, tx: Transaction, workspace_id: str, record: CopyRecord) -> None:
        row = record.model_dump()
        if not tx.execute(sa.update(copies).where(copies.c.workspace_id == workspace_id), row).rowcount:
            tx.execute(sa.insert(copies), row | {"workspace_id": workspace_id})
        tx.after_commit(lambda: self.all.update({workspace_id: record}))

    def drop(self, tx: Transaction, workspace_id: str) -> None:
        tx.execute(sa.delete(copies).where(copies.c.workspace_id == workspace_id))
        tx.after_commit(lambda: self.forget(workspace_id))

    def forget(self, workspace_id: str) -> None:
        self.all.pop(workspace_id, None)
