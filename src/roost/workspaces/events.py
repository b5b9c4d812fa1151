"""One append-only log for each workspace, numbered without gaps.

An event that must commit with a change is appended in that change's transaction. The rest are emitted:
they wait for a moment and commit in a batch, which keeps the disk off the path of a command or a
token. Every append and every read takes the waiting events along, so the order is the order of the calls.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar, get_args
from weakref import WeakValueDictionary

import anyio
import sqlalchemy as sa
from pydantic import TypeAdapter

from roost.db.database import Database, Transaction, outcome_of
from roost.db.prepared import Prepared
from roost.db.tables import events, workspaces
from roost.errors import DatabaseUnavailable, NoSpace, NotFound
from roost.masking import mask
from roost.schema.base import MAX_PAGE, Page
from roost.schema.events import Event

T = TypeVar("T")

logger = logging.getLogger(__name__)

_BATCH_S = 0.04
_UNWATCHED_BATCH_S = 0.24
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_TYPES: list[str] = [each.model_fields["type"].default for each in get_args(get_args(Event)[0])]
_END = 2**63 - 1
_REMEMBERED_COMMITS = 16
_INSERT = Prepared(sa.insert(events))
_RESERVE = Prepared(
    sa.update(workspaces)
    .where(workspaces.c.id == sa.bindparam("workspace"), workspaces.c.parent_id.is_(None))
    .values(last_event=workspaces.c.last_event + sa.bindparam("count"))
    .returning(workspaces.c.last_event)
)
_PARENTS = sa.select(workspaces.c.id, workspaces.c.parent_id).where(
    workspaces.c.id.in_(sa.bindparam("ids", expanding=True)), workspaces.c.parent_id.is_not(None)
)


@dataclass
class Postponed:
    batch: list[Event]
    change: Callable[[Transaction], None]
    write: asyncio.Future[Any] = field(init=False)
    """From when it is begun."""


class _News:
    """A followed workspace's latest commits, which spare a follower who keeps up the database."""

    def __init__(self) -> None:
        self.count = 0
        self.arrival = asyncio.Event()
        self._latest: deque[Sequence[Event]] = deque(maxlen=_REMEMBERED_COMMITS)

    def add(self, batch: Sequence[Event] | None) -> None:
        if batch is None:
            self._latest.clear()
        else:
            self._latest.append(batch)
        self.count += 1
        self.arrival.set()
        self.arrival = asyncio.Event()

    def since(self, count: int | None) -> list[Event] | None:
        """None if that is not known here."""
        if count is None or (start := len(self._latest) - (self.count - count)) < 0:
            return None
        return [event for batch in islice(self._latest, start, None) for event in batch]


class EventLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: list[Event] = []
        self._waiting_since = 0.0
        self._due = anyio.Event()
        self._postponed: Postponed | None = None
        self._latest: asyncio.Future[Any] | None = None
        self._news: WeakValueDictionary[str, _News] = WeakValueDictionary()
        self.observer: Callable[[Transaction, str, Sequence[Event] | None], None] | None = None
        """Told of a workspace's new events within their transaction, and with None of its deletion."""
        self.hearers: set[Callable[[str | None], None]] = set()
        """Told after a commit whose log has grown or gone, and with None that any may have."""
        db.listen("events", self._hear)

    def emit(self, event: Event) -> None:
        """Log `event` soon. A crash before then loses it, and leaves no gap."""
        if not self._waiting:
            self._waiting_since = time.monotonic()
            self._due.set()
        self._waiting.append(event)

    async def write(self, change: Callable[[Transaction], T], *, after: Postponed | None = None) -> T:
        """Run a transaction in which `change` may call `append`. It fails if the one it comes `after` has."""
        if after and after is self._postponed:
            self._postponed, since = None, self._take_waiting()

            def both(tx: Transaction) -> T:
                after.change(tx)
                self.append(tx, *since)
                return change(tx)

            after.write = write = self._begin(after.batch, both)
        else:
            if after:
                await _success(after.write)
            self._begin_postponed()
            write = self._begin(self._take_waiting(), change)
        return await _success(write)

    def postpone(self, change: Callable[[Transaction], None]) -> Postponed:
        """Have `change` written as soon as the caller waits for anything. If that is a `write` which comes
        `after` it, the two are one transaction."""
        self._begin_postponed()
        self._postponed = Postponed(self._take_waiting(), change)
        asyncio.get_running_loop().call_soon(self._begin_postponed)
        return self._postponed

    def _begin_postponed(self) -> None:
        if due := self._postponed:
            self._postponed, due.write = None, self._begin(due.batch, due.change)

    def _take_waiting(self) -> list[Event]:
        batch, self._waiting = self._waiting, []
        return batch

    def _begin(self, batch: list[Event], change: Callable[[Transaction], T]) -> asyncio.Future[T | Exception]:
        def run(tx: Transaction) -> T | Exception:
            self.append(tx, *batch)
            if not batch:
                return change(tx)
            # The batch is other people's; it commits even if this change does not.
            try:
                with tx.savepoint():
                    return change(tx)
            except sa.exc.OperationalError:
                raise
            except Exception as error:  # noqa: BLE001 - raised below, after the commit
                return error

        write = self._latest = self._db.begin_write(run)
        return write

    def append(self, tx: Transaction, *new: Event) -> None:
        """Log events as part of `tx`, which `write` began. Those of a deleted workspace are dropped.

        A child's go to its parent's log.
        """
        ids = list({event.workspace_id for event in new})
        if not ids or (len(ids) == 1 and self._insert(tx, ids[0], new)):
            return
        parents = {row.id: row.parent_id for row in tx.execute(_PARENTS, {"ids": ids})}
        by_workspace = defaultdict(list)
        for event in new:
            if parent_id := parents.get(event.workspace_id):
                moved = {"workspace_id": parent_id, "sandbox_id": event.workspace_id}
                by_workspace[parent_id].append(event.model_copy(update=moved))
            else:
                by_workspace[event.workspace_id].append(event)
        for workspace_id, batch in by_workspace.items():
            self._insert(tx, workspace_id, batch)

    def append_to_each(self, tx: Transaction, new: Sequence[Event]) -> None:
        """`append` in two statements, for one event in each of many workspaces that are not children."""
        theirs = sa.update(workspaces).where(workspaces.c.id.in_([event.workspace_id for event in new]))
        reserve = theirs.values(last_event=workspaces.c.last_event + 1)
        last = {
            row.id: row.last_event
            for row in tx.execute(reserve.returning(workspaces.c.id, workspaces.c.last_event))
        }
        numbered = [_numbered(each, last[each.workspace_id]) for each in new]
        _INSERT.run(tx.connection, *map(_row, numbered))
        for each in numbered:
            self._observe(tx, each.workspace_id, [each])

        def wake() -> None:
            for each in numbered:
                self._wake(each.workspace_id, [each])

        tx.after_commit(wake)

    def _insert(self, tx: Transaction, workspace_id: str, batch: Sequence[Event]) -> bool:
        """False if the workspace has no log: it is deleted, or a child."""
        reserved = _RESERVE.first(tx.connection, {"workspace": workspace_id, "count": len(batch)})
        if reserved:
            first = reserved.last_event - len(batch) + 1
            numbered = [_numbered(each, seq) for seq, each in enumerate(batch, first)]
            _INSERT.run(tx.connection, *map(_row, numbered))
            self._observe(tx, workspace_id, numbered)
            tx.after_commit(partial(self._wake, workspace_id, numbered))
        return reserved is not None

    def _observe(self, tx: Transaction, workspace_id: str, batch: Sequence[Event] | None) -> None:
        tx.announce("events", workspace_id)
        if self.observer:
            self.observer(tx, workspace_id, batch)

    def note_deletion(self, tx: Transaction, workspace_id: str) -> None:
        """Call this while its log is still there. Its followers then look at the database."""
        self._observe(tx, workspace_id, None)
        tx.after_commit(partial(self._wake, workspace_id, None))

    async def flush(self) -> None:
        """Return once every event emitted so far is durable."""
        if self._waiting or self._postponed or (self._latest and not self._latest.done()):
            await self.write(lambda tx: None)

    async def read(
        self, workspace_id: str, *, session_id: str | None = None, after: int = 0, limit: int = MAX_PAGE
    ) -> list[Event]:
        await self.flush()
        return await self._db.read(partial(_select, workspace_id, session_id, after, limit))

    async def latest(self, workspace_id: str, *, prefix: str, before: int, limit: int) -> Page[Event]:
        """The newest first, of those whose type begins with `prefix`. A `before` of 0 is the log's end."""
        await self.flush()
        found = await self._db.read(partial(_select_latest, workspace_id, prefix, before, limit))
        return Page(items=found, next_cursor=str(found[-1].seq) if len(found) == limit else None)

    async def follow(
        self, workspace_id: str, *, session_id: str | None = None, after: int = 0
    ) -> AsyncGenerator[Event, None]:
        """Every event past `after`, now and to come. Raises NotFound once the workspace is deleted."""
        news, heard = self._news.setdefault(workspace_id, _News()), None
        while True:
            arrival, found, heard = news.arrival, news.since(heard), news.count
            if found is None:
                found = await self._db.read(partial(_select, workspace_id, session_id, after, MAX_PAGE))
                heard = heard if len(found) < MAX_PAGE else None
            for event in found:
                if event.seq > after and session_id in (None, event.session_id):
                    yield event
                    after = event.seq
            if heard is not None:
                await arrival.wait()

    def _wake(self, workspace_id: str, batch: Sequence[Event] | None) -> None:
        for hear in self.hearers:
            hear(workspace_id)
        if news := self._news.get(workspace_id):
            news.add(None if self._db.is_shared else batch)  # another process's events may lie before these

    def _hear(self, workspace_id: str | None) -> None:
        for hear in self.hearers if workspace_id is None else ():
            hear(None)
        for each in list(self._news) if workspace_id is None else [workspace_id]:
            self._wake(each, None)

    async def commit_batches(self) -> None:
        while True:
            if not self._waiting:  # a write may have taken them along
                self._due = anyio.Event()
                await self._due.wait()
            elif (left_s := self._patience_left_s()) > 0:
                await anyio.sleep(min(left_s, _BATCH_S))
            else:
                try:
                    await self.flush()
                except (NoSpace, DatabaseUnavailable, sa.exc.OperationalError) as error:
                    logger.error("some events could not be logged: %s", error)

    def _patience_left_s(self) -> float:
        """A read takes the waiting events along, so only a follower is in a hurry."""
        is_followed = self._news or self.hearers or self._db.is_shared
        return self._waiting_since + (_BATCH_S if is_followed else _UNWATCHED_BATCH_S) - time.monotonic()


@asynccontextmanager
async def open_event_log(db: Database) -> AsyncIterator[EventLog]:
    log = EventLog(db)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(log.commit_batches)
        try:
            yield log
        finally:
            tasks.cancel_scope.cancel()
            await log.flush()


async def _success(write: asyncio.Future[T | Exception]) -> T:
    if isinstance(outcome := await outcome_of(write), Exception):
        raise outcome
    return outcome


def parse(body: str) -> Event:
    return _EVENT.validate_json(body)


def _numbered(event: Event, seq: int) -> Event:
    return mask(event).model_copy(update={"seq": seq})


def _row(event: Event) -> dict[str, object]:
    place = {"workspace_id": event.workspace_id, "seq": event.seq, "session_id": event.session_id}
    return place | {"type": event.type, "body": event.model_dump_json()}


def _select(
    workspace_id: str, session_id: str | None, after: int, limit: int, connection: sa.Connection
) -> list[Event]:
    scope = events.c.workspace_id == workspace_id if session_id is None else events.c.session_id == session_id
    query = sa.select(events.c.body).where(scope, events.c.seq > after).order_by(events.c.seq).limit(limit)
    found = [*map(parse, connection.scalars(query))]
    if not found and not connection.scalar(sa.select(sa.exists().where(workspaces.c.id == workspace_id))):
        raise NotFound(f"workspace {workspace_id} was deleted", hint="its events went with it")
    return found


def _select_latest(
    workspace_id: str, prefix: str, before: int, limit: int, connection: sa.Connection
) -> list[Event]:
    if not any(each.startswith(prefix) for each in _TYPES):
        return []
    values = {"workspace": workspace_id, "before": before or _END, "limit": limit}
    return [*map(parse, connection.scalars(_latest(prefix), values))]


@cache
def _latest(prefix: str) -> sa.Select[str]:
    """The index has each type's events in order, so take the newest of each, and the newest of those."""
    own = events.c.workspace_id == sa.bindparam("workspace")
    limit = sa.bindparam("limit", type_=sa.Integer)

    def newest(*conditions: sa.ColumnElement[bool]) -> sa.Select[int]:
        query = sa.select(events.c.seq).where(own, events.c.seq < sa.bindparam("before"), *conditions)
        return sa.select(query.order_by(events.c.seq.desc()).limit(limit).subquery().c.seq)

    parts = (
        [newest(events.c.type == each) for each in _TYPES if each.startswith(prefix)]
        if prefix
        else [newest()]
    )
    chosen = sa.select(events.c.body).where(own, events.c.seq.in_(sa.union_all(*parts)))
    return chosen.order_by(events.c.seq.desc()).limit(limit)
