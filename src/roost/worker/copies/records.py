"""The durable record of each of this worker's copies, which lies outside the copy."""

from datetime import datetime
from functools import partial
from typing import Literal

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.prepared import Prepared
from roost.db.tables import copies
from roost.schema.base import Model
from roost.store.trees import Id
from roost.workspaces.leases import Among

_INSERT = Prepared(sa.insert(copies))
_UPDATE = Prepared(sa.update(copies).where(copies.c.workspace_id == sa.bindparam("workspace")))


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
    disk: str | None = None
    """In a cluster: that of the worker which made it, and has its stat index."""


class CopyRecords:
    """They are few and often asked for, so all are also held in memory."""

    def __init__(self) -> None:
        self.all: dict[str, CopyRecord] = {}

    def load(self, tx: Transaction, among: Among) -> dict[str, CopyRecord]:
        """As a write, so that it takes its turn with the changes."""
        rows = tx.execute(sa.select(copies).where(among(copies.c.workspace_id)))
        found = {row.workspace_id: CopyRecord.model_validate(row._mapping) for row in rows}
        tx.after_commit(lambda: self.all.update(found))
        return found

    def reload(self, tx: Transaction) -> None:
        """Another process that changes a profile takes back `flushed`, and nothing else."""
        flushed = [workspace_id for workspace_id, record in list(self.all.items()) if record.flushed]
        query = sa.select(copies.c.workspace_id).where(~copies.c.flushed)
        for workspace_id in set(tx.connection.scalars(query)).intersection(flushed) if flushed else ():
            tx.after_commit(partial(self._reopen, workspace_id))

    def _reopen(self, workspace_id: str) -> None:
        if record := self.all.get(workspace_id):
            self.all[workspace_id] = record.model_copy(update={"flushed": False})

    def put(self, tx: Transaction, workspace_id: str, record: CopyRecord) -> None:
        row = record.model_dump()
        if not _UPDATE.run(tx.connection, row | {"workspace": workspace_id}):
            _INSERT.run(tx.connection, row | {"workspace_id": workspace_id})
        tx.after_commit(lambda: self.all.update({workspace_id: record}))

    def drop(self, tx: Transaction, workspace_id: str) -> None:
        tx.execute(sa.delete(copies).where(copies.c.workspace_id == workspace_id))
        tx.after_commit(lambda: self.forget(workspace_id))

    def forget(self, workspace_id: str) -> None:
        self.all.pop(workspace_id, None)
