"""What a sandbox's limits on memory and processes have done, put into words; and the end of a fork bomb."""

import time
from contextlib import suppress

import anyio

from roost.backends.base import Meter, Strain
from roost.errors import RoostError
from roost.sandbox.hints import TOO_MANY
from roost.sandbox.sandbox import Sandbox
from roost.worker.dozing import Dozing

_EVERY_S = 0.5
_PATIENCE = 4
"""For how many looks in a row a sandbox may sit at its limit of processes, having asked for more."""
_NEARLY = 0.9
_LOOKS_BEFORE_A_DOZE = 6


class Watchdog:
    def __init__(self, sandbox: Sandbox, meter: Meter) -> None:
        self._processes = sandbox.processes
        self._limits = sandbox.environment.limits
        self._meter = meter
        self._seen = Strain(0, 0)
        self._crowded: int | None = None

    def look(self) -> None:
        """Tell the running commands what has happened since the last look."""
        before, self._seen = self._seen, self._meter.strain()
        if self._seen.memory_kills > before.memory_kills:
            self._processes.notice(
                f"a process ran out of memory and was killed; limits.memory_mb is {self._limits.memory_mb}",
                explains_kill=True,
            )
        if self._seen.refused_forks > before.refused_forks:
            self._processes.notice(TOO_MANY.format(self._limits.pids))
            self._crowded = self._crowded or 0

    async def watch(self, dozing: Dozing) -> None:
        dozing.on_end = self.look  # or the next command would be told of what happened long before it
        while True:
            began, cpu_s = time.monotonic(), self._meter.usage().cpu_s
            for _ in range(_LOOKS_BEFORE_A_DOZE):
                await anyio.sleep(_EVERY_S)
                await self._check()
            while dozing.used_at() <= began and self._is_calm(cpu_s):
                await dozing.unless_used(since=began)

    def _is_calm(self, cpu_s: float | None) -> bool:
        """A process cannot fork, or take memory, without taking time."""
        return self._crowded is None and cpu_s is not None and self._meter.usage().cpu_s == cpu_s

    async def _check(self) -> None:
        self.look()
        if self._crowded is None:
            return
        full = (self._meter.usage().pids or 0) >= _NEARLY * (self._limits.pids or 0)
        self._crowded = self._crowded + 1 if full else None
        if self._crowded == _PATIENCE:
            self._crowded = None
            with suppress(RoostError):
                await self._processes.end_largest(
                    f"it took all the processes; limits.pids is {self._limits.pids}"
                )
