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
from roost.errors import NotFound
from roost.schema.base import Page, new_id, now
from roost.schema.events import Event, SessionDeleted
from roost.schema.sessions import Message, NewSession, Session
from roost.workspaces.events import EventLog


class Sessions:
    def __init__(self, db: Database, log: EventLog) -> None:
        self._db = db
        self._log = log

    async def create(self, workspace_id: str, request: NewSession, *, idempotency_key: str | None) -> Session:
        def change(tx: Transaction) -> Session:
            if not tx.connection.scalar(sa.select(sa.exists().where(workspaces.c.id == workspace_id))):
                raise NotFound(f"workspace {workspace_id} was deleted", hint="create another")
            fresh = new_id("s")
            claimed = idempotency.claim(
                tx, idempotency_key, scope=workspace_id, request=request, new_id=fresh
            )
            if claimed == fresh:
                row = {"id": fresh, "workspace_id": workspace_id, "title": request.title, "created_at": now()}
                tx.execute(sa.insert(sessions), row)
            return find_session(tx.connection, claimed)

        return await self._db.write(change)

    async def get(self, session_id: str) -> Session:
        return await self._db.read(lambda connection: find_session(connection, session_id))

    async def page(self, workspace_id: str, *, cursor: str | None, limit: int) -> Page[Session]:
        owned = sessions.c.workspace_id == workspace_id
        return await self._db.read(
            lambda connection: page_by_age(
                connection, sessions, owned, cursor=cursor, limit=limit, build=_session
            )
        )

    async def messages(self, session_id: str, *, cursor: str | None, limit: int) -> Page[Message]:
        def query(connection: sa.Connection) -> Page[Message]:
            find_session(connection, session_id)
            return history.page(connection, runs.c.session_id == session_id, cursor=cursor, limit=limit)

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
        """Delete it with its runs and messages. Its events stay, as part of the workspace's audit trail."""

        def change(tx: Transaction) -> None:
            session = find_session(tx.connection, session_id)
            tx.execute(sa.delete(sessions).where(sessions.c.id == session_id))
            self._log.append(tx, SessionDeleted(workspace_id=session.workspace_id, session_id=session_id))

        await self._log.write(change)


def find_session(connection: sa.Connection, session_id: str) -> Session:
    if row := connection.execute(sa.select(sessions).where(sessions.c.id == session_id)).first():
        return _session(row)
    raise NotFound(f"there is no session {session_id!r}", hint="GET /workspaces/{id}/sessions lists them")


def _session(row: sa.Row[Any]) -> Session:
    return Session.model_validate({**row._mapping, "sandbox_id": row.workspace_id})
