"""Runs as DBOS workflows. No other module knows of DBOS.

DBOS keeps the queue, one run at a time in each session, and starts the unfinished workflows again after a
restart. A run's steps are on record in Roost's own tables alone: that saves a commit for each, and a new
release can resume the runs of an older one whatever has changed in the loop.
"""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

import anyio
import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_error

from roost.engine.tickets import Ticket
from roost.errors import Unavailable

_QUEUE = "runs"
_THREADS = 8
_SWEEP_BATCH = 500

Execute = Callable[[str], Awaitable[None]]
"""Takes the run with this id to its end."""


class Workflows:
    def __init__(self, file: Path, execute: Execute) -> None:
        self._file = file
        self._execute = execute
        self._stopping = False
        self._running: dict[asyncio.Task[object], anyio.CancelScope] = {}

        @DBOS.workflow(name="run", max_recovery_attempts=None)
        async def run(run_id: str) -> None:
            await self._host(run_id)

        self._workflow = run

    async def enqueue(self, ticket: Ticket) -> None:
        """Have the run executed after those before it in its session. Asking twice does no harm."""
        # Without a priority the order is that of timestamps, which an old SQLite keeps in whole seconds.
        place = SetEnqueueOptions(queue_partition_key=ticket.session_id, priority=ticket.number)
        with _translating(self._file), SetWorkflowID(ticket.run_id), place:
            await DBOS.enqueue_workflow_async(_QUEUE, self._workflow, ticket.run_id)
        self._wake()

    async def stop(self) -> None:
        """Stop the runs where they are. They stay pending, and so go on at the next start."""
        self._stopping = True
        for scope in self._running.values():
            scope.cancel()
        if self._running:
            await asyncio.wait(self._running)

    async def _host(self, run_id: str) -> None:
        task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(self._ended)
        with anyio.CancelScope() as scope:
            self._running[task] = scope
            if not self._stopping:
                return await self._execute(run_id)
        raise asyncio.CancelledError  # the one way out that DBOS does not record as the workflow's end

    def _ended(self, task: asyncio.Task[object]) -> None:
        del self._running[task]
        self._wake()

    def _wake(self) -> None:
        """Spare the next run the wait for the queue's poll."""
        if not self._stopping:
            DBOS.wake_queue(_QUEUE)


@asynccontextmanager
async def open_workflows(file: Path, execute: Execute) -> AsyncIterator[Workflows]:
    """Start DBOS, which allows one instance in a process."""
    url = sa.URL.create("sqlite", database=str(file)).render_as_string()
    config = DBOSConfig(
        name="roost",
        system_database_url=url,
        # Fixed, since DBOS resumes only the workflows of the same version and executor.
        application_version="1",
        executor_id="embedded",
        serializer=DBOSPortableJSONSerializer(),
        max_executor_threads=_THREADS,
        run_migrations=False,
        log_level="ERROR",
    )
    workflows = Workflows(file, execute)
    try:
        with _translating(file):
            await anyio.to_thread.run_sync(_prepare, file, url)
            # Or DBOS writes its log by itself, past the masking of secrets.
            logging.getLogger("dbos").addHandler(logging.NullHandler())
            DBOS(config=config)
            DBOS.launch()  # on the event loop, because that is how DBOS learns to run the workflows there
            await DBOS.register_queue_async(_QUEUE, partition_concurrency=1)
            await anyio.to_thread.run_sync(_sweep)
        yield workflows
    finally:
        with anyio.CancelScope(shield=True):
            await workflows.stop()
            await anyio.to_thread.run_sync(lambda: DBOS.destroy(destroy_registry=True))
        # DBOS had put its own pool in this place, and has now shut that down.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())


@contextmanager
def _translating(file: Path) -> Iterator[None]:
    try:
        yield
    except (dbos_error.DBOSException, sa.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
        raise Unavailable(
            f"cannot queue runs in {file}: {error}",
            hint="check the disk; with the server stopped, that file can be deleted without loss",
        ) from error


def _prepare(file: Path, url: str) -> None:
    file.touch(0o600)
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
    DBOS.migrate(url)


def _sweep() -> None:
    """Forget the workflows that have ended; nothing reads them."""
    while ended := DBOS.list_workflows(
        status=["SUCCESS", "ERROR"], limit=_SWEEP_BATCH, load_input=False, load_output=False
    ):
        DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
