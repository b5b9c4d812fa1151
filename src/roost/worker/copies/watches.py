"""The server's budget of inotify instances. A sandbox without one is walked instead."""

import time
from contextlib import suppress

from roost.errors import RoostError
from roost.sandbox.link import Link, Nothing

_IDLE_S = 30
_PATIENCE_S = 1


class Watches:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._holders: dict[Link, float] = {}
        """When each last had a change, the longest ago first."""

    async def grant(self, link: Link) -> bool:
        """Whether this guest, which has changes to report, may watch. One that is idle makes way."""
        self._holders = {each: time for each, time in self._holders.items() if not each.ended}
        idlest = next(iter(self._holders), None)
        if self._holders.pop(link, None) or len(self._holders) < self._budget:
            idlest = None
        elif idlest is None or time.monotonic() - self._holders[idlest] < _IDLE_S:
            return False
        self._holders[link] = time.monotonic()
        if idlest:
            del self._holders[idlest]
            with suppress(RoostError):
                await idlest.call("scan.unwatch", Nothing, _PATIENCE_S)
        return True
