"""Halting a run between two steps, so that another worker can go on with it and repeat nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio


class Pace:
    """A run shares it with its subagents."""

    def __init__(self) -> None:
        self._under_way = 0
        self._halting = False
        self._halted = anyio.Event()

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """Around a model's reply or a tool's work, with its record. Once halting, none begins."""
        if self._halting:
            await anyio.sleep_forever()
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            if self._halting and not self._under_way:
                self._halted.set()

    async def halt(self) -> None:
        """Return once no step is under way."""
        self._halting = True
        if self._under_way:
            await self._halted.wait()
