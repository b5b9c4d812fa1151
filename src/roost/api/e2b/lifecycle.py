"""The life of a sandbox of E2B's API: it runs until a deadline, and then is killed or pauses."""

import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from weakref import WeakValueDictionary

import anyio
from pydantic import JsonValue

from roost.db.database import Transaction
from roost.errors import Conflict, NotFound, RoostError, SandboxLost
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import now
from roost.schema.events import Event, SandboxPaused, SandboxResumed
from roost.worker.worker import Worker
from roost.workspaces import e2b
from roost.workspaces.e2b import Pause, Record, Terms

logger = logging.getLogger(__name__)

TIMING = ("idle_s", "keep_awake", "ttl_s")
"""The settings that are changed here."""
WHILE_STARTING: dict[str, JsonValue] = {"idle_s": 0, "keep_awake": True, "ttl_s": 3600}
"""Those of a workspace that is to be adopted. If the server dies first, it expires."""

_TICK_S = 0.5
_LEAST_AFTER_WAKING_S = 300


class Lifecycle:
    def __init__(self, worker: Worker, end_runs: Callable[[str], Awaitable[None]]) -> None:
        self._worker = worker
        self._end_runs = end_runs
        facilities = worker.copies.facilities
        self._db, self._log, self._config = facilities.db, facilities.log, facilities.config
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._uses: defaultdict[str, set[anyio.CancelScope]] = defaultdict(set)

    async def find(self, sandbox_id: str) -> Record:
        return await self._db.read(partial(e2b.find, sandbox_id=sandbox_id))

    async def any_running(self) -> bool:
        return bool(await self._db.read(partial(e2b.ids, only_running=True)))

    def has_its_processes(self, record: Record) -> bool:
        """Of one that is paused."""
        life = self._worker.roster.lives.get(record.id)
        return bool(life and life.sandbox and life.sandbox.processes.paused)

    async def reach(self, sandbox_id: str) -> Record | None:
        """For traffic, which wakes a sandbox that allows it. None unless it runs."""
        with suppress(NotFound):
            record = await self.find(sandbox_id)
            if record.wakes_by_itself:
                timeout_s = max(record.terms.timeout_s, _LEAST_AFTER_WAKING_S)
                record, _ = await self.connect(sandbox_id, timeout_s)
            return None if record.pause else record
        return None

    @asynccontextmanager
    async def use(self, sandbox_id: str) -> AsyncIterator[Sandbox]:
        """As the worker's. If the sandbox is paused, or pauses, the block ends with SandboxLost."""
        with anyio.CancelScope() as scope:
            self._uses[sandbox_id].add(scope)
            try:
                if await self.reach(sandbox_id) is None:  # asked only now, so that no pause slips between
                    raise SandboxLost("the sandbox was paused or killed as the call began")
                async with self._worker.use(sandbox_id) as sandbox:
                    yield sandbox
            finally:
                self._uses[sandbox_id].remove(scope)
                if not self._uses[sandbox_id]:
                    del self._uses[sandbox_id]
        if scope.cancelled_caught:
            raise SandboxLost("the sandbox was paused during the call")

    async def adopt(
        self, sandbox_id: str, template: str, metadata: Mapping[str, str], terms: Terms
    ) -> Record:
        """Start a new workspace, and then its time. One that does not start is deleted."""
        async with self._turn(sandbox_id):
            with suppress(NotFound):  # the request is a repeat
                return await self.find(sandbox_id)
            try:
                async with self._worker.use(sandbox_id):
                    await self._db.write(lambda tx: e2b.add(tx, sandbox_id, template, metadata, terms))
                    record = await self.find(sandbox_id)
                    return await self._run_for(record, terms.timeout_s)
            except RoostError:
                with suppress(RoostError):  # its ttl_s sees to that in the end
                    await self._worker.delete(sandbox_id)
                raise

    async def connect(
        self, sandbox_id: str, timeout_s: float, *, memory: bool = True, limits: JsonValue = None
    ) -> tuple[Record, bool]:
        """Have it run for `timeout_s` at least. Also says whether it resumed, and so took `limits`."""
        async with self._turn(sandbox_id):
            record = await self.find(sandbox_id)
            if record.pause:
                if limits:
                    await self._worker.change(sandbox_id, {"settings": {"limits": limits}})
                return await self._resume(record, timeout_s, memory), True
            return await self._extend(record, timeout_s), False

    async def set_timeout(self, sandbox_id: str, timeout_s: float, *, at_least: bool = False) -> None:
        async with self._turn(sandbox_id):
            if (record := await self.find(sandbox_id)).pause:
                raise NotFound(f"sandbox {sandbox_id} is paused", hint="connect to it, with a timeout")
            if at_least:
                await self._extend(record, timeout_s)
            elif timeout_s:
                await self._run_for(record, timeout_s)
            elif record.terms.on_timeout:
                await self._pause(record, record.terms.on_timeout)
            else:
                await self._kill(record)

    async def amend(self, sandbox_id: str, settings: Mapping[str, JsonValue], **terms: object) -> None:
        async with self._turn(sandbox_id):
            record = await self.find(sandbox_id)
            new = record.terms.model_copy(update=terms)
            if record.pause and "retention_s" in terms:
                settings = {**settings, "ttl_s": new.paused_ttl_s}
            await self._worker.change(sandbox_id, {"settings": dict(settings)})
            await self._write(record, terms=new.model_dump())

    async def pause(self, sandbox_id: str, keeping: Pause) -> None:
        async with self._turn(sandbox_id):
            if (record := await self.find(sandbox_id)).pause:
                raise Conflict(f"sandbox {sandbox_id} is already paused", hint="connect to it to resume it")
            await self._pause(record, keeping)

    async def kill(self, sandbox_id: str) -> None:
        async with self._turn(sandbox_id):
            await self._kill(await self.find(sandbox_id))

    async def keep_deadlines(self) -> None:
        """Those for pausing. The janitor keeps the others."""
        pausing: set[str] = set()

        async def pause_if_due(sandbox_id: str) -> None:
            try:
                async with self._turn(sandbox_id):
                    record = await self.find(sandbox_id)
                    if record.terms.on_timeout and record.pauses_at and record.pauses_at <= now():
                        await self._pause(record, record.terms.on_timeout)
            except RoostError as error:
                logger.warning("cannot pause %s yet: %s", sandbox_id, error)
                await anyio.sleep(10)
            pausing.remove(sandbox_id)

        due = partial(e2b.due_to_pause, among=self._worker.tenure.mine)
        async with anyio.create_task_group() as tasks:
            while True:
                with suppress(RoostError):
                    for sandbox_id in set(await self._db.read(due)) - pausing:
                        pausing.add(sandbox_id)
                        tasks.start_soon(pause_if_due, sandbox_id)
                await anyio.sleep(_TICK_S)

    async def _extend(self, record: Record, timeout_s: float) -> Record:
        too_soon = record.deadline and record.deadline < now() + timedelta(seconds=timeout_s)
        return await self._run_for(record, timeout_s) if too_soon else record

    async def _run_for(self, record: Record, timeout_s: float, **columns: object) -> Record:
        pauses = record.terms.on_timeout is not None
        timing = WHILE_STARTING | {"ttl_s": None if pauses else max(timeout_s, _TICK_S)}
        await self._worker.change(record.id, {"settings": timing})
        pauses_at = now() + timedelta(seconds=timeout_s) if pauses else None
        await self._write(record, pauses_at=pauses_at, pause=None, paused_at=None, **columns)
        return await self.find(record.id)

    async def _pause(self, record: Record, keeping: Pause) -> None:
        # Its deadline goes first: a crash may leave it running, but never paused and about to be deleted.
        waiting = {"idle_s": self._config.paused_idle_s, "ttl_s": record.terms.paused_ttl_s}
        await self._worker.change(record.id, {"settings": dict(waiting)})
        event = SandboxPaused(workspace_id=record.id, processes_kept=keeping == "processes")
        await self._write(record, event, pause=keeping, paused_at=now(), pauses_at=None)
        self._cut(record.id)
        if keeping == "processes":
            await self._worker.pause(record.id)
        else:
            await self._worker.stop(record.id, "it was paused without its memory")

    async def _resume(self, record: Record, timeout_s: float, memory: bool) -> Record:
        if not memory:
            await self._worker.stop(record.id, "it was resumed without its memory")
        kept = await self._worker.resume(record.id)
        lost_at = record.lost_processes_at if kept else now()
        record = await self._run_for(record, timeout_s, started_at=now(), lost_processes_at=lost_at)
        self._log.emit(SandboxResumed(workspace_id=record.id, processes_kept=kept))
        return record

    async def _kill(self, record: Record) -> None:
        await self._end_runs(record.id)
        await self._worker.delete(record.id)

    def _cut(self, sandbox_id: str) -> None:
        for scope in self._uses.get(sandbox_id, ()):
            scope.cancel()

    async def _write(self, record: Record, event: Event | None = None, /, **columns: object) -> None:
        def change(tx: Transaction) -> None:
            e2b.update(tx, record.id, **columns)
            if event:
                self._log.append(tx, event)

        await self._log.write(change)

    def _turn(self, sandbox_id: str) -> anyio.Lock:
        return self._turns.setdefault(sandbox_id, anyio.Lock(fast_acquire=True))
