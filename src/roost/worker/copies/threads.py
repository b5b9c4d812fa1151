"""The threads that read and write copies. They are apart, so that they never keep a sandbox from starting.

One takes as long as its guest likes, and a guest that dawdles must not hold up others' checkpoints.
So there are only so many places, but work that has had one for long goes on without it.
"""

import asyncio
import math
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Threads:
    def __init__(self, places: int = 32, long_s: float = 60) -> None:
        self._places = anyio.Semaphore(places, fast_acquire=True)
        self._long_s = long_s
        self._no_limit = anyio.CapacityLimiter(math.inf)

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        await self._places.acquire()
        placed = True

        def make_way() -> None:
            nonlocal placed
            if placed:
                placed = False
                self._places.release()

        timer = asyncio.get_running_loop().call_later(self._long_s, make_way)
        try:
            return await anyio.to_thread.run_sync(work, *arguments, limiter=self._no_limit)
        finally:
            timer.cancel()
            make_way()
