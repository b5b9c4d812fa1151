"""Taking up the workspaces that a worker gains, and handing over those that it parts with."""

import logging
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import count

import anyio
from anyio.abc import TaskGroup, TaskStatus

from roost.cluster import members
from roost.cluster.bell import Bell
from roost.cluster.fleet import Fleet
from roost.cluster.holdings import Holding, Holdings
from roost.cluster.stewardship import Stewardship, is_on_a_computer
from roost.engine.engine import Engine
from roost.errors import NotFound, RoostError
from roost.worker.copies.materializing import clear_stray, is_rooted
from roost.worker.worker import Worker
from roost.workspaces import leases, strays
from roost.workspaces.leases import STEWARD
from roost.workspaces.records import Workspaces

logger = logging.getLogger(__name__)

_AT_ONCE = 500
_RETRY_S = 1
_LAST_CALLS_S = 5
_TIDY_EVERY_S = 10
_UNUSED_S = 60
_HANDED_OVER = "its workspace was handed over to another worker"


class Tenancy:
    def __init__(
        self,
        holdings: Holdings,
        fleet: Fleet,
        worker: Worker,
        workspaces: Workspaces,
        engine: Engine,
        stewardship: Stewardship,
    ) -> None:
        self._holdings = holdings
        self._fleet = fleet
        self._worker = worker
        self._workspaces = workspaces
        self._engine = engine
        self._stewardship = stewardship
        self._facilities = worker.copies.facilities
        self._db, self._records = self._facilities.db, self._facilities.records
        self._granted: set[str | None] = set()
        self._grants = Bell()
        self._handing_over: set[Holding] = set()
        self._db.listen("leases", self._hear)

    async def run(self, *, task_status: TaskStatus[None]) -> None:
        """It has started once the leases that the term began with are taken up."""
        async with anyio.create_task_group() as tasks:
            await self._holdings.learn(None)
            await self._take_up_the_new(tasks)
            task_status.started()
            for duty in (self._keep_learning, self._keep_tidying, self._drain_on_request):
                tasks.start_soon(duty)
            while True:
                change = self._holdings.changes.next
                await self._take_up_the_new(tasks)
                for holding in self._holdings.all.values():
                    due = self._holdings.draining or holding.phase == "parting"
                    if due and holding.taken_up.is_set() and holding not in self._handing_over:
                        self._handing_over.add(holding)
                        tasks.start_soon(self._hand_over, holding)
                await change.wait()

    async def drain(self) -> None:
        """Take no new work, and return once all that was held is handed over."""
        holdings, deadline = self._holdings, anyio.current_time() + self._facilities.config.drain_s
        await self._db.write(partial(members.begin_draining, worker_id=str(holdings.worker_id)))
        await holdings.learn(None)  # none is granted after that
        if first := not holdings.draining:  # a request and a signal may both ask for it
            logger.info("this worker is draining; leases to hand over: %d", len(holdings.all))
        holdings.draining = True
        holdings.changes.ring()
        await holdings.other_calls.wind_up(deadline)
        while holdings.all:
            await holdings.changes.next.wait()
        await self._db.write(partial(members.note_drained, term=holdings.term))
        if first:
            logger.info("this worker is drained")

    def _hear(self, subject: str | None) -> None:
        key, _, term = (subject or "").partition(" ")
        if subject is None or term == self._holdings.term:
            self._granted.add(key or None)
            self._grants.ring()

    async def _keep_learning(self) -> None:
        while True:
            grant, heard, self._granted = self._grants.next, self._granted, set()
            if heard:
                await self._holdings.learn(None if None in heard else [*filter(None, heard)])
            await grant.wait()

    async def _drain_on_request(self) -> None:
        term = self._holdings.term
        while not any(each.term == term and each.state != "ready" for each in self._fleet.members):
            await self._fleet.changes.next.wait()
        await self.drain()

    async def _take_up_the_new(self, tasks: TaskGroup) -> None:
        while new := [each for each in self._holdings.all.values() if not each.taken_up.is_set()][:_AT_ONCE]:
            among = leases.under([each.key for each in new])
            if inherited := [each.key for each in new if not each.claimed]:
                await self._workspaces.doom_setups(leases.under(inherited))
            await self._worker.take_up(among)
            await self._clear_strays()
            await self._stewardship.take_up(new)
            await self._engine.take_up(among)
            for holding in new:
                holding.taken_up.set()
            tasks.start_soon(self._give_up_what_lies_elsewhere)

    async def _give_up_what_lies_elsewhere(self) -> None:
        """Any use would; but a workspace's status and events should tell of a loss before that."""
        for workspace_id, record in list(self._records.all.items()):
            if record.disk != self._holdings.disk:
                with suppress(RoostError):
                    async with self._worker.copies.locked(workspace_id):
                        pass

    async def _clear_strays(self) -> None:
        disk = str(self._holdings.disk)
        for workspace_id, saved in (await self._db.read(partial(strays.on, disk=disk))).items():
            try:
                async with (copy := await self._worker.copies.get(workspace_id)).lock:
                    await clear_stray(copy, saved=saved)
            except NotFound:
                await anyio.to_thread.run_sync(self._facilities.storage.destroy_copy, workspace_id)
            except (OSError, RoostError) as error:
                logger.warning("the old copy of workspace %s stays on disk: %s", workspace_id, error)
            await self._db.write(partial(strays.drop, disk=disk, workspace_id=workspace_id))

    async def _keep_tidying(self) -> None:
        """A lease under which nothing lies or goes on is given back, so that its next use is placed anew."""
        while True:
            await anyio.sleep(_TIDY_EVERY_S)
            await self._clear_strays()
            for key, holding in list(self._holdings.all.items()):
                unused = not holding.calls.open and time.monotonic() - holding.calls.used_at > _UNUSED_S
                if unused and not (
                    key == STEWARD or key in self._records.all or self._engine.has_work_in(key)
                ):
                    ids = await self._workspaces.ids(leases.under([key]))
                    if self._records.all.keys().isdisjoint(ids):
                        self._holdings.part_with(holding)

    async def _hand_over(self, holding: Holding) -> None:
        key, deadline = holding.key, anyio.current_time() + self._facilities.config.drain_s
        if key == STEWARD:
            await self._stewardship.outstay_followers(deadline)
        self._holdings.part_with(holding)
        if holding.claimed and self._holdings.draining:  # the request that made it may be at work in it
            await self._holdings.other_calls.wind_up(deadline)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._engine.part_with, key, deadline)
            tasks.start_soon(holding.calls.wind_up, deadline)
        await self._engine.part_with(key, deadline)  # those that the last calls have brought
        if key == STEWARD:
            await self._stewardship.end()
        holding.phase = "closed"
        await holding.calls.wind_up(max(deadline, anyio.current_time() + _LAST_CALLS_S))  # a cancel, say
        for attempt in count():
            try:
                if await self._save_and_release(holding, await self._workspaces.ids(leases.under([key]))):
                    break
            except NotFound:
                continue
            except RoostError as error:
                if not attempt:
                    logger.warning("cannot hand %s over until it is saved: %s", key, error)
            await anyio.sleep(_RETRY_S)
        self._handing_over.remove(holding)
        logger.info("handed over the lease %s", key)

    async def _save_and_release(self, holding: Holding, ids: Sequence[str]) -> bool:
        copies = self._worker.copies
        await self._worker.wind_up(ids, _HANDED_OVER)
        for workspace_id in self._records.all.keys() & ids:
            if (record := self._records.all.get(workspace_id)) and is_on_a_computer(record):
                await self._stewardship.save_if_in_reach(workspace_id)
            else:
                await copies.flush(workspace_id)
        await self._facilities.log.flush()
        unfinished = await self._engine.runs.unfinished(leases.under([holding.key]))
        async with AsyncExitStack() as locks:
            rooted = False  # and so it is to come back here, even if it is evicted
            for workspace_id in sorted(ids, key=lambda each: each != holding.key):  # in a deletion's order
                await locks.enter_async_context((copy := await copies.get(workspace_id)).lock)
                rooted |= is_rooted(copy)
            left = [self._records.all[each] for each in self._records.all.keys() & ids]
            if not all(each.flushed or is_on_a_computer(each) for each in left):
                return False
            for workspace_id in ids:
                self._worker.forget(workspace_id)
            await self._holdings.release(holding, for_good=not (left or unfinished or rooted))
        return True
