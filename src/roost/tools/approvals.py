"""Calls that wait for a person. The record is the truth, so a run that is resumed finds its answer there."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import anyio
import sqlalchemy as sa
from pydantic import JsonValue

from roost.db.database import Database, Transaction
from roost.db.paging import page_by_age
from roost.db.tables import approvals, runs
from roost.errors import Conflict, NotFound
from roost.schema.approvals import Approval, ApprovalStatus, Decision
from roost.schema.base import Page, now
from roost.schema.events import ApprovalDecided, ApprovalRequested
from roost.workspaces.events import EventLog
from roost.workspaces.leases import Among

_PENDING = approvals.c.status == "pending"


def key_of(run_id: str, call_id: str, arguments: dict[str, JsonValue]) -> str:
    """An answer holds for one call with exactly these arguments."""
    return hashlib.sha256(json.dumps([run_id, call_id, arguments], sort_keys=True).encode()).hexdigest()


class Approvals:
    def __init__(self, db: Database, log: EventLog) -> None:
        self._db = db
        self._log = log
        self._news: WeakValueDictionary[str, anyio.Event] = WeakValueDictionary()
        db.listen("approvals", self._hear)

    async def get(self, approval_id: str) -> Approval:
        return await self._db.read(partial(_get, approval_id=approval_id))

    async def by_key(self, key: str) -> Approval | None:
        row = await self._db.read(
            lambda connection: connection.execute(sa.select(approvals).where(approvals.c.key == key)).first()
        )
        return _approval(row) if row else None

    async def pending_for(self, run_id: str) -> list[str]:
        query = sa.select(approvals.c.id).where(_PENDING, approvals.c.run_id == run_id)
        return await self._db.read(lambda connection: list(connection.scalars(query)))

    async def page(
        self, *conditions: sa.ColumnElement[bool], cursor: str | None, limit: int
    ) -> Page[Approval]:
        return await self._db.read(
            lambda connection: page_by_age(
                connection, approvals, *conditions, cursor=cursor, limit=limit, build=_approval
            )
        )

    async def request(self, approval: Approval, key: str, *, asker_id: str | None) -> None:
        """`asker_id` is the run that makes the call, which may be a subagent's. Asking twice does no harm."""
        call = {
            name: getattr(approval, name) for name in ("via", "call_id", "tool", "arguments", "diff", "cause")
        }
        row = approval.model_dump(exclude=set(call)) | {"key": key, "asker_id": asker_id, "call": call}

        def change(tx: Transaction) -> None:
            if tx.connection.scalar(sa.select(sa.exists().where(approvals.c.key == key))):
                return
            tx.execute(sa.insert(approvals), row)
            waiting = runs.c.id.in_([approval.run_id, asker_id]), runs.c.status == "running"
            tx.execute(sa.update(runs).where(*waiting).values(status="waiting_approval"))
            self._log.append(
                tx, ApprovalRequested(**_ids(approval), tool=approval.tool, cause=approval.cause)
            )

        await self._log.write(change)

    async def answer(self, approval_id: str) -> Approval:
        """Wait until it is no longer pending."""
        while True:
            news = self._news.setdefault(approval_id, anyio.Event())
            if (approval := await self.get(approval_id)).status != "pending":
                return approval
            with anyio.move_on_after(_seconds_until(approval.expires_at)) as waiting:
                await news.wait()
            if waiting.cancelled_caught:
                await self._log.write(lambda tx: self.close(tx, [approvals.c.id == approval_id], "expired"))

    async def decide(self, approval_id: str, decision: Decision) -> Approval:
        """Saying the same again does no harm."""
        status: ApprovalStatus = "approved" if decision.decision == "approve" else "denied"

        def change(tx: Transaction) -> Approval:
            self.close(tx, [approvals.c.id == approval_id, approvals.c.expires_at <= now()], "expired")
            self.close(tx, [approvals.c.id == approval_id], status, decision.reason)
            return _get(tx.connection, approval_id)

        if (approval := await self._log.write(change)).status != status:
            raise Conflict(
                f"the call is no longer waiting: it was {approval.status}", hint="nothing was changed"
            )
        return approval

    async def abandon(self, approval_id: str) -> None:
        """Nobody waits for it any more."""
        await self._log.write(lambda tx: self.close(tx, [approvals.c.id == approval_id], "cancelled"))

    def abandon_all(self, tx: Transaction, among: Among) -> None:
        """Those that are not a run's, since their callers went with the process that had them."""
        self.close(tx, [approvals.c.run_id.is_(None), among(approvals.c.workspace_id)], "cancelled")

    def cancel_for(self, tx: Transaction, run_ids: Sequence[str]) -> None:
        self.close(tx, [approvals.c.asker_id.in_(run_ids)], "cancelled")

    def close(
        self,
        tx: Transaction,
        which: Sequence[sa.ColumnElement[bool]],
        status: ApprovalStatus,
        reason: str | None = None,
    ) -> None:
        closing = (
            sa.update(approvals)
            .where(_PENDING, *which)
            .values(status=status, reason=reason, decided_at=now())
        )
        for row in tx.execute(closing.returning(approvals)).all():
            still = sa.exists().where(
                _PENDING, (approvals.c.run_id == runs.c.id) | (approvals.c.asker_id == runs.c.id)
            )
            waiting = runs.c.id.in_([row.run_id, row.asker_id]), runs.c.status == "waiting_approval", ~still
            tx.execute(sa.update(runs).where(*waiting).values(status="running"))
            self._log.append(tx, ApprovalDecided(**_ids(_approval(row)), status=status, reason=reason))
            tx.after_commit(partial(self._wake, row.id))
            tx.announce("approvals", row.id)

    def _hear(self, approval_id: str | None) -> None:
        for each in list(self._news) if approval_id is None else [approval_id]:
            self._wake(each)

    def _wake(self, approval_id: str) -> None:
        if news := self._news.pop(approval_id, None):
            news.set()


def _ids(approval: Approval) -> dict[str, Any]:
    own = approval.sandbox_id if approval.sandbox_id != approval.workspace_id else None
    return approval.model_dump(include={"workspace_id", "session_id", "run_id"}) | {
        "approval_id": approval.id,
        "sandbox_id": own,
    }


def _seconds_until(moment: datetime | None) -> float | None:
    return None if moment is None else (moment - now()).total_seconds()


def _get(connection: sa.Connection, approval_id: str) -> Approval:
    if row := connection.execute(sa.select(approvals).where(approvals.c.id == approval_id)).first():
        return _approval(row)
    raise NotFound(
        f"there is no approval {approval_id!r}", hint="`roost approval list` shows those that wait"
    )


def _approval(row: sa.Row[Any]) -> Approval:
    return Approval.model_validate({**row._mapping, **row.call})
