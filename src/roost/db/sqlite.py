"""The embedded server's database."""

import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TypeVar

import anyio
import sqlalchemy as sa

from roost import metrics
from roost.db.ballast import Ballast
from roost.db.database import READERS, Database, Transaction
from roost.db.migrate import migrate
from roost.errors import NoSpace

T = TypeVar("T")


class Sqlite(Database):
    def __init__(self, engine: sa.Engine, ballast: Ballast) -> None:
        super().__init__()
        self._ballast = ballast
        self._engine = engine
        self._writing: sa.Connection | None = None
        self._idle: list[sa.Connection] = []
        """For reading. To take one from the engine's pool and give it back costs as much as a query."""

    def read_now(self, query: Callable[[sa.Connection], T]) -> T:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._engine.connect()
        try:
            with metrics.READS.time(), closing(connection.begin()):
                return query(connection)
        finally:
            if len(self._idle) < READERS:
                self._idle.append(connection)
            else:
                connection.close()

    def problems(self) -> list[str]:
        check = "PRAGMA integrity_check(20)"
        found = self.read_now(lambda connection: connection.exec_driver_sql(check).scalars().all())
        return [each for each in found if each != "ok"]

    def close(self) -> None:
        super().close()
        for connection in filter(None, [self._writing, *self._idle]):
            connection.close()
        self._engine.dispose()

    def _commit(self, change: Callable[[Transaction], T]) -> tuple[T, Transaction]:
        self._ballast.take()
        while True:
            try:
                self._writing = self._writing or self._engine.connect()
                with self._writing.begin():
                    transaction = Transaction(self._writing)
                    return change(transaction), transaction
            except sa.exc.OperationalError as error:
                if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_FULL:
                    raise
                if not self._ballast.drop():
                    raise NoSpace(
                        "the server's disk is full", hint="free space under its data folder"
                    ) from error


@asynccontextmanager
async def open_sqlite(file: Path) -> AsyncIterator[Database]:
    """The database in `file`, made or migrated as needed."""
    file.touch(0o600)  # noqa: ASYNC240 - at start-up; settings may hold secrets
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(file)), pool_size=2 * READERS, max_overflow=-1
    )
    sa.event.listen(engine, "connect", _configure)
    # Not the event `begin`: with any such listener, each statement takes a tenth longer.
    engine.dialect.do_begin = _begin  # type: ignore[method-assign]
    with closing(Sqlite(engine, Ballast(file.with_suffix(".ballast")))) as database:
        await anyio.to_thread.run_sync(migrate, engine)
        yield database


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # Left to itself the driver begins a transaction only at the first write, and never for a migration.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "busy_timeout=10000"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(dbapi_connection: sa.PoolProxiedConnection) -> None:
    dbapi_connection.cursor().execute("BEGIN")
