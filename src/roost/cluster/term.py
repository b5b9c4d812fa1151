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
from roost.db.postgres import Postgres
from roost.errors import Busy
from roost.schema.workers import Offer
from roost.workspaces import leases

logger = logging.getLogger(__name__)

_BEATS = 8
"""In the length of a lease."""
_MARGIN = 0.9
"""It gives up this much sooner than the controller gives it up."""


class Self(NamedTuple):
    id: str
    disk: str
    url: str
    offer: Offer


class _Heart:
    """In threads, so that a busy event loop does not cost the worker its leases."""

    def __init__(self, db: Postgres, lease_s: float, began: float, sandboxes: Callable[[], int]) -> None:
        self._term = db.identity
        self._lease_s = lease_s
        self._sandboxes = sandboxes
        self._engine = db.engine("AUTOCOMMIT", {"synchronous_commit": "off"}, pool_size=1)
        self._renewed_at = began
        self.stopped = threading.Event()

    def beat(self) -> None:
        while not self.stopped.wait(self._lease_s / _BEATS):
            began = time.monotonic()
            with suppress(sa.exc.DBAPIError), self._engine.connect() as connection:
                if members.renew(connection, self._term, self._lease_s, self._sandboxes()):
                    self._renewed_at = began
                elif not self.stopped.is_set():
                    start_afresh("its term has been ended")
        self._engine.dispose()

    def watch(self) -> None:
        while (left_s := self._renewed_at + _MARGIN * self._lease_s - time.monotonic()) > 0:
            if self.stopped.wait(left_s):
                return
        start_afresh(f"it could not renew its leases for {self._lease_s:g} s (lease_s)")


@asynccontextmanager
async def serve_a_term(
    db: Postgres, me: Self, lease_s: float, sandboxes: Callable[[], int]
) -> AsyncIterator[None]:
    """It begins with the leases that this worker has had, unless they have been given to others."""

    def join(tx: Transaction) -> bool:
        if joined := members.join(tx, me.id, db.identity, me.disk, me.url, me.offer, lease_s):
            leases.regain(tx, me.id, db.identity)
        return joined

    began = asked_first = time.monotonic()
    while not await db.write(join):
        if began > asked_first + 2 * lease_s:
            raise Busy(f"another worker is running under the id {me.id}", hint="give each its own worker_id")
        await anyio.sleep(lease_s / _BEATS)
        began = time.monotonic()
    logger.info("the worker %s has joined, for the term %s", me.id, db.identity)
    db.fence(partial(start_afresh, "its term has been ended"))
    heart = _Heart(db, lease_s, began, sandboxes)
    for duty in (heart.beat, heart.watch):
        threading.Thread(target=duty, name=f"heart-{duty.__name__}", daemon=True).start()
    try:
        yield
    finally:
        heart.stopped.set()
    await db.write(partial(members.leave, term=db.identity))


def start_afresh(cause: str) -> NoReturn:
    logger.error("this worker stops its sandboxes and starts afresh: %s", cause)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "roost", *sys.argv[1:]])
