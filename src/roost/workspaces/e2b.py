"""What E2B's API knows of a workspace that it has made. No other workspace is a sandbox to that API.

One that is to be killed at its deadline has that as its `ttl_s`. One that is to pause has it here.
"""

from collections.abc import Mapping
from datetime import datetime
from itertools import islice
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import JsonValue

from roost.db import paging
from roost.db.database import Transaction
from roost.db.tables import e2b_sandboxes, workspaces
from roost.errors import NotFound
from roost.schema.base import Model, Page, now
from roost.schema.settings import MAX_TTL_S, Settings
from roost.workspaces.leases import Among, everywhere

Pause = Literal["processes", "files"]
"""What a pause keeps."""

_OWN = e2b_sandboxes.c
_JOINED = sa.select(e2b_sandboxes, workspaces.c.settings, workspaces.c.expires_at).join(workspaces)
_FIND = _JOINED.where(_OWN.workspace_id == sa.bindparam("id"))


class Terms(Model):
    """What its maker asked for."""

    timeout_s: float
    on_timeout: Pause | None = None
    """It is killed if None."""
    auto_resume: bool = False
    retention_s: int | None = None
    """How long it may stay paused."""
    public_ports: bool = True
    host_mask: str | None = None
    internet: bool | None = None
    volumes: dict[str, str] = {}
    """Their names by path."""
    network: dict[str, JsonValue] | None = None
    """As it was given, for telling back."""

    @property
    def paused_ttl_s(self) -> int | None:
        """E2B takes a century for `retention_s`, which is more than a `ttl_s` can say."""
        return self.retention_s if self.retention_s and self.retention_s <= MAX_TTL_S else None


class Record(Model):
    id: str
    template: str
    metadata: dict[str, str]
    terms: Terms
    started_at: datetime
    pauses_at: datetime | None
    paused_at: datetime | None
    pause: Pause | None
    """None while it runs."""
    lost_processes_at: datetime | None
    """When it last resumed without the processes that it had."""
    settings: Settings
    expires_at: datetime | None

    @property
    def deadline(self) -> datetime | None:
        """None if Roost's own API has lifted it."""
        ends = filter(None, (self.paused_at, self.pauses_at, self.expires_at))
        return min(ends, default=None)

    @property
    def wakes_by_itself(self) -> bool:
        return self.terms.auto_resume and self.pause == "processes"


def add(tx: Transaction, sandbox_id: str, template: str, metadata: Mapping[str, str], terms: Terms) -> None:
    if tx.execute(_FIND, {"id": sandbox_id}).first() is None:
        row = {"workspace_id": sandbox_id, "template": template, "metadata": dict(metadata)}
        tx.execute(sa.insert(e2b_sandboxes), row | {"terms": terms.model_dump(), "started_at": now()})


def update(tx: Transaction, sandbox_id: str, **columns: object) -> None:
    tx.execute(sa.update(e2b_sandboxes).where(_OWN.workspace_id == sandbox_id).values(columns))


def find(connection: sa.Connection, sandbox_id: str) -> Record:
    """One that has expired is gone, though the janitor may not have come by yet."""
    row = connection.execute(_FIND, {"id": sandbox_id}).first()
    if row is None or (row.expires_at and row.expires_at <= now()):
        raise NotFound(f"sandbox {sandbox_id[:100]!r} was not found", hint="it was killed, or has timed out")
    return _record(row)


def ids(connection: sa.Connection, among: Among = everywhere, *, only_running: bool = False) -> list[str]:
    query = sa.select(_OWN.workspace_id).where(among(_OWN.workspace_id))
    return list(connection.scalars(query.where(_OWN.pause.is_(None)) if only_running else query))


def due_to_pause(connection: sa.Connection, among: Among) -> list[str]:
    due = _OWN.pauses_at <= now(), among(_OWN.workspace_id)
    return list(connection.scalars(sa.select(_OWN.workspace_id).where(*due)))


def page(
    connection: sa.Connection,
    *,
    metadata: Mapping[str, str],
    paused: bool | None,
    template: str | None,
    since: datetime | None,
    newest_first: bool,
    cursor: str | None,
    limit: int,
) -> Page[Record]:
    order = (_OWN.started_at, _OWN.workspace_id)
    query = _JOINED.where(workspaces.c.expires_at.is_(None) | (workspaces.c.expires_at > now()))
    if paused is not None:
        query = query.where(_OWN.pause.is_not(None) if paused else _OWN.pause.is_(None))
    if template is not None:
        query = query.where(_OWN.template == template)
    if since is not None:
        query = query.where(_OWN.started_at >= since)
    if cursor is not None:
        place, last = sa.tuple_(*order), paging.position(cursor)
        query = query.where(place < last if newest_first else place > last)
    with connection.execute(
        query.order_by(*(each.desc() if newest_first else each for each in order))
    ) as rows:
        # Not in SQL, whose JSON paths cannot spell every key.
        found = [*islice((row for row in rows if metadata.items() <= row.metadata.items()), limit + 1)]
    records = [_record(row) for row in found[:limit]]
    more = paging.cursor_at(records[-1].started_at, records[-1].id) if len(found) > limit else None
    return Page(items=records, next_cursor=more)


def _record(row: sa.Row[Any]) -> Record:
    return Record.model_validate({**row._mapping, "id": row.workspace_id})
