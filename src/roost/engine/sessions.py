"""Session records, and what a session has said and logged."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import sqlalchemy as sa

from roost.db import idempotency
from roost.db.database import Database, Transaction
from roost.db.paging import page_by_age
from roost.db.tables import runs, sessions, workspaces
from roost.engine import history
from roost.engine.tickets import Ticket
from roost.errors import Conflict, NotFound
from roost.schema.base import Page, new_id, now
from roost.schema.events import Event, SessionDeleted
from roost.schema.sessions import Message, NewSession, Session
from roost.workspaces.events import EventLog
from roost.workspaces.leases import Among


class Sessions:
    def __init__(self, db: Database, log: EventLog) -> None:
        self._db = db
        self._log = log

    async def create(self, workspace_id: str, request: NewSession, *, idempotency_key: str | None) -> Session:
        def change(tx: Transaction) -> Session:
            fresh = new_id("s")
            claimed = idempotency.claim(
                tx, idempotency_key, scope=workspace_id, request=request, new_id=fresh
            )
            if claimed == fresh:
                return add_session(tx, fresh, workspace_id, request)
            return find_session(tx.connection, claimed)

        return await self._db.write(change)

    async def get(self, session_id: str) -> Session:
        return await self._db.read(lambda connection: find_session(connection, session_id))

    async def page(self, workspace_id: str, *, cursor: str | None, limit: int) -> Page[Session]:
        """Those of subagents are left out."""
        owned = (sessions.c.workspace_id == workspace_id) & sessions.c.parent_run_id.is_(None)
        return await self._db.read(
            lambda connection: page_by_age(
                connection, sessions, owned, cursor=cursor, limit=limit, build=_session
            )
        )

    async def messages(self, session_id: str, *, cursor: str | None, limit: int) -> Page[Message]:
        def query(connection: sa.Connection) -> Page[Message]:
            find_session(connection, session_id)
            return history.page(
                connection, runs.c.session_id == session_id, ~runs.c.rewound, cursor=cursor, limit=limit
            )

        return await self._db.read(query)

    async def follow(self, session: Session, *, after: int) -> AsyncGenerator[Event, None]:
        """The session's events past `after`, now and to come, until it is deleted."""
        async with aclosing(
            self._log.follow(session.workspace_id, session_id=session.id, after=after)
        ) as events:
            async for event in events:
                yield event
                if isinstance(event, SessionDeleted):
                    return

    async def delete(self, session_id: str) -> None:
        """Delete it with its runs, messages and subagents. Its events stay, as the audit trail."""

        def change(tx: Transaction) -> None:
            workspace_id, doomed = find_session(tx.connection, session_id).workspace_id, [session_id]
            for each in doomed:
                own_runs = sa.select(runs.c.id).where(runs.c.session_id == each)
                doomed += tx.connection.scalars(
                    sa.select(sessions.c.id).where(sessions.c.parent_run_id.in_(own_runs))
                )
                tx.execute(sa.delete(sessions).where(sessions.c.id == each))
                self._log.append(tx, SessionDeleted(workspace_id=workspace_id, session_id=each))

        await self._log.write(change)

    async def abandoned_forks(self, among: Among) -> list[tuple[str, str | None]]:
        """Child workspaces that a crash has left behind, each with the run that it was made for, if any."""
        kin = sessions.c.workspace_id == workspaces.c.parent_id, sessions.c.parent_run_id.is_(None)
        its_runs = (*kin, runs.c.session_id == sessions.c.id, runs.c.sandbox_id == workspaces.c.id)
        query = sa.select(
            workspaces.c.id, sa.select(runs.c.id).where(*its_runs).limit(1).scalar_subquery()
        ).where(
            workspaces.c.parent_id.is_not(None),
            among(workspaces.c.id),
            ~sa.exists().where(*kin, sessions.c.sandbox_id == workspaces.c.id),
            ~sa.exists().where(*its_runs, runs.c.finished_at.is_(None)),
        )
        return await self._db.read(lambda connection: [(row[0], row[1]) for row in connection.execute(query)])


def add_session(
    tx: Transaction, session_id: str, workspace_id: str, request: NewSession, *, parent: Ticket | None = None
) -> Session:
    """A subagent's works on the files of its `parent`."""
    if not (
        owner := tx.execute(sa.select(workspaces.c.parent_id).where(workspaces.c.id == workspace_id)).first()
    ):
        raise NotFound(f"workspace {workspace_id} was deleted", hint="create another")
    if owner.parent_id:
        raise Conflict(
            f"{workspace_id} is the private fork of a session or a run",
            hint=f"use its parent, {owner.parent_id}",
        )
    row = request.model_dump() | {"id": session_id, "workspace_id": workspace_id, "created_at": now()}
    row["sandbox_id"] = new_id("w") if request.scope == "session" else workspace_id
    if parent:
        scope = find_session(tx.connection, parent.session_id).scope
        row |= {"sandbox_id": parent.sandbox_id, "parent_run_id": parent.run_id, "scope": scope}
    tx.execute(sa.insert(sessions), row)
    return find_session(tx.connection, session_id)


def find_session(connection: sa.Connection, session_id: str) -> Session:
    if row := connection.execute(sa.select(sessions).where(sessions.c.id == session_id)).first():
        return _session(row)
    raise NotFound(f"there is no session {session_id!r}", hint="GET /workspaces/{id}/sessions lists them")


def _session(row: sa.Row[Any]) -> Session:
    return Session.model_validate(row._mapping)
