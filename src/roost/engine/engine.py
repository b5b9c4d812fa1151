"""The engine: it accepts work, has the runs executed in order, and cancels them."""

import logging
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from roost.catalog.catalog import Catalog, read_catalog
from roost.config import Config
from roost.db.database import Database
from roost.engine.intake import Intake
from roost.engine.roles import find_agent
from roost.engine.runner import Job, Parts, Runner
from roost.engine.runs import CANCELLED, Outcome, Runs
from roost.engine.sessions import Sessions
from roost.engine.tickets import Ticket
from roost.errors import DatabaseUnavailable, NoSpace, NotFound, RoostError
from roost.extensions.actions import find_direct
from roost.loading import load
from roost.schema.sessions import Accepted, NewActionRun, NewMessage, NewSession, Run, Session
from roost.workspaces.leases import Among

if TYPE_CHECKING:
    from roost.engine.workflows import Workflows

logger = logging.getLogger(__name__)

_DISK_RETRY_S = 5


class Engine:
    def __init__(self, config: Config, db: Database, parts: Parts, chores: TaskGroup) -> None:
        self._has_model = config.model is not None
        self.sessions = Sessions(db, parts.log)
        self.runs = Runs(db, parts.log, parts.approvals)
        self.intake = Intake(parts.log, has_model=self._has_model, admit=self._admit, steer=self._steer)
        self._parts = parts
        self._runner = Runner(parts, self.sessions, self.runs, self.intake, self._execute_within)
        self._config = config
        self._db = db
        self._chores = chores
        self._jobs: dict[str, Job] = {}
        self._admitted, self._arrivals = anyio.create_memory_object_stream[Job](math.inf)

    @property
    def busy(self) -> bool:
        """Whether any run is queued or running, and could get anywhere."""
        return any(job.released.is_set() for job in self._jobs.values())

    @property
    def unfinished(self) -> int:
        return len(self._jobs)

    async def open_session(
        self, workspace_id: str, request: NewSession, *, idempotency_key: str | None
    ) -> Session:
        if request.agent or request.model:  # better told now than by its first run
            catalog, workspace = (
                await self._catalog(workspace_id),
                await self._parts.worker.workspace(workspace_id),
            )
            if request.agent:
                find_agent(catalog, request.agent, delegated=False)
            if request.model:
                self._parts.models.choose(request.model, catalog, workspace.settings.models)
        session = await self.sessions.create(workspace_id, request, idempotency_key=idempotency_key)
        if session.scope == "session":
            with anyio.CancelScope(shield=True):
                try:
                    await self._parts.history.fork_child(workspace_id, session.sandbox_id)
                except RoostError:
                    await self.sessions.delete(session.id)
                    raise
        return session

    async def delete_session(self, session_id: str) -> None:
        session = await self.sessions.get(session_id)
        await self._cancel(lambda ticket: ticket.session_id == session_id)
        if session.scope == "session" and not session.parent_run_id:
            with suppress(NotFound):
                await self._parts.worker.delete(session.sandbox_id)
        await self.sessions.delete(session_id)

    async def send(self, session_id: str, request: NewMessage, *, idempotency_key: str | None) -> Accepted:
        accepted, interrupted = await self.intake.message(session_id, request, idempotency_key)
        if interrupted:
            await self._cancel(lambda ticket: ticket.run_id in interrupted, wait=False)
        return accepted

    async def run_action(
        self, workspace_id: str, name: str, request: NewActionRun, *, idempotency_key: str | None
    ) -> Accepted:
        tool = find_direct(await self._catalog(workspace_id), name, request.input)
        return await self.intake.action(workspace_id, name, tool, request, idempotency_key)

    async def cancel(self, run_id: str) -> Run:
        """The run, once it has ended. One that had ended already stays as it is."""
        await self._cancel(lambda ticket: ticket.run_id == run_id)
        await self.runs.finish(run_id, CANCELLED)  # a subagent's has no job until its parent is resumed
        return await self.runs.get(run_id)

    async def cancel_all(self, workspace_id: str) -> None:
        """Return once the workspace's runs have ended."""
        await self._cancel(lambda ticket: workspace_id in (ticket.workspace_id, ticket.sandbox_id))

    def has_work_in(self, workspace_id: str) -> bool:
        return any(job.ticket.workspace_id == workspace_id for job in self._jobs.values())

    async def take_up(self, among: Among) -> None:
        """Go on with what earlier processes have left unfinished in these workspaces."""
        await self._parts.log.write(partial(self._parts.approvals.abandon_all, among=among))
        for row in await self.runs.unfinished(among):
            if row.interrupted:
                await self.runs.finish(row.id, CANCELLED)
            else:
                # As when a command has started this server after a crash; a later one can do the work.
                self._admit(Ticket.of(row), inherited=True, parked=row.had_model and not self._has_model)
        for sandbox_id, run_id in await self.sessions.abandoned_forks(among):
            self._chores.start_soon(self._drop_fork, sandbox_id, run_id)

    async def part_with(self, workspace_id: str, deadline: float) -> None:
        """Leave its runs unfinished: each after the step that it is in, or else at `deadline`."""

        async def halt(job: Job) -> None:
            with anyio.CancelScope(deadline=deadline):
                await job.pace.halt()
            if job.work:
                job.work.cancel()
                await job.ended.wait()

        async with anyio.create_task_group() as tasks:
            for job in list(self._jobs.values()):
                if job.ticket.workspace_id == workspace_id and not job.ticket.parent:
                    job.parted = True
                    if job.work:
                        tasks.start_soon(halt, job)
                    else:
                        self._forget(job)

    async def serve(self) -> None:
        """Have runs executed. One task enqueues all, to keep their order."""
        workflows: Workflows | None = None
        async with self._admitted, self._arrivals, AsyncExitStack() as stack:
            if self._parts.worker.tenure.worker_id:  # a takeover has no time for this
                workflows = await stack.enter_async_context(await self._workflows())
                self._chores.start_soon(workflows.keep_reviving)
            async for job in self._arrivals:
                try:
                    workflows = workflows or await stack.enter_async_context(await self._workflows())
                    await workflows.enqueue(job.workflow_id, job.ticket)
                    if job.inherited and job.epoch:  # aside, since a dead worker's locks may hold it up
                        self._chores.start_soon(workflows.disown_earlier, job.ticket.run_id, job.epoch)
                except RoostError as error:
                    if not job.parted:
                        await self._finish(job, Outcome.failed(error))

    async def _catalog(self, workspace_id: str) -> Catalog:
        async with self._parts.worker.use(workspace_id) as sandbox:
            return await read_catalog(sandbox)

    async def _workflows(self) -> AbstractAsyncContextManager["Workflows"]:
        """DBOS waits for the first run: a server that only hosts sandboxes never pays for it."""
        await anyio.to_thread.run_sync(load, "dbos")
        from roost.engine.workflows import open_workflows

        return open_workflows(self._config, self._db, self._parts.worker.tenure.worker_id, self._take_turn)

    def _admit(self, ticket: Ticket, *, inherited: bool = False, parked: bool = False) -> None:
        epoch = self._parts.worker.tenure.epoch(ticket.workspace_id)
        self._jobs[ticket.run_id] = Job(ticket, epoch=epoch, inherited=inherited)
        self._admitted.send_nowait(self._jobs[ticket.run_id])
        for job in () if parked else self._jobs.values():  # no run overtakes an earlier one of its session
            if job.ticket.session_id == ticket.session_id:
                job.released.set()

    def _steer(self, run_id: str) -> None:
        if job := self._jobs.get(run_id):
            job.steered = True

    async def _take_turn(self, workflow_id: str) -> None:
        if (job := self._jobs.get(workflow_id.partition(".")[0])) and job.workflow_id == workflow_id:
            await self._execute(job)

    async def _execute_within(self, job: Job) -> None:
        """A subagent's run, in its parent's task: whatever stops the one stops the other."""
        self._jobs[job.ticket.run_id] = job
        job.released.set()
        try:
            await self._execute(job)
        finally:
            self._forget(job)

    async def _execute(self, job: Job) -> None:
        outcome = CANCELLED
        if not job.cancelled:
            with anyio.CancelScope() as job.work:
                await job.released.wait()
                outcome = await self._runner.run(job)
        if job.parted and outcome is CANCELLED and not job.cancelled:
            self._forget(job)
        else:
            await self._finish(job, outcome)

    async def _cancel(self, wanted: Callable[[Ticket], bool], *, wait: bool = True) -> None:
        # Not through DBOS, which would start the session's next run while this one's tool still ran.
        chosen = [job for job in self._jobs.values() if wanted(job.ticket)]
        for job in chosen:
            job.cancelled = True
            if job.work:
                job.work.cancel()
        for job in chosen:
            if not job.work:
                await self._finish(job, CANCELLED)
        for job in chosen if wait else ():
            await job.ended.wait()

    async def _finish(self, job: Job, outcome: Outcome) -> None:
        ticket = job.ticket
        # Giving up would let the session's next run begin on a history with open calls.
        while not job.ended.is_set():
            try:
                await self.runs.finish(ticket.run_id, outcome)
            except (NoSpace, DatabaseUnavailable) as error:
                logger.error("run %s cannot end yet: %s", ticket.run_id, error)
                await anyio.sleep(_DISK_RETRY_S)
                continue
            if ticket.forked and not ticket.parent:
                with suppress(NotFound):
                    if (await self.sessions.get(ticket.session_id)).scope == "run":
                        await self._drop_fork(ticket.sandbox_id, ticket.run_id)
            self._forget(job)

    def _forget(self, job: Job) -> None:
        self._jobs.pop(job.ticket.run_id, None)
        job.ended.set()

    async def _drop_fork(self, sandbox_id: str, run_id: str | None) -> None:
        try:
            with suppress(NotFound):
                await self._parts.worker.delete(sandbox_id, run_id=run_id)
        except RoostError as error:
            logger.warning("the fork %s stays until the next start: %s", sandbox_id, error)


@asynccontextmanager
async def open_engine(config: Config, db: Database, parts: Parts) -> AsyncIterator[Engine]:
    """On exit it stops its runs, and leaves them unfinished."""
    async with anyio.create_task_group() as tasks:
        engine = Engine(config, db, parts, tasks)
        tasks.start_soon(engine.serve)
        yield engine
        tasks.cancel_scope.cancel()
