"""Run records. A run goes from `queued` through `running` to an end; each move commits with its event."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import sqlalchemy as sa

from roost import metrics
from roost.db.database import Database, Transaction
from roost.db.paging import page_by_age
from roost.db.tables import messages, runs
from roost.engine import history
from roost.engine.history import Entry
from roost.engine.sessions import find_session
from roost.engine.tickets import Ticket
from roost.errors import NotFound, RoostError
from roost.masking import mask
from roost.schema.base import ErrorDetail, Page, now
from roost.schema.events import RunFinished, RunStarted
from roost.schema.sessions import Message, Run, StopReason, Usage
from roost.schema.tools import Image, ToolResult
from roost.tools.approvals import Approvals
from roost.workspaces.events import EventLog
from roost.workspaces.leases import Among

UNFINISHED = runs.c.status.in_(["queued", "running", "waiting_approval"])


@dataclass(frozen=True)
class Outcome:
    status: Literal["completed", "failed", "cancelled"]
    output: str | None = None
    error: ErrorDetail | None = None
    stop_reason: StopReason | None = None

    @classmethod
    def failed(cls, error: RoostError, stop_reason: StopReason | None = None) -> Self:
        return cls("failed", error=mask(ErrorDetail.of(error)), stop_reason=stop_reason)


CANCELLED = Outcome("cancelled")


class Runs:
    def __init__(self, db: Database, log: EventLog, approvals: Approvals) -> None:
        self._db = db
        self._log = log
        self._approvals = approvals

    async def start(self, ticket: Ticket) -> tuple[Usage, float]:
        """Mark the run as running, unless it was before a restart. Returns the tokens and time it has had."""

        def change(tx: Transaction) -> tuple[Usage, float]:
            waiting = sa.update(runs).where(runs.c.id == ticket.run_id, runs.c.status == "queued")
            if tx.execute(waiting.values(status="running", started_at=now())).rowcount:
                self._log.append(tx, RunStarted(**ticket.ids))
            row = find_row(tx.connection, ticket.run_id)
            return _run(row).usage, row.active_s

        return await self._log.write(change)

    async def entries(self, ticket: Ticket) -> tuple[list[Entry], list[Entry]]:
        """Those of the session's earlier runs, and its own."""

        def query(connection: sa.Connection) -> tuple[list[Entry], list[Entry]]:
            find_row(connection, ticket.run_id)
            earlier = history.before_run(connection, ticket.session_id, ticket.number)
            return earlier, history.of_run(connection, ticket.run_id)

        return await self._db.read(query)

    async def finish(self, run_id: str, outcome: Outcome) -> None:
        """End the run, and its subagents' with it, unless it has ended or is deleted."""
        await self._log.write(lambda tx: self._finish(tx, run_id, outcome))

    async def unfinished(self, among: Among) -> list[sa.Row[Any]]:
        """In the order of their sessions. A subagent's is taken up by its parent."""
        wanted = UNFINISHED, runs.c.parent_run_id.is_(None), among(runs.c.workspace_id)
        query = sa.select(runs).where(*wanted).order_by(runs.c.number)
        return await self._db.read(lambda connection: list(connection.execute(query)))

    async def has_subagents_at_work(self, run_id: str) -> bool:
        query = sa.select(sa.exists().where(runs.c.parent_run_id == run_id, runs.c.status == "running"))
        return bool(await self._db.read(lambda connection: connection.scalar(query)))

    async def get(self, run_id: str) -> Run:
        return await self._db.read(lambda connection: _run(find_row(connection, run_id)))

    async def page(self, session_id: str, *, cursor: str | None, limit: int) -> Page[Run]:
        def query(connection: sa.Connection) -> Page[Run]:
            find_session(connection, session_id)
            owned = runs.c.session_id == session_id
            return page_by_age(connection, runs, owned, cursor=cursor, limit=limit, build=_run)

        return await self._db.read(query)

    async def steps(self, run_id: str, *, cursor: str | None, limit: int) -> Page[Message]:
        def query(connection: sa.Connection) -> Page[Message]:
            find_row(connection, run_id)
            return history.page(
                connection, runs.c.id == run_id, messages.c.step > 0, cursor=cursor, limit=limit
            )

        return await self._db.read(query)

    async def images(self, run_id: str, step: int) -> list[Image]:
        def query(connection: sa.Connection) -> list[Image]:
            find_row(connection, run_id)
            return history.images_of(connection, run_id, step)

        return await self._db.read(query)

    def _finish(self, tx: Transaction, run_id: str, outcome: Outcome) -> None:
        error = outcome.error.model_dump() if outcome.error else None
        ending = sa.update(runs).where(runs.c.id == run_id, UNFINISHED).returning(runs)
        if not (
            row := tx.execute(ending.values(vars(outcome) | {"error": error, "finished_at": now()})).first()
        ):
            return
        for child in tx.execute(sa.select(runs.c.id).where(runs.c.parent_run_id == run_id, UNFINISHED)).all():
            self._finish(tx, child.id, CANCELLED)
        self._approvals.cancel_for(tx, [run_id])
        _close_history(tx, run_id, outcome)
        tx.after_commit(metrics.RUNS[outcome.status].inc)
        self._log.append(tx, RunFinished(**Ticket.of(row).ids, **vars(outcome), usage=_run(row).usage))


def find_row(connection: sa.Connection, run_id: str) -> sa.Row[Any]:
    if row := connection.execute(sa.select(runs).where(runs.c.id == run_id)).first():
        return row
    raise NotFound(f"there is no run {run_id!r}", hint="GET /sessions/{id}/runs lists them")


def _close_history(tx: Transaction, run_id: str, outcome: Outcome) -> None:
    """Give every call a result, as every provider demands, and keep the messages that came too late."""
    if outcome.status == "completed":
        return
    ended = (
        "was cancelled"
        if outcome.status == "cancelled"
        else "was stopped"
        if outcome.stop_reason
        else "failed"
    )
    entries = history.of_run(tx.connection, run_id)
    last_step = entries[-1].step
    for pending in history.open_calls(entries):
        if pending.started:
            text = f"The run {ended} during this call, which was stopped. It may have partly run."
        else:
            text = f"Not run: the run {ended} before this call."
        history.save(tx, pending.answered(ToolResult(ok=False, text=text)), over=pending.started)
        last_step = max(last_step, pending.draft.step)
    history.take_steering(tx, run_id, last_step + 1)


def _run(row: sa.Row[Any]) -> Run:
    return Run.model_validate({**row._mapping, "usage": Usage.model_validate(row._mapping)})
