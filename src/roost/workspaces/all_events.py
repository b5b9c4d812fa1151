"""The event logs of all the workspaces that a caller can list, read as one.

Each log has its own numbers, and there is no order among them. So a page goes through them one after another,
and a stream begins at the present.
"""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import partial
from itertools import islice

import anyio
import sqlalchemy as sa

from roost.access.grants import Grant
from roost.db.database import Database
from roost.db.tables import events, workspaces
from roost.errors import InvalidRequest
from roost.schema.base import Page
from roost.schema.events import Event
from roost.workspaces.events import EventLog, parse
from roost.workspaces.records import listed_for

_LOGS_A_TURN = 20
_EVENTS_A_TURN = 200
"""Of one log, so that a flood in it holds up no other."""


async def page(
    db: Database, log: EventLog, grant: Grant | None, cursor: str | None, limit: int
) -> Page[Event]:
    order = (events.c.workspace_id, events.c.seq)
    query = sa.select(events.c.body).join(workspaces).where(listed_for(grant)).order_by(*order).limit(limit)
    if cursor is not None:
        if not (place := re.fullmatch(r"([a-z0-9]+)-([0-9]{1,18})", cursor)):
            raise InvalidRequest("the cursor is not one of this list", hint="pass `next_cursor` as it came")
        query = query.where(sa.tuple_(*order) > (place[1], int(place[2])))
    await log.flush()
    found = await db.read(lambda connection: [*map(parse, connection.scalars(query))])
    following = f"{found[-1].workspace_id}-{found[-1].seq}" if len(found) == limit else None
    return Page(items=found, next_cursor=following)


@asynccontextmanager
async def follow(db: Database, log: EventLog, grant: Grant | None) -> AsyncIterator[AsyncIterator[Event]]:
    """Every event from the start of the block on. A deleted workspace takes its unread ones along."""
    await log.flush()
    follower = _Follower(db, grant)
    log.hearers.add(follower.hear)
    try:
        async with aclosing(follower.events(await db.read(_ends))) as stream:
            yield stream
    finally:
        log.hearers.remove(follower.hear)


class _Follower:
    """It keeps only which logs have grown, so a slow reader costs no memory and misses nothing."""

    def __init__(self, db: Database, grant: Grant | None) -> None:
        self._db = db
        self._grant = grant
        self._grown: dict[str, None] = {}
        self._missed_news = False
        self._news = anyio.Event()

    def hear(self, workspace_id: str | None) -> None:
        if workspace_id is None:
            self._missed_news = True
        else:
            self._grown[workspace_id] = None
        self._news.set()

    async def events(self, places: dict[str, int]) -> AsyncGenerator[Event, None]:
        while True:
            if not (self._grown or self._missed_news):
                self._news = anyio.Event()
                await self._news.wait()
            if self._missed_news:
                self._missed_news = False
                ends = await self._db.read(_ends)
                self._grown |= {each: None for each, end in ends.items() if end != places.get(each)}
            turn = {each: places.pop(each, 0) for each in islice(self._grown, _LOGS_A_TURN)}
            for each in turn:
                del self._grown[each]
            found, ends = await self._db.read(partial(self._read, turn))
            reached = ends | {event.workspace_id: event.seq for event in found}
            places |= reached
            self._grown |= {each: None for each in ends if reached[each] < ends[each]}
            for event in found:
                yield event

    def _read(
        self, after: Mapping[str, int], connection: sa.Connection
    ) -> tuple[list[Event], dict[str, int]]:
        """What is the caller's to see, and where each log that is still there ends."""
        query = sa.select(workspaces.c.id, workspaces.c.last_event, listed_for(self._grant).label("shown"))
        logs = connection.execute(query.where(workspaces.c.id.in_(after))).all()
        found: list[Event] = []
        for each in (log.id for log in logs if log.shown):
            new = sa.select(events.c.body).where(events.c.workspace_id == each, events.c.seq > after[each])
            found += map(parse, connection.scalars(new.order_by(events.c.seq).limit(_EVENTS_A_TURN)))
        return found, {log.id: log.last_event for log in logs}


def _ends(connection: sa.Connection) -> dict[str, int]:
    rows = connection.execute(sa.select(workspaces.c.id, workspaces.c.last_event))
    return {row.id: row.last_event for row in rows}
