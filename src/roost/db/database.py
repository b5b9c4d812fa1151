"""Transactions, off the event loop."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TypeVar

import anyio
import sqlalchemy as sa

from roost.db.ballast import Ballast
from roost.db.migrate import migrate
from roost.errors import NoSpace

T = TypeVar("T")

_READERS = 4


class Transaction:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.callbacks: list[Callable[[], None]] = []

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If what is done within fails, it alone is rolled back, and its callbacks are dropped."""
        # Through the driver, since SQLAlchemy's own takes ten times as long.
        cursor, callbacks = self.connection.connection.cursor(), len(self.callbacks)
        cursor.execute("SAVEPOINT part")
        try:
            yield
        except Exception as error:
            del self.callbacks[callbacks:]
            if not _is_full(error):  # SQLite may have rolled back everything already
                cursor.execute("ROLLBACK TO SAVEPOINT part")
            raise

    def after_commit(self, callback: Callable[[], None]) -> None:
        """Call `callback` on the event loop once this transaction is durable."""
        self.callbacks.append(callback)


class Database:
    """SQLite takes one writer at a time, so writes queue for one thread instead of spinning on its lock."""

    def __init__(self, engine: sa.Engine, ballast: Ballast) -> None:
        self._ballast = ballast
        self._engine = engine
        self._loop = asyncio.get_running_loop()
        self._writer = ThreadPoolExecutor(1, "db-writer")
        self._writing: sa.Connection | None = None
        self._readers = ThreadPoolExecutor(_READERS, "db-reader")

    async def read(self, query: Callable[[sa.Connection], T]) -> T:
        return await self._loop.run_in_executor(self._readers, self.read_now, query)

    def read_now(self, query: Callable[[sa.Connection], T]) -> T:
        """`read`, for a thread."""
        with self._engine.connect() as connection:
            return query(connection)

    async def write(self, change: Callable[[Transaction], T]) -> T:
        """Run `change` in one transaction. It is not cancellable: the caller always learns the outcome."""
        with anyio.CancelScope(shield=True):
            result = await self._loop.run_in_executor(self._writer, self._write, change)
        return result  # noqa: RET504 (mypy cannot know that the scope swallows nothing)

    def write_now(self, change: Callable[[Transaction], T]) -> T:
        """`write`, for a thread."""
        return self._writer.submit(self._write, change).result()

    def _write(self, change: Callable[[Transaction], T], *, again: bool = False) -> T:
        if not again:
            self._ballast.take()
        try:
            self._writing = self._writing or self._engine.connect()
            with self._writing.begin():
                transaction = Transaction(self._writing)
                result = change(transaction)
        except sa.exc.OperationalError as error:
            if not _is_full(error):
                raise
            if self._ballast.drop():
                return self._write(change, again=True)
            raise NoSpace("the server's disk is full", hint="free space under its data folder") from error
        for callback in transaction.callbacks:
            self._loop.call_soon_threadsafe(callback)
        return result

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        if self._writing:
            self._writing.close()
        self._engine.dispose()


@asynccontextmanager
async def open_database(file: Path) -> AsyncIterator[Database]:
    """The database in `file`, made or migrated as needed."""
    file.touch(0o600)  # noqa: ASYNC240 - at start-up; settings may hold secrets
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(file)), pool_size=2 * _READERS, max_overflow=-1
    )
    sa.event.listen(engine, "connect", _configure)
    # Not the event `begin`: with any such listener, each statement takes a tenth longer.
    engine.dialect.do_begin = _begin  # type: ignore[method-assign]
    database = Database(engine, Ballast(file.with_suffix(".ballast")))
    try:
        await anyio.to_thread.run_sync(migrate, engine)
        yield database
    finally:
        database.close()


def _is_full(error: Exception) -> bool:
    return getattr(getattr(error, "orig", None), "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # Left to itself the driver begins a transaction only at the first write, and never for a migration.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "busy_timeout=10000"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(dbapi_connection: sa.PoolProxiedConnection) -> None:
    dbapi_connection.cursor().execute("BEGIN")
