"""Bringing events to one plugin: in order within a workspace, and at least once.

Nothing polls. A workspace has a task only while it has news, and its cursor moves only once the plugin has
answered. An event that the plugin fails to take holds up its own workspace, and no other.

In a cluster the database outlasts the plugin's disk. So there a cursor also waits until the store has the
plugin's data, and what is lost with a steward is brought again.
"""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from datetime import timedelta
from functools import partial

import anyio
from anyio.abc import TaskGroup

from roost.db.database import Database
from roost.errors import McpServerError, RoostError
from roost.extensions.plugins import backlog, cursors
from roost.extensions.plugins.process import Process
from roost.masking import mask
from roost.schema.base import now
from roost.schema.events import Event
from roost.workspaces.events import EventLog

logger = logging.getLogger(__name__)

_AT_ONCE = 8
_SLOT_S = 1
_AFTER_DELETION = timedelta(days=1)
_PAGE = 200
_SIFT_EVERY_S = 0.05
_MOST_SIFTED = 5000
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60


class Courier:
    def __init__(self, db: Database, log: EventLog, process: Process) -> None:
        self._db = db
        self._log = log
        self._process = process
        self._plugin = process.record.name
        self._slots = anyio.Semaphore(_AT_ONCE)
        self._news: set[str] = set()
        """The workspaces that must be looked at, or looked at again."""
        self._arrival = anyio.Event()
        self._served: set[str] = set()
        self._rumours: set[str | None] = {None}
        """The workspaces that may have news. None is any."""
        self._rumoured = anyio.Event()
        self.failures: dict[str, str] = {}
        """Why each workspace that is held up is so."""

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._sift)
            while True:
                self._arrival = anyio.Event()
                for workspace_id in self._news - self._served:
                    self._served.add(workspace_id)
                    tasks.start_soon(self._serve, workspace_id, tasks)
                await self._arrival.wait()

    def nudge(self, workspace_id: str) -> None:
        """Say that the workspace has an event of interest, or has been deleted."""
        self._news.add(workspace_id)
        if workspace_id not in self._served:
            self._arrival.set()

    def hint(self, workspace_id: str | None) -> None:
        """Say that some process has logged something for the workspace, or with None for any."""
        self._rumours.add(workspace_id)
        self._rumoured.set()

    async def _sift(self) -> None:
        """Most of a cluster's events are none of this plugin's business, and one query tells for many."""
        listens = bool(self._process.record.manifest.event_types)
        while True:
            rumours, self._rumours, self._rumoured = self._rumours, set(), anyio.Event()
            among = None if None in rumours or len(rumours) > _MOST_SIFTED else [*filter(None, rumours)]
            behind = partial(cursors.behind, plugin=self._plugin, among=among, listens=listens)
            for workspace_id in await self._db.read(behind):
                self.nudge(workspace_id)
            await anyio.sleep(_SIFT_EVERY_S)
            await self._rumoured.wait()

    async def _serve(self, workspace_id: str, tasks: TaskGroup) -> None:
        pause_s = _FIRST_PAUSE_S
        while workspace_id in self._news:
            try:
                async with self._slot(tasks):
                    self._news.remove(workspace_id)
                    if not await self._deliver_some(workspace_id):
                        self._news.add(workspace_id)
                self.failures.pop(workspace_id, None)
            except Exception as error:  # a bug must cost one attempt, not the server
                if not isinstance(error, RoostError):
                    logger.exception("events could not be brought to the plugin %s", self._plugin)
                again = workspace_id in self.failures
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S) if again else _FIRST_PAUSE_S
                self.failures[workspace_id] = mask(str(error))
                self._news.add(workspace_id)
                await anyio.sleep(pause_s)
        self._served.remove(workspace_id)

    @asynccontextmanager
    async def _slot(self, tasks: TaskGroup) -> AsyncIterator[None]:
        """It is lent only for a while, or a few calls that hang would hold up every workspace."""
        done = anyio.Event()

        async def give_back() -> None:
            with anyio.move_on_after(_SLOT_S):
                await done.wait()
            self._slots.release()

        await self._slots.acquire()
        tasks.start_soon(give_back)
        try:
            yield
        finally:
            done.set()

    async def _deliver_some(self, workspace_id: str) -> bool:
        """Whether that was all."""
        place = cursors.Place(plugin=self._plugin, workspace_id=workspace_id)
        cursor = await self._db.read(partial(cursors.get, **place))
        if cursor and cursor.deleted_at:
            return await self._wind_up(place, cursor, overdue=now() > cursor.deleted_at + _AFTER_DELETION)
        if cursor is None or cursor.seq is None:
            return True
        events = await self._log.read(workspace_id, after=cursor.seq, limit=_PAGE)
        # Had it been unbound before that read, some of these would not be the plugin's to hear.
        unchanged = cursor == await self._db.read(partial(cursors.get, **place))
        return unchanged and await self._bring(events, place, cursor)

    async def _wind_up(self, place: cursors.Place, cursor: cursors.Cursor, *, overdue: bool) -> bool:
        """An event that is never taken must not keep a deleted workspace's data for good."""
        if cursor.seq is not None:
            events = await self._db.read(partial(backlog.read, **place, after=cursor.seq, limit=_PAGE))
            with suppress(McpServerError) if overdue else nullcontext():
                if not await self._bring(events, place, cursor):
                    return False
        await self._process.forget(place["workspace_id"])
        if self._db.is_shared:
            await self._process.keeper.keep()
        await self._db.write(partial(cursors.drop, **place))
        return True

    async def _bring(self, events: Sequence[Event], place: cursors.Place, cursor: cursors.Cursor) -> bool:
        if self._db.is_shared:
            return await self._bring_together(events, place, cursor)
        seq = cursor.seq
        for event in events:
            heard = event.type in self._process.record.manifest.event_types
            if heard:
                await self._process.notify(event, cursor.workspace_name)
                self.failures.pop(event.workspace_id, None)
            if heard or event is events[-1]:
                if not await self._db.write(partial(cursors.move, **place, old=seq, new=event.seq)):
                    return False
                seq = event.seq
        return len(events) < _PAGE

    async def _bring_together(
        self, events: Sequence[Event], place: cursors.Place, cursor: cursors.Cursor
    ) -> bool:
        """One save, and one move of the cursor, for as many as the plugin takes."""
        seq, told = cursor.seq, False
        try:
            for event in events:
                if event.type in self._process.record.manifest.event_types:
                    if told and cursor != await self._db.read(partial(cursors.get, **place)):
                        return False
                    await self._process.notify(event, cursor.workspace_name)
                    self.failures.pop(event.workspace_id, None)
                    told = True
                seq = event.seq
        finally:
            if told:
                await self._process.keeper.keep()
            if seq != cursor.seq:
                await self._db.write(partial(cursors.move, **place, old=cursor.seq, new=seq))
        return len(events) < _PAGE
