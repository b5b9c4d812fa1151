"""The controller: it ends the terms of silent workers, and finds a worker for each lease that is wanted.

One server has the duty at a time, by an advisory lock. Nothing rests on that: each decision is a serializable
transaction, so two controllers that overlap for a moment only do the work twice.
"""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

import anyio
import sqlalchemy as sa

from roost import metrics
from roost.cluster import members
from roost.cluster.bell import Bell, until
from roost.cluster.members import Member, needs_the_steward
from roost.cluster.stewardship import with_copies_on_computers
from roost.db import tables
from roost.db.database import Transaction
from roost.db.postgres import Postgres
from roost.engine.runs import UNFINISHED
from roost.errors import DatabaseUnavailable, NoSpace
from roost.schema.base import now
from roost.schema.settings import Settings
from roost.workspaces import leases
from roost.workspaces.leases import STEWARD, Lease

logger = logging.getLogger(__name__)

_TICK_S = 0.5
_AT_ONCE = 200
_UNCOUNTED_S = 3
"""How long a workspace that was just placed may take to show in its worker's load."""
_SETUP_ABANDONED = timedelta(minutes=1)
_LOCK = sa.select(sa.func.pg_try_advisory_lock(sa.func.hashtext("roost controller")))


class Duty:
    """The lock. It goes with its connection, which the database closes if this process stops using it."""

    def __init__(self, db: Postgres, lease_s: float) -> None:
        impatient = {"idle_session_timeout": f"{max(lease_s / 2, 4 * _TICK_S) * 1000:.0f}"}
        self._engine = db.engine("AUTOCOMMIT", impatient, poolclass=sa.NullPool)
        self._connection: sa.Connection | None = None
        self.is_held = False
        self.connected_at = time.monotonic()

    async def seek(self) -> None:
        try:
            while True:
                was_held = self.is_held
                await anyio.to_thread.run_sync(self._try)
                if self.is_held != was_held:
                    logger.info("this server is %s the controller", "now" if self.is_held else "no longer")
                await anyio.sleep(_TICK_S)
        finally:
            self._give_up()

    def _try(self) -> None:
        try:
            if self._connection is None:
                self._connection, self.connected_at = self._engine.connect(), time.monotonic()
            self.is_held = bool(self._connection.scalar(sa.select(sa.true()) if self.is_held else _LOCK))
        except sa.exc.DBAPIError:
            self._give_up()

    def _give_up(self) -> None:
        connection, self._connection, self.is_held = self._connection, None, False
        if connection:
            connection.invalidate()
            connection.close()


class Controller:
    def __init__(self, db: Postgres, lease_s: float) -> None:
        self._db = db
        self._lease_s = lease_s
        self.duty = Duty(db, lease_s)
        self._news = Bell()
        self._placed: list[tuple[float, str]] = []
        db.listen("wanted", self._news.ring)
        db.listen("workers", self._news.ring)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.duty.seek)
            tasks.start_soon(self._keep_watch)
            while True:
                news = self._news.next
                with suppress(DatabaseUnavailable, NoSpace):
                    while self.duty.is_held and await self._place_some():
                        pass
                await until(news, at_most_s=_TICK_S)

    async def _keep_watch(self) -> None:
        while True:
            with suppress(DatabaseUnavailable, NoSpace):
                if self.duty.is_held:
                    await self._end_lapsed_terms()
                    if due := await self._db.read(_due):
                        await self._db.write(partial(_want_all, keys=due))
            await anyio.sleep(_TICK_S)

    async def _end_lapsed_terms(self) -> None:
        def change(tx: Transaction) -> list[str]:
            # While the database was away no worker could renew, so each has a whole lease to come back in.
            # This is asked last of all, since the way here may itself have waited out an outage.
            is_fair = self.duty.is_held and time.monotonic() - self.duty.connected_at >= self._lease_s
            return members.end_lapsed(tx) if is_fair else []

        if await self._db.read(members.lapsed):
            for worker_id in await self._db.write(change):
                logger.warning("the worker %s has fallen silent, and has lost its leases", worker_id)
                metrics.LAPSED_TERMS.inc()
            await self._db.write(members.forget_the_departed)

    async def _place_some(self) -> bool:
        """Whether more may be waiting."""

        def change(tx: Transaction) -> list[str]:
            ready = [each for each in members.live(tx.connection) if each.state == "ready"]
            coming, placed = Counter(term for _, term in self._placed), []
            wanted = sorted(leases.wanted(tx.connection), key=lambda lease: lease.key != STEWARD)[:_AT_ONCE]
            tied = with_copies_on_computers(tx.connection, [lease.key for lease in wanted])
            stewards = [each for each in ready if each.steward]
            for lease in wanted if ready else ():
                settings = _settings(tx.connection, lease.key)
                if not stewards and (lease.key in tied or needs_the_steward(settings)):
                    continue
                chosen = choose(stewards if lease.key in tied else ready, lease, settings, coming)
                leases.grant(tx, lease.key, chosen.id, chosen.term)
                coming[chosen.term] += 1
                placed.append(chosen.term)
            return placed

        if not await self._db.read(leases.wanted):
            return False
        self._placed = [each for each in self._placed if each[0] > time.monotonic() - _UNCOUNTED_S]
        placed = await self._db.write(change)
        self._placed += [(time.monotonic(), term) for term in placed]
        return len(placed) == _AT_ONCE


def choose(ready: Sequence[Member], lease: Lease, settings: Settings, coming: Counter[str]) -> Member:
    """Where none suits it, any will do: that one can show it, change it, and say why it does not start."""

    def merit(member: Member) -> tuple[bool, bool, float]:
        load = member.load + coming[member.term] / member.offer.max_active
        return member.suits(settings), member.id == lease.worker_id, -load

    return max(ready, key=merit)


def _settings(connection: sa.Connection, key: str) -> Settings:
    stored = connection.scalar(sa.select(tables.workspaces.c.settings).filter_by(id=key))
    return Settings.model_validate(stored or {})


def _due(connection: sa.Connection) -> set[str]:
    """The leases that nobody holds or has asked for, although there is work to do under them."""
    workspaces, sandboxes = tables.workspaces.c, tables.e2b_sandboxes.c
    ids = sa.union(
        sa.select(tables.runs.c.workspace_id).where(UNFINISHED),
        sa.select(workspaces.id).where(workspaces.expires_at <= now()),
        sa.select(workspaces.id).where(
            workspaces.sets_up.is_not(None), workspaces.created_at < now() - _SETUP_ABANDONED
        ),
        sa.select(sandboxes.workspace_id).where(sandboxes.pauses_at <= now()),
    ).subquery()
    keys = sa.union(
        sa.select(leases.key_for(ids.c[0]).label("key")).select_from(ids), sa.select(sa.literal(STEWARD))
    ).subquery()
    seen_to = tables.leases.c.term.is_not(None) | tables.leases.c.wanted_at.is_not(None)
    return set(
        connection.scalars(
            sa.select(keys.c.key).where(~sa.exists().where(tables.leases.c.key == keys.c.key, seen_to))
        )
    )


def _want_all(tx: Transaction, keys: set[str]) -> None:
    for key in sorted(keys, key=lambda key: key != STEWARD)[:_AT_ONCE]:
        leases.want(tx, key)
