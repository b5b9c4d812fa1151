"""What the worker does unasked. All that it goes by is in the database, so a restart changes no deadline."""

import logging
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial

import anyio
from anyio.abc import TaskGroup

from roost.backends.base import TendedBackend
from roost.errors import NotFound, RoostError
from roost.schema.base import now
from roost.worker import upkeep
from roost.worker.copies import whereabouts
from roost.worker.life import Life
from roost.worker.worker import Worker
from roost.workspaces.leases import STEWARD
from roost.workspaces.records import Workspaces

logger = logging.getLogger(__name__)

_TICK_S = 0.5
_COPIES_A_TICK, _LIVES_A_TICK = 1000, 250
_FIRST_RETRY_S = 2
_LONGEST_RETRY_S = {"flush": 30, "delete": 30, "evict": 3600, "sweep": 3600, "collect": 3600}
_FIRST_COLLECTION_S = _AFTER_A_FAULT_S = 60
_EXPIRING_AT_ONCE = 16
_COLLECTION_WHEN_SHORT_S = 60

Chore = Callable[[], Awaitable[object]]


class _NotNow(Exception):
    pass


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
        self._expiring: set[str] = set()
        self._swept = False
        self._collected_at = time.monotonic() - max(self._config.gc_every_s - _FIRST_COLLECTION_S, 0)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for duty in (partial(self._expire, tasks), self._sweep, self._collect):
                tasks.start_soon(_again_and_again, duty)
            tasks.start_soon(_again_and_again, partial(self._stop_idle, tasks), self._pause_between_rounds_s)
            for duty in (self._flush, self._evict, self._evict_remote):
                tasks.start_soon(_again_and_again, duty, self._pause_between_passes_s)
            for backend in self._facilities.planner.backends.values():
                if isinstance(backend, TendedBackend):
                    tasks.start_soon(_again_and_again, partial(whereabouts.tend, self._facilities, backend))

    def _pause_between_passes_s(self) -> float:
        """For what looks at every copy, so that thousands of them cost an idle worker no more than a few."""
        return _TICK_S * max(len(self._facilities.records.all) / _COPIES_A_TICK, 1)

    def _pause_between_rounds_s(self) -> float:
        """Likewise, for what looks at every live sandbox."""
        return _TICK_S * max(len(self._worker.roster.lives) / _LIVES_A_TICK, 1)

    async def _stop_idle(self, tasks: TaskGroup) -> None:
        roster = self._worker.roster

        async def stop_if_idle(life: Life, idle_s: float) -> None:
            if await roster.is_idle(life, idle_s):
                await life.stop(f"it was idle for {idle_s:g} s")

        for workspace_id, life in roster.lives.items():
            own = life.workspace.settings.idle_s
            idle_s = self._config.idle_s if own is None else own
            if life.sandbox and 0 < idle_s <= time.monotonic() - roster.used_at(workspace_id):
                tasks.start_soon(stop_if_idle, life, idle_s)

    async def _expire(self, tasks: TaskGroup) -> None:
        expired = partial(self._workspaces.expired, self._worker.tenure.mine)

        async def delete(workspace_id: str) -> None:
            if workspace_id in await expired():  # it may have been extended meanwhile
                await self._end_runs(workspace_id)
                await self._worker.delete(workspace_id, only_if_expired=True)

        async def attempt(workspace_id: str) -> None:
            await _logging_faults(
                partial(self._attempt, "delete", workspace_id, partial(delete, workspace_id))
            )
            self._expiring.remove(workspace_id)

        for workspace_id in await expired():
            if (
                workspace_id not in self._expiring
                and len(self._expiring) < _EXPIRING_AT_ONCE
                and self._is_due("delete", workspace_id)
            ):
                self._expiring.add(workspace_id)
                tasks.start_soon(attempt, workspace_id)

    async def _flush(self) -> None:
        """After a crash, or a flush that failed."""
        for workspace_id, record in list(self._facilities.records.all.items()):
            if not record.flushed and workspace_id not in self._worker.roster.lives:
                await self._attempt("flush", workspace_id, partial(self._worker.copies.flush, workspace_id))

    async def _evict(self) -> None:
        age_s, short = self._config.evict_after_s, self._short_of_space()
        too_old = now() - timedelta(seconds=age_s) if age_s else datetime.min.replace(tzinfo=UTC)
        records = self._facilities.records.all
        due = sorted(
            (each.used_at, name) for name, each in records.items() if short or each.used_at < too_old
        )
        for used_at, workspace_id in due:
            if used_at >= too_old and not self._short_of_space():
                return
            if (
                workspace_id in records
                and records[workspace_id].used_at == used_at
                and workspace_id not in self._worker.roster.lives
            ):
                reason = (
                    f"it was unused for {age_s:g} s" if used_at < too_old else "the disk was short of space"
                )
                await self._attempt("evict", workspace_id, partial(self._evict_now, workspace_id, reason))

    async def _evict_remote(self) -> None:
        for workspace_id, record in list(self._facilities.records.all.items()):
            if record.remote and workspace_id not in self._worker.roster.lives:
                backend = whereabouts.keeper(self._facilities, record.remote)
                if backend and (now() - record.used_at).total_seconds() >= backend.linger_s:
                    reason = f"it was remote, and unused for {backend.linger_s:g} s"
                    await self._attempt("evict", workspace_id, partial(self._evict_now, workspace_id, reason))

    async def _sweep(self) -> None:
        async def sweep() -> None:
            await whereabouts.sweep(self._facilities)
            self._swept = True

        if not self._swept:
            await self._attempt("sweep", "the remote copies", sweep)

    async def _evict_now(self, workspace_id: str, reason: str) -> None:
        if (await self._workspaces.get(workspace_id)).attach:
            raise _NotNow
        await self._worker.evict_if_stopped(workspace_id, reason)

    async def _collect(self) -> None:
        every_s = min(
            self._config.gc_every_s,
            _COLLECTION_WHEN_SHORT_S if self._short_of_space() else self._config.gc_every_s,
        )
        if time.monotonic() - self._collected_at >= every_s and self._worker.tenure.holds(STEWARD):
            await self._attempt("collect", "the store", self._collect_now)

    async def _collect_now(self) -> None:
        await upkeep.collect(self._worker.copies, thorough=False)
        self._collected_at = time.monotonic()

    def _short_of_space(self) -> bool:
        return self._facilities.storage.free_bytes() < self._config.evict_below_mb * 2**20

    def _is_due(self, verb: str, subject: str) -> bool:
        return time.monotonic() >= self._retries.get((verb, subject), (0, 0))[0]

    async def _attempt(self, verb: str, subject: str, chore: Chore) -> None:
        if not self._is_due(verb, subject):
            return
        wait_s = self._retries.get((verb, subject), (0, 0))[1]
        try:
            await chore()
        except NotFound:
            pass
        except (RoostError, _NotNow) as error:
            if isinstance(error, RoostError) and not wait_s:
                logger.warning("cannot %s %s yet: %s", verb, subject, error)
            wait_s = min(2 * wait_s or _FIRST_RETRY_S, _LONGEST_RETRY_S[verb])
            self._retries[verb, subject] = time.monotonic() + wait_s, wait_s
            return
        self._retries.pop((verb, subject), None)


async def _again_and_again(duty: Chore, pause_s: Callable[[], float] = lambda: _TICK_S) -> None:
    while True:
        await _logging_faults(duty)
        # On a common beat, since to wake for several duties costs little more than for one.
        await anyio.sleep_until((anyio.current_time() + pause_s() + _TICK_S / 2) // _TICK_S * _TICK_S)


async def _logging_faults(chore: Chore) -> None:
    try:
        await chore()
    except Exception:  # a bug must cost one round, not the server
        logger.exception("the janitor failed")
        await anyio.sleep(_AFTER_A_FAULT_S)
