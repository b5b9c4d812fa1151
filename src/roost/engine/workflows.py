"""Runs as DBOS workflows. No other module knows of DBOS.

DBOS keeps the queue, one run at a time in each session, and starts the unfinished workflows again after a
restart. A run's steps are on record in Roost's own tables alone: that saves a commit for each, and a new
release can resume the runs of an older one whatever has changed in the loop.

In a cluster each worker has a queue of its own, in which it puts the runs of the leases that it gains.
"""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

import anyio
import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_error

from roost.config import Config
from roost.db.database import Database
from roost.engine.tickets import Ticket
from roost.errors import Unavailable

_THREADS = 8
_CONNECTIONS = 4
_SWEEP_BATCH = 500
_SWEEP_EVERY = 1000
_REVIVE_EVERY_S = 3

Execute = Callable[[str], Awaitable[None]]
"""Takes the run of the workflow with this id to its end."""


class Workflows:
    def __init__(self, place: str, queue: str, execute: Execute) -> None:
        self._place = place
        self._queue = queue
        self._enqueued = 0
        self._execute = execute
        self._stopping = False
        self._awaited: set[str] = set()
        self._running: dict[asyncio.Task[object], anyio.CancelScope] = {}

        @DBOS.workflow(name="run", max_recovery_attempts=None)
        async def run(workflow_id: str) -> None:
            await self._host(workflow_id)

        self._workflow = run

    async def enqueue(self, workflow_id: str, ticket: Ticket) -> None:
        """Have the run executed after those before it in its session. Asking twice does no harm."""
        # Without a priority the order is that of timestamps, which an old SQLite keeps in whole seconds.
        place = SetEnqueueOptions(queue_partition_key=ticket.session_id, priority=ticket.number)
        self._awaited.add(workflow_id)
        with _translating(self._place), SetWorkflowID(workflow_id), place:
            await DBOS.enqueue_workflow_async(self._queue, self._workflow, workflow_id)
        self._wake()
        self._enqueued += 1
        if not self._enqueued % _SWEEP_EVERY:
            with suppress(Unavailable), _translating(self._place):
                await anyio.to_thread.run_sync(_sweep)

    async def disown_earlier(self, run_id: str, epoch: int) -> None:
        """Take the run out of the queues of its earlier workers, which may never come back.

        It may have a later one by now, whose workflow must stay.
        """
        with suppress(Unavailable), _translating(self._place):
            every = await DBOS.list_workflows_async(
                workflow_id_prefix=f"{run_id}.", load_input=False, load_output=False
            )
            others = (each.workflow_id for each in every if each.queue_name != self._queue)
            if left := [each for each in others if int(each.rpartition(".")[2]) < epoch]:
                await DBOS.delete_workflows_async(left)

    async def keep_reviving(self) -> None:
        """DBOS never starts a workflow whose dequeue has committed, if the answer to that was lost."""
        suspects: set[str] = set()
        while True:
            await anyio.sleep(_REVIVE_EVERY_S)
            with suppress(Unavailable), _translating(self._place):
                earlier, suspects = suspects, await self._dequeued_unheard()
                if stuck := earlier & suspects:
                    await DBOS.resume_workflows_async(list(stuck), queue_name=self._queue)
                    self._wake()
                    suspects -= stuck

    async def stop(self) -> None:
        """Stop the runs where they are. They stay pending, and so go on at the next start."""
        self._stopping = True
        for scope in self._running.values():
            scope.cancel()
        if self._running:
            await asyncio.wait(self._running)

    async def _dequeued_unheard(self) -> set[str]:
        if not self._awaited:
            return set()
        pending = await DBOS.list_workflows_async(
            queue_name=self._queue, status="PENDING", load_input=False, load_output=False
        )
        return self._awaited.intersection(each.workflow_id for each in pending)

    async def _host(self, workflow_id: str) -> None:
        self._awaited.discard(workflow_id)
        task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(self._ended)
        with anyio.CancelScope() as scope:
            self._running[task] = scope
            if not self._stopping:
                return await self._execute(workflow_id)
        raise asyncio.CancelledError  # the one way out that DBOS does not record as the workflow's end

    def _ended(self, task: asyncio.Task[object]) -> None:
        del self._running[task]
        self._wake()

    def _wake(self) -> None:
        """Spare the next run the wait for the queue's poll."""
        if not self._stopping:
            DBOS.wake_queue(self._queue)


@asynccontextmanager
async def open_workflows(
    config: Config, db: Database, worker_id: str | None, execute: Execute
) -> AsyncIterator[Workflows]:
    """Start DBOS, which allows one instance in a process."""
    file, queue = config.data.workflows, f"runs-{worker_id}" if worker_id else "runs"
    if url := await anyio.to_thread.run_sync(db.url_for_others):
        place = "the database"
    else:
        url, place = sa.URL.create("sqlite", database=str(file)).render_as_string(), str(file)
    settings = DBOSConfig(
        name="roost",
        system_database_url=url,
        # Fixed, since DBOS resumes only the workflows of the same version and executor.
        application_version="1",
        executor_id=worker_id or "embedded",
        sys_db_pool_size=_CONNECTIONS if worker_id else None,
        sys_db_idle_transaction_timeout_sec=config.lease_s,  # a frozen worker must not keep its locks
        use_listen_notify=False,
        serializer=DBOSPortableJSONSerializer(),
        max_executor_threads=_THREADS,
        run_migrations=False,
        log_level="ERROR",
    )
    workflows = Workflows(place, queue, execute)
    try:
        with _translating(place):
            if not config.database_url:
                await anyio.to_thread.run_sync(_prepare, file)
            await anyio.to_thread.run_sync(DBOS.migrate, url)
            # Or DBOS writes its log by itself, past the masking of secrets.
            logging.getLogger("dbos").addHandler(logging.NullHandler())
            DBOS(config=settings)
            DBOS.listen_queues([queue])
            DBOS.launch()  # on the event loop, because that is how DBOS learns to run the workflows there
            await DBOS.register_queue_async(queue, partition_concurrency=1)
            await anyio.to_thread.run_sync(_sweep)
        yield workflows
    finally:
        with anyio.CancelScope(shield=True):
            await workflows.stop()
            await anyio.to_thread.run_sync(lambda: DBOS.destroy(destroy_registry=True))
        # DBOS had put its own pool in this place, and has now shut that down.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())


@contextmanager
def _translating(place: str) -> Iterator[None]:
    try:
        yield
    except (dbos_error.DBOSException, sa.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
        raise Unavailable(
            f"cannot queue runs in {place}: {error}",
            hint="check the disk; with the server stopped, workflows.db can be deleted without loss",
        ) from error


def _prepare(file: Path) -> None:
    file.touch(0o600)
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")


def _sweep() -> None:
    """Forget the workflows that have ended; nothing reads them."""
    while ended := DBOS.list_workflows(
        status=["SUCCESS", "ERROR"], limit=_SWEEP_BATCH, load_input=False, load_output=False
    ):
        DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
