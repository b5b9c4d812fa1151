"""Bringing a running plugin's data to the store.

It lies in the home, which no checkpoint covers and nothing watches. So it is saved after calls, and now and
then. The plugin stands still meanwhile: what is saved is then what a crash would leave, which databases bear.
"""

import logging
import time

import anyio

from roost.errors import RoostError
from roost.worker.copies.copies import Copies
from roost.worker.copies.saving import Occasion, save

logger = logging.getLogger(__name__)

_SETTLE_S = 1
_UNASKED_S = 60
_FIRST_RETRY_S, _LONGEST_RETRY_S = 1, 30
_REST = 9
"""It rests this many times as long as it has worked."""


class Keeper:
    def __init__(self, copies: Copies, workspace_id: str) -> None:
        self._copies = copies
        self._workspace_id = workspace_id
        self._touched, self._awaited, self._saved = anyio.Event(), anyio.Event(), anyio.Event()

    def touch(self) -> None:
        """The data may have changed."""
        self._touched.set()

    async def keep(self) -> None:
        """Return once the store has all that has been written so far, however long that takes."""
        self._touched.set()
        self._awaited.set()
        await self._saved.wait()

    async def run(self) -> None:
        while True:
            with anyio.move_on_after(_UNASKED_S):
                await self._touched.wait()
            with anyio.move_on_after(_SETTLE_S):
                await self._awaited.wait()
            saved = self._saved
            self._touched, self._awaited, self._saved = anyio.Event(), anyio.Event(), anyio.Event()
            took_s = await self._save()
            saved.set()
            await anyio.sleep(min(_REST * took_s, _UNASKED_S))

    async def _save(self) -> float:
        """For how long the plugin has stood still."""
        retry_s = _FIRST_RETRY_S
        while True:
            try:
                async with self._copies.locked(self._workspace_id) as copy, copy.frozen():
                    began = time.monotonic()
                    await save(copy, Occasion("change", home=True))
                    return time.monotonic() - began
            except Exception as error:  # a bug must cost one attempt, not the server
                if not isinstance(error, RoostError):
                    logger.exception("a plugin's data could not be saved")
                elif retry_s == _FIRST_RETRY_S:
                    logger.warning("a plugin's data cannot be saved yet: %s", error)
            await anyio.sleep(retry_s)
            retry_s = min(2 * retry_s, _LONGEST_RETRY_S)
