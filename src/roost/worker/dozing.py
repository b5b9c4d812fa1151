"""Most live sandboxes are idle, and hundreds of them must cost the worker next to nothing.

So what polls a sandbox dozes while nothing goes on there, and the next use ends that at once.
"""

import math
from collections.abc import Callable

import anyio

_LONGEST_S = 20


class Dozing:
    def __init__(self, used_at: Callable[[], float]) -> None:
        self.used_at = used_at
        """By the monotonic clock, and now while in use."""
        self.on_end: Callable[[], None] = lambda: None
        """Called before the use that ends a doze."""
        self._use: anyio.Event | None = None

    def end(self) -> None:
        """The sandbox is being used."""
        if self._use:
            self._use.set()
            self._use = None
            self.on_end()

    async def until_used(self, since: float) -> None:
        """Wait for a use, if there has been none `since`."""
        if self.used_at() <= since:
            self._use = self._use or anyio.Event()
            await self._use.wait()

    async def unless_used(self, since: float) -> None:
        """The same, but not for ever: a process can stir by itself."""
        # On a whole second, since to wake many together costs a fraction of waking each.
        with anyio.CancelScope(deadline=math.floor(anyio.current_time()) + _LONGEST_S):
            await self.until_used(since)
