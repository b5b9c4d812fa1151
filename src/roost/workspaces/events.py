"""One append-only log for each workspace, numbered without gaps.

An event that must commit with a change is appended in that change's transaction. The rest are emitted:
they wait for a moment and commit in a batch, which keeps the disk off the path of a command or a
token. Every append and every read takes the waiting events along, so the order is the order of the calls.
"""

import logging
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio
import sqlalchemy as sa
from pydantic import TypeAdapter

from roost.db.database import Database, Transaction
from roost.db.tables import events, workspaces
from roost.errors import NoSpace, NotFound
from roost.masking import mask
from roost.schema.base import MAX_PAGE
from roost.schema.events import Event

T = TypeVar("T")

logger = logging.getLogger(__name__)

_BATCH_S = 0.04
_UNWATCHED_BATCHES = 6
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_RESERVE = (
    sa.update(workspaces)
    .where(workspaces.c.id == sa.bindparam("workspace"), workspaces.c.parent_id.is_(None))
    .values(last_event=workspaces.c.last_event + sa.bindparam("count"))
    .returning(workspaces.c.last_event)
)
_PARENTS = sa.select(workspaces.c.id, workspaces.c.parent_id).where(
    workspaces.c.id.in_(sa.bindparam("ids", expanding=True)), workspaces.c.parent_id.is_not(None)
)


class EventLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: deque[Event] = deque()
        self._due = anyio.Event()
        self._flushing = 0
        self._news: WeakValueDictionary[str, anyio.Event] = WeakValueDictionary()

    def emit(self, event: Event) -> None:
        """Log `event` soon. A crash before then loses it, and leaves no gap."""
        self._waiting.append(event)
        self._due.set()

    async def write(self, change: Callable[[Transaction], T]) -> T:
        """Run a transaction in which `change` may call `append`."""
        batch = list(self._waiting)
        self._waiting.clear()

        def run(tx: Transaction) -> T | Exception:
            self.append(tx, *batch)
            if not batch:
                return change(tx)
            # The batch is other people's; it commits even if this change does not.
            try:
                with tx.connection.begin_nested():
                    return change(tx)
            except Exception as error:  # noqa: BLE001 - raised below, after the commit
                return error

        self._flushing += 1
        try:
            outcome = await self._db.write(run)
        finally:
            self._flushing -= 1
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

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
        tx.execute(sa.insert(events), [row for each in new for row in _rows([each], last[each.workspace_id])])

        def wake() -> None:
            for workspace_id in last:
                self._wake(workspace_id)

        tx.after_commit(wake)

    def _insert(self, tx: Transaction, workspace_id: str, batch: Sequence[Event]) -> bool:
        """False if the workspace has no log: it is deleted, or a child."""
        last = tx.execute(_RESERVE, {"workspace": workspace_id, "count": len(batch)}).scalar()
        if last is not None:
            tx.execute(sa.insert(events), list(_rows(batch, first=last - len(batch) + 1)))
            self.wake_followers(tx, workspace_id)
        return last is not None

    def wake_followers(self, tx: Transaction, workspace_id: str) -> None:
        tx.after_commit(partial(self._wake, workspace_id))

    async def flush(self) -> None:
        """Return once every event emitted so far is durable."""
        if self._waiting or self._flushing:
            await self.write(lambda tx: None)

    async def read(
        self, workspace_id: str, *, session_id: str | None = None, after: int = 0, limit: int = MAX_PAGE
    ) -> list[Event]:
        await self.flush()
        return await self._db.read(partial(_select, workspace_id, session_id, after, limit))

    async def follow(
        self, workspace_id: str, *, session_id: str | None = None, after: int = 0
    ) -> AsyncGenerator[Event, None]:
        """Every event past `after`, now and to come. Raises NotFound once the workspace is deleted."""
        while True:
            news = self._news.setdefault(workspace_id, anyio.Event())
            found = await self._db.read(partial(_select, workspace_id, session_id, after, MAX_PAGE))
            for event in found:
                yield event
                after = event.seq
            if len(found) < MAX_PAGE:
                await news.wait()

    def _wake(self, workspace_id: str) -> None:
        if news := self._news.pop(workspace_id, None):
            news.set()

    async def commit_batches(self) -> None:
        while True:
            await self._due.wait()
            for _ in range(_UNWATCHED_BATCHES):  # a read takes them along, so only a follower is in a hurry
                await anyio.sleep(_BATCH_S)
                if self._news:
                    break
            self._due = anyio.Event()
            try:
                await self.flush()
            except (NoSpace, sa.exc.OperationalError) as error:
                logger.error("some events could not be logged: %s", error)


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


def _rows(batch: Sequence[Event], first: int) -> Iterable[dict[str, object]]:
    for seq, event in enumerate(batch, first):
        body = mask(event).model_copy(update={"seq": seq}).model_dump_json()
        yield {"workspace_id": event.workspace_id, "seq": seq, "session_id": event.session_id, "body": body}


def _select(
    workspace_id: str, session_id: str | None, after: int, limit: int, connection: sa.Connection
) -> list[Event]:
    scope = events.c.workspace_id == workspace_id if session_id is None else events.c.session_id == session_id
    query = sa.select(events.c.body).where(scope, events.c.seq > after).order_by(events.c.seq).limit(limit)
    found = [_EVENT.validate_json(body) for body in connection.scalars(query)]
    if not found and not connection.scalar(sa.select(sa.exists().where(workspaces.c.id == workspace_id))):
        raise NotFound(f"workspace {workspace_id} was deleted", hint="its events went with it")
    return found
