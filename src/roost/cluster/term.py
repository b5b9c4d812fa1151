"""A worker's term: joining, the heartbeat, and what happens when that fails.

A worker that cannot renew has to stop its sandboxes before another takes their workspaces. It does so in the
one way that needs nothing of a process that may be stuck: it executes itself anew. Every guest exits when
its stream closes, and the new process finds the data folder as after any crash, and joins again.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple, NoReturn

import anyio
import sqlalchemy as sa

from roost.cluster import members
from roost.db.database import Transaction
from roost.db.postgres import Postgres, answers
from roost.errors import Busy
from roost.schema.workers import Offer
from roost.workspaces import leases

logger = logging.getLogger(__name__)

_AFRESH = "_ROOST_AFRESH"
_ENDED = "its term has been ended"
_KNOCK_EVERY_S = 0.5
_BEATS = 8
"""In the length of a lease."""
_MARGIN = 0.9
"""It gives up this much sooner than the controller gives it up."""


class Self(NamedTuple):
    id: str
    disk: str
    url: str
    offer: Offer


class Term:
    """Its heart is in threads, so that a busy event loop does not cost the worker its leases."""

    def __init__(self, db: Postgres, lease_s: float, sandboxes: Callable[[], int]) -> None:
        self._db = db
        self._lease_s = lease_s
        self._sandboxes = sandboxes
        self._renewed_at = time.monotonic()
        self._over = threading.Event()
        self.is_the_last = False
        """The process has been told to stop."""

    @asynccontextmanager
    async def serve(self, me: Self) -> AsyncIterator[None]:
        await self._join(me)
        logger.info("the worker %s has joined, for the term %s", me.id, self._db.identity)
        self._db.fence(partial(self._forfeit, _ENDED))
        for duty in (self._beat, self._watch):
            threading.Thread(target=duty, name=f"heart{duty.__name__}", daemon=True).start()
        try:
            yield
        finally:
            self.is_the_last = True
            self._over.set()
        await self._db.write(partial(members.leave, term=self._db.identity))

    async def _join(self, me: Self) -> None:
        """With the leases that this worker has had, unless they have been given to others."""

        def join(tx: Transaction) -> bool:
            self._renewed_at, term = time.monotonic(), self._db.identity
            if joined := members.join(tx, me.id, term, me.disk, me.url, me.offer, self._lease_s):
                leases.regain(tx, me.id, term)
            return joined

        deadline = time.monotonic() + 2 * self._lease_s
        while not await self._db.write(join):
            if time.monotonic() > deadline:
                raise Busy(
                    f"another worker is running under the id {me.id}", hint="give each its own worker_id"
                )
            await anyio.sleep(self._lease_s / _BEATS)

    def _beat(self) -> None:
        engine = self._db.engine("AUTOCOMMIT", {"synchronous_commit": "off"}, pool_size=1)
        while not self._over.wait(self._lease_s / _BEATS):
            began = time.monotonic()
            with suppress(sa.exc.DBAPIError), engine.connect() as connection:
                if members.renew(connection, self._db.identity, self._lease_s, self._sandboxes()):
                    self._renewed_at = began
                elif not self._over.is_set():
                    self._forfeit(_ENDED)
        engine.dispose()

    def _watch(self) -> None:
        while (left_s := self._renewed_at + _MARGIN * self._lease_s - time.monotonic()) > 0:
            if self._over.wait(left_s):
                return
        self._forfeit(f"it could not renew its leases for {self._lease_s:g} s (lease_s)")

    def _forfeit(self, cause: str) -> NoReturn:
        logger.error(
            "this worker stops its sandboxes and %s: %s",
            "ends" if self.is_the_last else "starts afresh",
            cause,
        )
        if self.is_the_last:
            os._exit(1)
        command = [sys.executable, "-P", "-m", "roost", *sys.argv[1:]]
        os.execve(sys.executable, command, os.environ | {_AFRESH: "1"})


def outwait_an_outage(url: str) -> None:
    """Only if this process has started afresh, perhaps for that reason. Any other fails, and says why."""
    if os.environ.pop(_AFRESH, None):
        with suppress(ChildProcessError):  # it is still the parent of its former sandboxes
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        while not answers(url):
            time.sleep(_KNOCK_EVERY_S)
