"""What the worker does unasked. All that it goes by is in the database, so a restart changes no deadline."""

import logging
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

import anyio
from anyio.abc import TaskGroup

from roost.errors import NotFound, RoostError
from roost.schema.base import now
from roost.worker import upkeep
from roost.worker.worker import Worker
from roost.workspaces.records import Workspaces

logger = logging.getLogger(__name__)

_TICK_S = 0.5
_FIRST_RETRY_S, _LONGEST_RETRY_S = 2, 3600
_FIRST_COLLECTION_S = 60
_COLLECTION_WHEN_SHORT_S = 60

Chore = Callable[[], Awaitable[object]]


class Janitor:
    def __init__(
        self, worker: Worker, workspaces: Workspaces, end_runs: Callable[[str], Awaitable[None]]
    ) -> None:
        self._worker = worker
        self._workspaces = workspaces
        self._end_runs = end_runs
        self._facilities = worker.copies.facilities
        self._config = self._facilities.config
        self._retries: dict[tuple[str, str], tuple[float, float]] = {}
        """For each chore that has failed: when to try again, and how long that wait is."""
        self._collected_at = time.monotonic() - max(self._config.gc_every_s - _FIRST_COLLECTION_S, 0)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for duty in (
                partial(self._stop_idle, tasks),
                self._expire,
                self._flush,
                self._evict,
                self._collect,
            ):
                tasks.start_soon(_again_and_again, duty)

    async def _stop_idle(self, tasks: TaskGroup) -> None:
        roster = self._worker.roster
        for life in list(roster.lives.values()):
            own = life.workspace.settings.idle_s
            if (idle_s := self._config.idle_s if own is None else own) and await roster.is_idle(life, idle_s):
                tasks.start_soon(life.stop, f"it was idle for {idle_s:g} s")

    async def _expire(self) -> None:
        async def delete(workspace_id: str) -> None:
            if workspace_id in await self._workspaces.expired():  # it may have been extended meanwhile
                await self._end_runs(workspace_id)
                await self._worker.delete(workspace_id, only_if_expired=True)

        for workspace_id in await self._workspaces.expired():
            await self._attempt("delete", workspace_id, partial(delete, workspace_id))

    async def _flush(self) -> None:
        """After a crash, or a flush that failed."""
        for workspace_id, record in list(self._facilities.records.all.items()):
            if not record.flushed and workspace_id not in self._worker.roster.lives:
                await self._attempt("flush", workspace_id, partial(self._worker.copies.flush, workspace_id))

    async def _evict(self) -> None:
        too_old = now() - timedelta(seconds=self._config.evict_after_s)
        records, short = self._facilities.records.all, self._short_of_space()
        due = [
            each
            for each, record in records.items()
            if short or (self._config.evict_after_s and record.used_at < too_old)
        ]
        for workspace_id in sorted(due, key=lambda each: records[each].used_at):
            if (record := records.get(workspace_id)) and workspace_id not in self._worker.roster.lives:
                if self._config.evict_after_s and record.used_at < too_old:
                    reason = f"it was unused for {self._config.evict_after_s:g} s"
                elif self._short_of_space():
                    reason = f"the disk had under {self._config.evict_below_mb} MB free"
                else:
                    return
                await self._attempt(
                    "evict", workspace_id, partial(self._worker.evict_if_stopped, workspace_id, reason)
                )

    async def _collect(self) -> None:
        every_s = min(
            self._config.gc_every_s,
            _COLLECTION_WHEN_SHORT_S if self._short_of_space() else self._config.gc_every_s,
        )
        if time.monotonic() - self._collected_at >= every_s:
            await self._attempt("collect", "the store", self._collect_now)

    async def _collect_now(self) -> None:
        await upkeep.collect(self._worker.copies, thorough=False)
        self._collected_at = time.monotonic()

    def _short_of_space(self) -> bool:
        return self._facilities.storage.free_bytes() < self._config.evict_below_mb * 2**20

    async def _attempt(self, verb: str, subject: str, chore: Chore) -> None:
        not_before, wait_s = self._retries.get((verb, subject), (0, _FIRST_RETRY_S / 2))
        if time.monotonic() < not_before:
            return
        try:
            await chore()
        except NotFound:
            pass
        except RoostError as error:
            logger.warning("cannot %s %s yet: %s", verb, subject, error)
            wait_s = min(2 * wait_s, _LONGEST_RETRY_S)
            self._retries[verb, subject] = time.monotonic() + wait_s, wait_s
            return
        self._retries.pop((verb, subject), None)


async def _again_and_again(duty: Chore) -> None:
    while True:
        try:
            await duty()
        except Exception:  # a bug must cost one round, not the server
            logger.exception("the janitor failed")
            await anyio.sleep(_FIRST_COLLECTION_S)
        await anyio.sleep(_TICK_S)
