"""The leases that this process holds, as the worker and the requests see them."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import anyio
import sqlalchemy as sa

from roost.cluster.bell import Bell
from roost.cluster.fleet import Fleet
from roost.cluster.members import Member, needs_the_steward
from roost.cluster.term import Self
from roost.db import tables
from roost.db.postgres import Postgres
from roost.errors import Misplaced
from roost.schema.workspaces import State, Workspace
from roost.worker.tenure import Tenure
from roost.workspaces import leases
from roost.workspaces.leases import Lease


@dataclass(eq=False)
class Call:
    """A request that a server has passed on."""

    endless: bool
    """It lasts until its caller leaves, so a hand-over does not wait for it."""
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    misplaced: str | None = None
    """The key of a lease that it turned out to need."""


_CALL: ContextVar[Call | None] = ContextVar("call", default=None)


@dataclass(eq=False)
class Calls:
    """Those under way for one lease, or for none."""

    open: set[Call] = field(default_factory=set)
    ends: Bell = field(default_factory=Bell)
    used_at: float = field(default_factory=time.monotonic)

    @contextmanager
    def serving(self, call: Call) -> Iterator[None]:
        self.open.add(call)
        token = _CALL.set(call)
        try:
            with call.scope:
                yield
        finally:
            _CALL.reset(token)
            self.open.remove(call)
            self.used_at = time.monotonic()
            self.ends.ring()

    async def wind_up(self, deadline: float) -> None:
        for call in self.open:
            call.scope.deadline = -math.inf if call.endless else deadline
        while self.open:
            await self.ends.next.wait()


@dataclass(eq=False)
class Holding:
    key: str
    epoch: int
    claimed: bool
    """This worker took it for work of its own, and so no earlier one can have left any half done."""
    phase: Literal["held", "parting", "closed"] = "held"
    """One that is parting takes no new calls but cancels. One that is closed starts no sandboxes either."""
    taken_up: anyio.Event = field(default_factory=anyio.Event)
    calls: Calls = field(default_factory=Calls)


class Bystander(Tenure):
    """A server's, which holds nothing."""

    def __init__(self, db: Postgres) -> None:
        self._db = db
        self.mine = leases.held_in(db.identity)

    def holds(self, key: str) -> bool:
        return False

    async def require(self, workspace: Workspace) -> None:
        self.confirm(workspace)

    def confirm(self, workspace: Workspace, *, to_start: bool = False) -> None:
        raise misplaced(workspace)

    async def states(self, others: Sequence[Workspace]) -> dict[str, State]:
        ids, held, copies = [each.id for each in others], tables.leases.c, tables.copies.c

        def query(connection: sa.Connection) -> dict[str, State]:
            on_disk = copies.workspace_id.in_(ids), copies.state.in_(["ready", "restoring"])
            stopped = {*connection.scalars(sa.select(copies.workspace_id).where(*on_disk))}
            running = held.key.in_(ids), held.active, held.term.is_not(None)
            active = {*connection.scalars(sa.select(held.key).where(*running))}
            return {
                each.id: "active"
                if each.id in active
                else "stopped"
                if each.attach or each.id in stopped
                else "stored"
                for each in others
            }

        return await self._db.read(query) if others else {}


class Holdings(Bystander):
    """A worker's. `Tenancy` does the work that each gain and each parting calls for."""

    def __init__(self, db: Postgres, fleet: Fleet, me: Self) -> None:
        super().__init__(db)
        self.worker_id, self.disk, self.term = me.id, me.disk, db.identity
        self._me = me
        self._fleet = fleet
        self.all: dict[str, Holding] = {}
        self.other_calls = Calls()
        self.sandboxes = 0
        self.changes = Bell()
        # Or a lease that was read just before its release could be taken up after it.
        self._turn = anyio.Lock()

    @property
    def member(self) -> Member:
        state: Literal["draining", "ready"] = "draining" if self.draining else "ready"
        steward = self.holds(leases.STEWARD)
        return Member(self._me.id, self.term, self._me.url, state, self._me.offer, self.sandboxes, steward)

    def holds(self, key: str) -> bool:
        return key in self.all

    def epoch(self, key: str) -> int | None:
        return self.all[key].epoch

    async def find(self, key: str) -> Holding | None:
        """Once it is taken up. A request may tell of a grant before the database does."""
        if key not in self.all:
            await self.learn([key])
        if holding := self.all.get(key):
            await holding.taken_up.wait()
        return self.all.get(key)

    async def learn(self, keys: Iterable[str] | None) -> None:
        """Of the grants of these leases, or of any."""

        def query(connection: sa.Connection) -> list[Lease]:
            if keys is None:
                return leases.of_term(connection, self.term)
            return [lease for key in keys if (lease := leases.find(connection, key))]

        async with self._turn:
            for lease in await self._db.read(query):
                if lease.term == self.term and lease.key not in self.all:
                    self.all[lease.key] = Holding(lease.key, lease.epoch, claimed=False)
                    self.changes.ring()

    async def require(self, workspace: Workspace) -> None:
        if (key := leases.key_of(workspace)) not in self.all and key != leases.STEWARD:
            with anyio.CancelScope(shield=True):
                async with self._turn:
                    if await self._db.write(
                        partial(leases.claim, key=key, worker_id=self._me.id, term=self.term)
                    ):
                        self.all[key] = Holding(key, 1, claimed=True)
                        self.changes.ring()
        if holding := await self.find(key):
            holding.calls.used_at = time.monotonic()
        self.confirm(workspace)

    def confirm(self, workspace: Workspace, *, to_start: bool = False) -> None:
        holding = self.all.get(leases.key_of(workspace))
        if holding is None or (
            to_start and (holding.phase == "closed" or self._belongs_elsewhere(workspace))
        ):
            self.review(workspace)
            raise misplaced(workspace)

    def review(self, workspace: Workspace) -> None:
        if (holding := self.all.get(leases.key_of(workspace))) and self._belongs_elsewhere(workspace):
            self.part_with(holding)

    def part_with(self, holding: Holding) -> None:
        if holding.phase == "held":
            holding.phase = "parting"
            self.changes.ring()

    async def release(self, holding: Holding, *, for_good: bool) -> None:
        async with self._turn:
            del self.all[holding.key]
            await self._db.write(partial(leases.release, key=holding.key, for_good=for_good))
        self.changes.ring()

    async def note_sandbox(self, workspace: Workspace, *, active: bool) -> None:
        self.sandboxes += 1 if active else -1
        if workspace.id in self.all:
            await self._db.write(partial(leases.note_sandbox, key=workspace.id, active=active))

    def is_for_another(self, workspace: Workspace) -> bool:
        """It needs a backend or a device that only other workers have. This may be asked from a thread."""
        settings = workspace.settings
        return not self.member.can_run(settings) and any(each.can_run(settings) for each in self._fleet.ready)

    def _belongs_elsewhere(self, workspace: Workspace) -> bool:
        settings, others = workspace.settings, (each for each in self._fleet.ready if each.term != self.term)
        movable = leases.key_of(workspace) != leases.STEWARD
        if not movable or self.member.suits(settings):
            return False
        has_a_steward = self.holds(leases.STEWARD) or any(each.steward for each in self._fleet.ready)
        awaits_one = needs_the_steward(settings) and not has_a_steward
        return awaits_one or any(each.suits(settings) for each in others)


def misplaced(workspace: Workspace) -> Misplaced:
    if call := _CALL.get():
        call.misplaced = leases.key_of(workspace)
    return Misplaced(f"workspace {workspace.name} is moving to another worker", hint="try again")
