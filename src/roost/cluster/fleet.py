"""What any process knows of the workers, and how it finds the one for a lease."""

import random
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from weakref import WeakValueDictionary

import anyio

from roost.cluster import members
from roost.cluster.bell import Bell, until
from roost.cluster.members import Member
from roost.db.database import Database
from roost.errors import DatabaseUnavailable
from roost.workspaces import leases

_LOOK_EVERY_S = 2
_ASK_AGAIN_S = 1


class Fleet:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.members: list[Member] = []
        """As of a moment ago. Replaced, and never changed."""
        self.changes = Bell()
        self._stale = Bell()
        self._moves: WeakValueDictionary[str, anyio.Event] = WeakValueDictionary()
        self._watches: dict[anyio.CancelScope, str] = {}
        db.listen("workers", self._stale.ring)
        db.listen("leases", self._hear_of_move)

    @property
    def ready(self) -> list[Member]:
        return [each for each in self.members if each.state == "ready"]

    def any_but(self, terms: Collection[str]) -> Member | None:
        """The less busy of two: all would rush to the least busy, since loads are known a moment late."""
        others = [each for each in self.ready if each.term not in terms]
        return min(random.sample(others, min(2, len(others))), key=lambda each: each.load, default=None)

    def next_move(self, key: str) -> anyio.Event:
        """Set when the lease is granted or released."""
        return self._moves.setdefault(key, anyio.Event())

    async def holder(self, key: str) -> Member | None:
        return await self._db.read(partial(members.holder, key=key))

    async def owner(self, key: str) -> Member:
        """Its holder, however long it takes the controller to find it one."""
        while True:
            move = self.next_move(key)
            if holder := await self.holder(key):
                return holder
            await self._db.write(partial(leases.want, key=key))
            await until(move, at_most_s=_ASK_AGAIN_S)

    @contextmanager
    def while_alive(self, member: Member) -> Iterator[anyio.CancelScope]:
        """The block is cancelled when its term ends, since a frozen worker never hangs up."""
        with anyio.CancelScope() as scope:
            self._watches[scope] = member.term
            try:
                yield scope
            finally:
                del self._watches[scope]

    async def look(self) -> None:
        watches = dict(self._watches)  # a later one may be for a term that this read does not have yet
        self.members = await self._db.read(members.live)
        terms = {each.term for each in self.members}
        for scope, term in watches.items():
            if term not in terms:
                scope.cancel()
        self.changes.ring()

    async def keep_looking(self) -> None:
        while True:
            stale = self._stale.next
            with suppress(DatabaseUnavailable):
                await self.look()
            await until(stale, at_most_s=_LOOK_EVERY_S)

    def _hear_of_move(self, subject: str | None) -> None:
        key = subject and subject.partition(" ")[0]
        for each in list(self._moves) if key is None else [key]:
            if move := self._moves.pop(each, None):
                move.set()
        if key == leases.STEWARD:
            self._stale.ring()
