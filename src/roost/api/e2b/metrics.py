"""What running sandboxes have used lately. It is kept in memory, for an hour."""

import math
import os
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import anyio

from roost.api.e2b.wire import Wire
from roost.errors import RoostError
from roost.schema.base import now
from roost.schema.limits import Limits, ResourceUsage
from roost.worker.life import Life
from roost.worker.worker import Worker
from roost.workspaces import e2b

_EVERY_S = 5
_KEPT = 3600 // _EVERY_S
_MB = 2**20
_MACHINE_MB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _MB


class Size(NamedTuple):
    cpu_count: int
    memory_mb: int
    disk_mb: int


class Metric(Wire):
    timestamp: datetime
    timestamp_unix: int
    cpu_count: int
    cpu_used_pct: float
    mem_used: int
    mem_total: int
    mem_cache: int = 0
    """Roost counts it in `mem_used`."""
    disk_used: int
    disk_total: int


class _Sample(NamedTuple):
    time: float
    cpu_s: float
    busy_cpus: float
    memory_mb: float
    disk_mb: float | None


class Metrics:
    def __init__(self, worker: Worker) -> None:
        self._roster = worker.roster
        self._facilities = worker.copies.facilities
        self._samples: dict[str, deque[_Sample]] = {}

    def size(self, limits: Limits) -> Size:
        """What no limit bounds has all of the machine, or half of its memory."""
        defaults = self._facilities.config.default_limits
        return Size(
            math.ceil(limits.cpus or defaults.cpus or os.cpu_count() or 1),
            limits.memory_mb or defaults.memory_mb or _MACHINE_MB // 2,
            limits.disk_mb or defaults.disk_mb or self._facilities.storage.free_bytes() // _MB,
        )

    async def keep_sampling(self) -> None:
        ids = partial(e2b.ids, among=self._facilities.tenure.mine)
        while True:
            await anyio.sleep(_EVERY_S)
            with suppress(RoostError):
                known = set(await self._facilities.db.read(ids)) if self._samples else set()
                self._samples = {name: kept for name, kept in self._samples.items() if name in known}
                for sandbox_id in await self._facilities.db.read(partial(ids, only_running=True)):
                    if life := self._roster.lives.get(sandbox_id):
                        self._sample(life, ResourceUsage())
                    await anyio.lowlevel.checkpoint()

    async def of(self, record: e2b.Record) -> list[Metric]:
        """Oldest first. The disk is measured only on request, since that takes a count of the files."""
        life = self._roster.lives.get(record.id)
        if life and life.sandbox and not record.pause:
            self._sample(life, await life.sandbox.files.usage())
        samples, size = self._samples.get(record.id, ()), self.size(record.settings.limits)
        disk_mb = next((each.disk_mb for each in samples if each.disk_mb is not None), 0)
        found = []
        for sample in samples:
            disk_mb = disk_mb if sample.disk_mb is None else sample.disk_mb
            found.append(_metric(sample, disk_mb, size))
        return found

    def _sample(self, life: Life, counted: ResourceUsage) -> None:
        if life.started_at is None:
            return
        samples = self._samples.setdefault(life.workspace.id, deque(maxlen=_KEPT))
        usage, moment, began = life.usage(), now().timestamp(), life.started_at.timestamp()
        if samples and int(samples[-1].time) == int(moment):  # so that polling cannot crowd out the past
            samples.pop()
        since, before = samples[-1][:2] if samples and samples[-1].time > began else (began, 0)
        cpu_s = usage.cpu_s or 0
        busy = (cpu_s - before) / max(moment - since, 0.1)
        samples.append(_Sample(moment, cpu_s, busy, usage.memory_mb or 0, counted.disk_mb))


def _metric(sample: _Sample, disk_mb: float, size: Size) -> Metric:
    return Metric(
        timestamp=datetime.fromtimestamp(int(sample.time), UTC),
        timestamp_unix=int(sample.time),
        cpu_count=size.cpu_count,
        cpu_used_pct=round(min(100 * sample.busy_cpus / size.cpu_count, 100), 2),
        mem_used=int(sample.memory_mb * _MB),
        mem_total=size.memory_mb * _MB,
        disk_used=int(disk_mb * _MB),
        disk_total=size.disk_mb * _MB,
    )
