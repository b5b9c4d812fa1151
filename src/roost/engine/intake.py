"""Accepting work: a message, a compaction, an action, a retry, or a task for a subagent."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa

from roost.db import idempotency
from roost.db.database import Transaction
from roost.db.tables import runs, steering
from roost.engine import attachments, history
from roost.engine.history import Entry
from roost.engine.runs import UNFINISHED, find_row
from roost.engine.sessions import add_session, find_session
from roost.engine.tickets import Ticket
from roost.errors import Conflict
from roost.masking import mask
from roost.schema.base import Input, new_id, now
from roost.schema.events import RunDelegated, RunQueued, RunSteered
from roost.schema.sessions import (
    Accepted,
    NewActionRun,
    NewCompaction,
    NewMessage,
    NewSession,
    RunKind,
    RunLimits,
    Session,
    ToolCall,
)
from roost.workspaces.events import EventLog

_NO_LIMITS = RunLimits()


class Intake:
    def __init__(
        self, log: EventLog, *, has_model: bool, admit: Callable[[Ticket], None], steer: Callable[[str], None]
    ) -> None:
        """`admit` hears of new runs in the order in which they commit, and `steer` of those with news."""
        self._log = log
        self._has_model = has_model
        self._admit = admit
        self._steer = steer

    async def message(
        self, session_id: str, request: NewMessage, key: str | None
    ) -> tuple[Accepted, list[str]]:
        """Also returns the runs that it interrupts."""
        interrupted: list[str] = []

        def accept(tx: Transaction) -> Accepted:
            session = _open_session(tx, session_id)
            entry = attachments.attach(_entry("user", request.content), request.attachments, session.scope)
            unfinished = runs.c.session_id == session_id, UNFINISHED
            if request.when_busy == "interrupt":
                cancelling = sa.update(runs).where(*unfinished).values(interrupted=True).returning(runs.c.id)
                interrupted.extend(tx.connection.scalars(cancelling))
            elif request.when_busy == "steer":
                willing = runs.c.kind == "message", ~runs.c.closing, ~runs.c.interrupted
                if row := tx.execute(
                    sa.select(runs).where(*unfinished, *willing).order_by(runs.c.number)
                ).first():
                    return self._join(tx, Ticket.of(row), entry)
            return self._queue(tx, session, "message", [entry], limits=request.limits)

        return await self._once(accept, key, session_id, request), interrupted

    async def compaction(self, session_id: str, request: NewCompaction, key: str | None) -> Accepted:
        def accept(tx: Transaction) -> Accepted:
            entry = _entry("system", request.focus or "", silent=True)
            return self._queue(tx, _open_session(tx, session_id), "compaction", [entry])

        return await self._once(accept, key, f"{session_id}/compact", request)

    async def action(
        self, workspace_id: str, name: str, tool: str, request: NewActionRun, key: str | None
    ) -> Accepted:
        """In a session of its own, as if a model had called it."""

        def accept(tx: Transaction) -> Accepted:
            session = add_session(tx, new_id("s"), workspace_id, NewSession(title=f"Action {name}"))
            call = ToolCall(id=new_id("call_"), name=tool, arguments=json.dumps(request.input))
            entries = [_entry("user", f"Run the action {name}."), _entry("assistant", "", tool_calls=[call])]
            return self._queue(tx, session, "action", entries)

        return await self._once(accept, key, f"{workspace_id}/actions/{name}", request)

    async def retry(self, run_id: str, key: str | None) -> Accepted:
        def accept(tx: Transaction) -> Accepted:
            row = find_row(tx.connection, run_id)
            session = _open_session(tx, row.session_id)
            if row.status not in ("failed", "cancelled") or row.rewound:
                raise Conflict(
                    f"run {run_id} is {'rewound' if row.rewound else row.status}",
                    hint="only one that failed or was cancelled can be retried",
                )
            later = runs.c.session_id == session.id, runs.c.number > row.number, ~runs.c.rewound
            if tx.connection.scalar(sa.select(sa.exists().where(*later))):
                raise Conflict(
                    f"the session has gone on since run {run_id}", hint="send it a message instead"
                )
            entries = _again(tx.connection, row, session)
            return self._queue(tx, session, row.kind, entries, limits=Ticket.of(row).limits, retry_of=run_id)

        return await self._once(accept, key, f"{run_id}/retry", Input())

    async def task(self, parent: Ticket, call_id: str, agent: str, model: str | None, task: str) -> Ticket:
        """The run of a subagent. A call that is repeated finds the one that it began."""

        def change(tx: Transaction) -> Ticket:
            begun = sa.select(runs).where(
                runs.c.parent_run_id == parent.run_id, runs.c.parent_call_id == call_id
            )
            if not tx.execute(begun).first():
                wanted = NewSession(
                    title=mask(" ".join(task.replace("\0", "").split()))[:80], agent=agent, model=model
                )
                session = add_session(tx, new_id("s"), parent.workspace_id, wanted, parent=parent)
                lineage = {"parent_run_id": parent.run_id, "parent_call_id": call_id}
                child = self._add(tx, session, "message", [_entry("user", task)], _NO_LIMITS, lineage)[0]
                ids: dict[str, Any] = {"child_session_id": child.session_id, "child_run_id": child.run_id}
                self._log.append(tx, RunDelegated(**parent.ids, call_id=call_id, agent=agent, **ids))
            return Ticket.of(tx.execute(begun).one(), parent)

        return await self._log.write(change)

    async def _once(
        self, accept: Callable[[Transaction], Accepted], key: str | None, scope: str, request: Input
    ) -> Accepted:
        claim = idempotency.Claim(key, scope, request)

        def change(tx: Transaction) -> Accepted:
            if earlier := claim.earlier(tx.connection):
                run_id, _, message_id = earlier.partition(" ")
                find_row(tx.connection, run_id)
                return Accepted(run_id=run_id, message_id=message_id)
            accepted = accept(tx)
            claim.make(tx, f"{accepted.run_id} {accepted.message_id}")
            return accepted

        return await self._log.write(change)

    def _queue(
        self,
        tx: Transaction,
        session: Session,
        kind: RunKind,
        entries: Sequence[Entry],
        limits: RunLimits = _NO_LIMITS,
        retry_of: str | None = None,
    ) -> Accepted:
        ticket, first = self._add(tx, session, kind, entries, limits, {"retry_of": retry_of})
        tx.after_commit(partial(self._admit, ticket))
        return Accepted(run_id=ticket.run_id, message_id=first.id)

    def _add(
        self,
        tx: Transaction,
        session: Session,
        kind: RunKind,
        entries: Sequence[Entry],
        limits: RunLimits,
        more: dict[str, Any],
    ) -> tuple[Ticket, Entry]:
        last = tx.connection.scalar(
            sa.select(sa.func.max(runs.c.number)).where(runs.c.session_id == session.id)
        )
        own_fork = session.scope == "run" and kind == "message" and not session.parent_run_id
        row: dict[str, Any] = {
            "id": new_id("r"),
            "session_id": session.id,
            "workspace_id": session.workspace_id,
            "sandbox_id": new_id("w") if own_fork else session.sandbox_id,
            "number": (last or 0) + 1,
            "kind": kind,
            "status": "queued",
            "limits": limits.model_dump(exclude_none=True),
            "had_model": self._has_model,
            "warnings": [],
            "input_tokens": 0,
            "output_tokens": 0,
            "created_at": now(),
        }
        ticket = Ticket.of(tx.execute(sa.insert(runs).values(row | more).returning(runs)).one())
        for step, entry in enumerate(entries):
            history.save(tx, entry.model_copy(update={"run_id": ticket.run_id, "step": step}))
        self._log.append(tx, RunQueued(**ticket.ids, message_id=entries[0].id))
        return ticket, entries[0]

    def _join(self, tx: Transaction, ticket: Ticket, entry: Entry) -> Accepted:
        run_id = ticket.run_id
        last = tx.connection.scalar(
            sa.select(sa.func.max(steering.c.number)).where(steering.c.run_id == run_id)
        )
        body = entry.model_copy(update={"run_id": run_id}).model_dump_json()
        tx.execute(sa.insert(steering), {"run_id": run_id, "number": (last or 0) + 1, "body": body})
        self._log.append(tx, RunSteered(**ticket.ids, message_id=entry.id))
        tx.after_commit(partial(self._steer, run_id))
        return Accepted(run_id=run_id, message_id=entry.id)


def _entry(role: str, content: str, **facts: object) -> Entry:
    """Its run and its step are given later."""
    return Entry.model_validate({"run_id": "", "step": 0, "role": role, "content": mask(content)} | facts)


def _open_session(tx: Transaction, session_id: str) -> Session:
    session = find_session(tx.connection, session_id)
    if session.parent_run_id:
        raise Conflict(
            f"session {session_id} is a subagent's",
            hint=f"turn to the session of run {session.parent_run_id}",
        )
    return session


def _again(connection: sa.Connection, row: sa.Row[Any], session: Session) -> list[Entry]:
    """How a retry begins. It goes on from where the run ended, if there is anything to go on from."""
    entries = history.of_run(connection, row.id)
    if row.kind == "action":
        call = entries[1].tool_calls[0].model_copy(update={"id": new_id("call_")})
        return [_entry("user", entries[0].content), _entry("assistant", "", tool_calls=[call])]
    if row.kind == "compaction":
        return [_entry("system", entries[0].content, silent=True)]
    if row.started_at is None:
        return [_anew(each) for each in entries]
    if session.scope == "run":
        note = _entry(
            "system", "That attempt has ended, and its files are gone. Do the task again from the start."
        )
        return [note, *(_anew(each, undelivered=each.for_retry) for each in entries if each.for_retry)]
    if unheard := [_anew(each) for each in entries if each.undelivered]:
        return unheard
    last = next((each for each in reversed(entries) if not each.silent), None)
    return [_entry("system", "Go on from where you stopped.", silent=not (last and last.role == "assistant"))]


def _anew(entry: Entry, **facts: object) -> Entry:
    return entry.model_copy(update={"id": new_id("m"), "created_at": now()} | facts)
