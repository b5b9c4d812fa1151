"""The computers that the server knows, and which of them are connected."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import anyio
import sqlalchemy as sa

from roost.backends.computers.line import Line, Socket
from roost.backends.computers.protocol import Greeting, Tend
from roost.backends.host import NOTHING_ENFORCED
from roost.db.database import Database, Transaction
from roost.db.tables import computers
from roost.errors import AlreadyExists, ComputerOffline, NotFound, RoostError, Unauthorized
from roost.schema.base import Model, now
from roost.schema.computers import KEY_PREFIX, Computer, IssuedComputer, Terms

_COMEBACK_S = 8
"""How long calls wait for a computer whose line has just broken. It dials again more often than that."""

Spread = Callable[[], Awaitable[None]]
"""In a cluster: has every worker refresh."""


class Address(NamedTuple):
    """Of a copy."""

    computer: str
    mark: str
    folder: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        return cls(*text.split("/"))

    def __str__(self) -> str:
        return "/".join(self)


class _Record(Model):
    name: str
    digest: str
    created_at: datetime
    last_seen_at: datetime | None = None
    terms: Terms | None = None
    unwanted: list[str]
    """The addresses of copies that are to be destroyed when it next connects."""


class Computers:
    """They are few and often asked for, so all are also held in memory."""

    def __init__(self, db: Database, records: dict[str, _Record], spread: Spread | None) -> None:
        self._db = db
        self._records = records
        self._spread = spread
        self._lines: dict[str, Line] = {}
        self._changed = anyio.Event()
        self._expected_until: dict[str, float] = {}

    @classmethod
    async def open(cls, db: Database, spread: Spread | None = None) -> "Computers":
        return cls(db, await db.read(_every), spread)

    async def refresh(self) -> None:
        """Take on what other processes have changed. As a write, it keeps its place among this one's own."""

        def look(tx: Transaction) -> None:
            found = _every(tx.connection)
            tx.after_commit(lambda: setattr(self, "_records", found))

        await self._db.write(look)

    def expect_all(self) -> None:
        """Their lines come to this process from now on, and calls wait a little for them."""
        soon = anyio.current_time() + _COMEBACK_S
        self._expected_until = {name: soon for name, each in self._records.items() if each.terms}

    def __contains__(self, name: str) -> bool:
        return name in self._records

    def get(self, name: str) -> Computer:
        if (record := self._records.get(name)) is None:
            raise NotFound(f"there is no computer {name[:100]!r}", hint="`roost computer list` shows them")
        online = name in self._lines
        return Computer(
            name=name,
            created_at=record.created_at,
            online=online,
            last_seen_at=now() if online else record.last_seen_at,
            terms=record.terms,
        )

    def all(self) -> list[Computer]:
        return [self.get(name) for name in sorted(self._records)]

    async def add(self, name: str) -> IssuedComputer:
        key = KEY_PREFIX + secrets.token_hex(24)
        record = _Record(name=name, digest=_digest(key), created_at=now(), unwanted=[])

        def change(tx: Transaction) -> None:
            if tx.execute(sa.select(computers).filter_by(name=name)).first():
                raise AlreadyExists(
                    f"there is already a computer called {name}", hint="to change its key, remove it first"
                )
            tx.execute(sa.insert(computers), record.model_dump())
            tx.after_commit(lambda: self._records.update({name: record}))

        await self._db.write(change)
        return IssuedComputer(**dict(self.get(name)), key=key)

    async def remove(self, name: str) -> None:
        self.get(name)
        with anyio.CancelScope(shield=True):
            await self._db.write(lambda tx: tx.execute(sa.delete(computers).filter_by(name=name)))
        self._records.pop(name, None)
        self._expected_until.pop(name, None)
        if line := self._lines.pop(name, None):
            line.dismiss("its key was revoked")

    def authenticate(self, key: str) -> str:
        """The name of the key's computer."""
        digest = _digest(key)
        if name := next((name for name, each in self._records.items() if each.digest == digest), None):
            return name
        raise Unauthorized(
            "the computer's key is wrong, or was revoked", hint="`roost computer add NAME` makes one"
        )

    async def attend(
        self, key: str, greeting: Greeting, socket: Socket, left: Callable[[], bool]
    ) -> str | None:
        """Have it online until its line ends. If it is not to come back, this says why."""
        name = self.authenticate(key)
        enforced = {each: greeting.terms.enforced.get(each, False) for each in NOTHING_ENFORCED}
        terms = greeting.terms.model_copy(update={"enforced": enforced})
        are_new = terms != self._records[name].terms
        await self._update(name, lambda _: {"terms": terms, "last_seen_at": now()})
        if are_new and self._spread:
            await self._spread()
        self.authenticate(key)  # it may have been revoked meanwhile
        line = Line(name, greeting.model_copy(update={"terms": terms}), socket)
        if earlier := self._lines.get(name):
            earlier.dismiss("another `roost connect` has taken its place, with the same key")
        self._lines[name] = line
        self._changed.set()
        self._changed = anyio.Event()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._clear_away, line)
                await line.listen()
                tasks.cancel_scope.cancel()
        finally:
            if self._lines.get(name) is line:
                del self._lines[name]
                self._expected_until[name] = 0 if left() else anyio.current_time() + _COMEBACK_S
                with anyio.CancelScope(shield=True), suppress(RoostError):
                    await self._update(name, lambda _: {"last_seen_at": now()})
        return line.dismissal

    async def line(self, name: str) -> Line:
        with anyio.CancelScope(deadline=self._expected_until.get(name, 0)):
            while name not in self._lines:
                await self._changed.wait()
        if line := self._lines.get(name):
            return line
        if (record := self._records.get(name)) is None:
            raise ComputerOffline(f"the server has no computer {name}", hint=f"`roost computer add {name}`")
        since = (
            f"since {seen:%Y-%m-%d %H:%M} UTC" if (seen := record.last_seen_at) else "and has never connected"
        )
        raise ComputerOffline(f"the computer {name} is offline, {since}", hint="run `roost connect` there")

    async def discard(self, address: Address) -> None:
        """Destroy a copy now, or else when its computer is back."""
        await self._update(address.computer, lambda old: {"unwanted": [*old.unwanted, str(address)]})
        if line := self._lines.get(address.computer):
            await self._destroy(line, address)

    async def _clear_away(self, line: Line) -> None:
        for address in self._records[line.name].unwanted if line.name in self else ():
            await self._destroy(line, Address.parse(address))

    async def _destroy(self, line: Line, address: Address) -> None:
        if address.mark == line.mark:
            with suppress(RoostError):
                await line.tend(Tend(type="destroy", folder=address.folder))
                await self._update(
                    line.name,
                    lambda old: {"unwanted": [each for each in old.unwanted if each != str(address)]},
                )

    async def _update(self, name: str, changes: Callable[[_Record], dict[str, object]]) -> None:
        def change(tx: Transaction) -> None:
            if row := tx.execute(sa.select(computers).filter_by(name=name)).first():
                old = _Record.model_validate(row._mapping)
                new = old.model_copy(update=changes(old))
                tx.execute(sa.update(computers).filter_by(name=name), new.model_dump())
                tx.after_commit(lambda: self._records.update({name: new} if name in self else {}))

        await self._db.write(change)


def _every(connection: sa.Connection) -> dict[str, _Record]:
    return {
        row.name: _Record.model_validate(row._mapping) for row in connection.execute(sa.select(computers))
    }


def _digest(key: str) -> str:
    """A key is 192 random bits, so a fast hash guards it as well as a slow one would."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
