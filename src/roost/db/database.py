"""Transactions, off the event loop."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, TypeVar

import anyio
import sqlalchemy as sa
import sqlalchemy.orm  # DBOS would import it late, and a query that is built meanwhile finds it half there

from roost import metrics

T = TypeVar("T")

logger = logging.getLogger(__name__)

READERS = 4

Topic = Literal["events", "approvals", "visits", "workers", "wanted", "leases", "calls", "replies"]
"""What the processes that share a database tell each other about."""

Listener = Callable[[str | None], None]
"""Hears a subject, on the event loop. With None, it may have missed any."""


class Transaction:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.callbacks: list[Callable[[], None]] = []
        self.notices: list[tuple[Topic, str]] = []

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
            if not isinstance(error, sa.exc.OperationalError):  # which may have ended the whole transaction
                cursor.execute("ROLLBACK TO SAVEPOINT part")
            raise

    def after_commit(self, callback: Callable[[], None]) -> None:
        """Call `callback` on the event loop once this transaction is durable."""
        self.callbacks.append(callback)

    def call_back(self) -> None:
        for callback in self.callbacks:
            try:
                callback()
            except Exception:  # the change is made, and the others must still learn of it
                logger.exception("a callback failed after a commit")

    def announce(self, topic: Topic, subject: str = "") -> None:
        """Once this transaction is durable, have every process that shares the database hear of it."""
        self.notices.append((topic, subject))


class Database(ABC):
    """A process's writes queue for one thread, so they commit in the order of the calls.

    Each behaves as if no other ran beside it. A query or a change may be run more than once to achieve that.
    """

    is_shared = False
    """Other processes write to it too."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._writer = ThreadPoolExecutor(1, "db-writer")
        self._readers = ThreadPoolExecutor(READERS, "db-reader")
        self._listeners: dict[str, list[Listener]] = {}

    async def read(self, query: Callable[[sa.Connection], T]) -> T:
        """All that `query` sees is of one moment."""
        return await self._loop.run_in_executor(self._readers, self.read_now, query)

    @abstractmethod
    def read_now(self, query: Callable[[sa.Connection], T]) -> T:
        """`read`, for a thread."""

    async def write(self, change: Callable[[Transaction], T]) -> T:
        """Run `change` in one transaction. It is not cancellable: the caller always learns the outcome."""
        return await outcome_of(self.begin_write(change))

    def begin_write(self, change: Callable[[Transaction], T]) -> asyncio.Future[T]:
        """`write`, for a caller that has more to do before it needs the outcome."""
        outcome: asyncio.Future[T] = self._loop.create_future()

        def succeed(result: T, transaction: Transaction) -> None:
            # First, so that the caller goes on ahead of those whom the callbacks wake.
            if not outcome.cancelled():
                outcome.set_result(result)
            transaction.call_back()

        def fail(error: BaseException) -> None:
            if not outcome.cancelled():
                outcome.set_exception(error)

        def work() -> None:
            try:
                self._loop.call_soon_threadsafe(succeed, *self._write(change))
            except BaseException as error:  # noqa: BLE001 - it is the caller's
                self._loop.call_soon_threadsafe(fail, error)

        self._writer.submit(work)
        return outcome

    def write_now(self, change: Callable[[Transaction], T]) -> T:
        """`write`, for a thread."""

        def work() -> T:
            result, transaction = self._write(change)
            if transaction.callbacks:
                self._loop.call_soon_threadsafe(transaction.call_back)
            return result

        return self._writer.submit(work).result()

    def listen(self, topic: Topic, listener: Listener) -> None:
        """To what is announced, by this process too. Unless the database is shared, nothing ever is."""
        self._listeners.setdefault(topic, []).append(listener)

    def url_for_others(self) -> str | None:
        """If it is shared, how a library that uses SQLAlchemy connects as this does. This blocks."""
        return None

    @abstractmethod
    def problems(self) -> list[str]:
        """The damage that it can find in itself. This blocks."""

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()

    @abstractmethod
    def _commit(self, change: Callable[[Transaction], T]) -> tuple[T, Transaction]: ...

    def _write(self, change: Callable[[Transaction], T]) -> tuple[T, Transaction]:
        with metrics.WRITES.time():
            return self._commit(change)


async def outcome_of(write: asyncio.Future[T]) -> T:
    with anyio.CancelScope(shield=True):
        await write
    return write.result()
