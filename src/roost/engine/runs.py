"""Run records. A run goes from `queued` through `running` to an end; each move commits with its event."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import sqlalchemy as sa

from roost.db import idempotency
from roost.db.database import Database, Transaction
from roost.db.paging import page_by_age
from roost.db.tables import messages, runs
from roost.engine import history
from roost.engine.history import Entry
from roost.engine.sessions import find_session
from roost.engine.transcript import Ticket, Transcript
from roost.errors import NotFound
from roost.schema.base import ErrorDetail, Page, new_id, now
from roost.schema.events import RunFinished, RunQueued, RunStarted
from roost.schema.sessions import Accepted, Message, NewMessage, Run, Usage
from roost.schema.tools import ToolResult
from roost.workspaces.events import EventLog

_UNFINISHED = runs.c.status.in_(["queued", "running"])


@dataclass(frozen=True)
class Outcome:
    status: Literal["completed", "failed", "cancelled"]
    output: str | None = None
    error: ErrorDetail | None = None


class Runs:
    def __init__(self, db: Database, log: EventLog) -> None:
        self._db = db
        self._log = log

    async def create(
        self,
        session_id: str,
        request: NewMessage,
        *,
        idempotency_key: str | None,
        then: Callable[[Ticket], None],
    ) -> Accepted:
        """Queue a run for the message. `then` hears of new runs in the order in which they commit."""

        def change(tx: Transaction) -> Accepted:
            session = find_session(tx.connection, session_id)
            fresh = new_id("r")
            claimed = idempotency.claim(tx, idempotency_key, scope=session_id, request=request, new_id=fresh)
            if claimed != fresh:
                return Accepted(run_id=claimed, message_id=history.of_run(tx.connection, claimed)[0].id)
            last = tx.connection.scalar(
                sa.select(sa.func.max(runs.c.number)).where(runs.c.session_id == session_id)
            )
            ticket = Ticket(fresh, session_id, session.workspace_id, number=(last or 0) + 1)
            message = Entry(run_id=fresh, step=0, role="user", content=request.content)
            tx.execute(sa.insert(runs), _new_row(ticket))
            history.save(tx, message)
            self._log.append(tx, RunQueued(**ticket.ids, message_id=message.id))
            tx.after_commit(partial(then, ticket))
            return Accepted(run_id=fresh, message_id=message.id)

        return await self._log.write(change)

    async def start(self, ticket: Ticket) -> Transcript:
        """Mark the run as running, unless it was before a restart, and read where it stands."""

        def change(tx: Transaction) -> None:
            waiting = sa.update(runs).where(runs.c.id == ticket.run_id, runs.c.status == "queued")
            if tx.execute(waiting.values(status="running", started_at=now())).rowcount:
                self._log.append(tx, RunStarted(**ticket.ids))

        def query(connection: sa.Connection) -> Transcript:
            _find(connection, ticket.run_id)
            earlier = history.before_run(connection, ticket.session_id, ticket.number)
            return Transcript(self._log, ticket, earlier, history.of_run(connection, ticket.run_id))

        await self._log.write(change)
        return await self._db.read(query)

    async def finish(self, ticket: Ticket, outcome: Outcome) -> None:
        """End the run, unless it has ended or is deleted."""
        error = outcome.error.model_dump() if outcome.error else None
        ending = (
            sa.update(runs)
            .where(runs.c.id == ticket.run_id, _UNFINISHED)
            .values(status=outcome.status, output=outcome.output, error=error, finished_at=now())
            .returning(runs)
        )

        def change(tx: Transaction) -> None:
            if row := tx.execute(ending).first():
                _close_calls(tx, ticket, outcome)
                self._log.append(tx, RunFinished(**ticket.ids, **vars(outcome), usage=_run(row).usage))

        await self._log.write(change)

    async def unfinished(self) -> list[Ticket]:
        """The runs that are queued or running, in the order of their sessions."""
        columns = (runs.c.id, runs.c.session_id, runs.c.workspace_id, runs.c.number)
        query = sa.select(*columns).where(_UNFINISHED).order_by(runs.c.number)
        return await self._db.read(lambda connection: [Ticket(*row) for row in connection.execute(query)])

    async def get(self, run_id: str) -> Run:
        return await self._db.read(lambda connection: _find(connection, run_id))

    async def page(self, session_id: str, *, cursor: str | None, limit: int) -> Page[Run]:
        def query(connection: sa.Connection) -> Page[Run]:
            find_session(connection, session_id)
            owned = runs.c.session_id == session_id
            return page_by_age(connection, runs, owned, cursor=cursor, limit=limit, build=_run)

        return await self._db.read(query)

    async def steps(self, run_id: str, *, cursor: str | None, limit: int) -> Page[Message]:
        def query(connection: sa.Connection) -> Page[Message]:
            _find(connection, run_id)
            return history.page(
                connection, runs.c.id == run_id, messages.c.step > 0, cursor=cursor, limit=limit
            )

        return await self._db.read(query)


def _close_calls(tx: Transaction, ticket: Ticket, outcome: Outcome) -> None:
    """Give every call a result: no provider accepts a history in which one has none."""
    ended = "was cancelled" if outcome.status == "cancelled" else "failed"
    for pending in history.open_calls(history.of_run(tx.connection, ticket.run_id)):
        if pending.started:
            text = f"The run {ended} during this call, which was stopped. It may have partly run."
        else:
            text = f"Not run: the run {ended} before this call."
        history.save(tx, pending.answered(ToolResult(ok=False, text=text)))


def _new_row(ticket: Ticket) -> dict[str, object]:
    return {
        "id": ticket.run_id,
        "session_id": ticket.session_id,
        "workspace_id": ticket.workspace_id,
        "number": ticket.number,
        "status": "queued",
        "warnings": [],
        "input_tokens": 0,
        "output_tokens": 0,
        "created_at": now(),
    }


def _find(connection: sa.Connection, run_id: str) -> Run:
    if row := connection.execute(sa.select(runs).where(runs.c.id == run_id)).first():
        return _run(row)
    raise NotFound(f"there is no run {run_id!r}", hint="GET /sessions/{id}/runs lists them")


def _run(row: sa.Row[Any]) -> Run:
    usage = Usage(input_tokens=row.input_tokens, output_tokens=row.output_tokens)
    return Run.model_validate({**row._mapping, "sandbox_id": row.workspace_id, "usage": usage})
