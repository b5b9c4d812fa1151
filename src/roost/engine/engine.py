"""The engine: it accepts messages, has their runs executed in order, and cancels them."""

import importlib
import logging
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskStatus

from roost.catalog.instructions import read_instructions
from roost.config import Config
from roost.db.database import Database
from roost.engine.loop import Loop, Step
from roost.engine.models.model import Models
from roost.engine.prompt import system_prompt
from roost.engine.runs import Outcome, Runs
from roost.engine.sessions import Sessions
from roost.engine.transcript import Ticket
from roost.errors import NoSpace, RoostError
from roost.schema.base import ErrorDetail
from roost.schema.sessions import Accepted, NewMessage, Run
from roost.schema.snapshots import Actor
from roost.tools.dispatcher import Dispatcher
from roost.worker.checkpoints import checkpoint, end_run
from roost.worker.copies.saving import Occasion
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog

if TYPE_CHECKING:
    from roost.engine.workflows import Workflows

logger = logging.getLogger(__name__)

_DISK_RETRY_S = 5
_LAST_SAVE_S = 20


@dataclass
class _Unfinished:
    ticket: Ticket
    cancelled: bool = False
    parked: bool = False
    work: anyio.CancelScope | None = None
    """Set while it executes."""
    ended: anyio.Event = field(default_factory=anyio.Event)


class Engine:
    def __init__(
        self, config: Config, db: Database, log: EventLog, worker: Worker, dispatcher: Dispatcher
    ) -> None:
        self.sessions = Sessions(db, log)
        self.runs = Runs(db, log)
        self._worker = worker
        self._dispatcher = dispatcher
        self._models = Models(config)
        self._has_model = config.model is not None
        self._queue_file = config.data.workflows
        self._unfinished: dict[str, _Unfinished] = {}
        self._admitted, self._arrivals = anyio.create_memory_object_stream[_Unfinished](math.inf)

    @property
    def busy(self) -> bool:
        """Whether any run is queued or running, and could get anywhere."""
        return not all(run.parked for run in self._unfinished.values())

    async def send(self, session_id: str, request: NewMessage, *, idempotency_key: str | None) -> Accepted:
        return await self.runs.create(session_id, request, idempotency_key=idempotency_key, then=self._admit)

    async def cancel(self, run_id: str) -> Run:
        """The run, once it has ended. One that had ended already stays as it is."""
        await self._cancel(lambda ticket: ticket.run_id == run_id)
        return await self.runs.get(run_id)

    async def cancel_all(self, workspace_id: str) -> None:
        """Return once the workspace's runs have ended."""
        await self._cancel(lambda ticket: ticket.workspace_id == workspace_id)

    async def delete_session(self, session_id: str) -> None:
        await self._cancel(lambda ticket: ticket.session_id == session_id)
        await self.sessions.delete(session_id)

    async def serve(self, *, task_status: TaskStatus[None]) -> None:
        """Have runs executed, first those left unfinished. One task enqueues all, to keep their order."""
        for ticket in await self.runs.unfinished():
            if self._has_model:
                self._admit(ticket)
            else:  # as when a command has started this server after a crash; a later one can do the work
                self._unfinished[ticket.run_id] = _Unfinished(ticket, parked=True)
        task_status.started()
        workflows: Workflows | None = None
        async with self._admitted, self._arrivals, AsyncExitStack() as stack:
            async for run in self._arrivals:
                if not self._has_model:  # it fails at once, and DBOS would take up the parked runs too
                    await self._execute(run.ticket.run_id, lambda action: action())
                    continue
                try:
                    workflows = workflows or await stack.enter_async_context(await self._workflows())
                    await workflows.enqueue(run.ticket)
                except RoostError as error:
                    await self._finish(run, _failed(error))

    async def _workflows(self) -> AbstractAsyncContextManager["Workflows"]:
        """DBOS waits for the first run: a server that only hosts sandboxes never pays for it."""
        await anyio.to_thread.run_sync(importlib.import_module, "dbos")
        from roost.engine.workflows import open_workflows

        return open_workflows(self._queue_file, self._execute)

    def _admit(self, ticket: Ticket) -> None:
        self._unfinished[ticket.run_id] = _Unfinished(ticket, parked=True)
        for run in self._unfinished.values():  # no run overtakes an earlier one of its session
            if run.parked and run.ticket.session_id == ticket.session_id:
                run.parked = False
                self._admitted.send_nowait(run)

    async def _execute(self, run_id: str, step: Step) -> None:
        run = self._unfinished.get(run_id)
        if run is None or run.cancelled:
            return
        outcome = Outcome("cancelled")
        with anyio.CancelScope() as run.work:
            try:
                outcome = Outcome("completed", output=await self._work(run.ticket, step))
            except RoostError as error:
                outcome = _failed(error)
            except Exception:
                logger.exception("run %s failed", run_id)
                outcome = _failed(RoostError("the run met a fault in Roost", hint="see the server's log"))
        run.work = None
        await self._finish(run, outcome)

    async def _work(self, ticket: Ticket, step: Step) -> str:
        transcript = await self.runs.start(ticket)
        model = await self._models.default()
        # Held throughout, so that the sandbox stays up however long the model thinks.
        async with self._worker.use(ticket.workspace_id, patient=True) as sandbox:
            if copy := self._worker.copy_of(sandbox):
                await checkpoint(copy, Occasion("start"))
            instructions = await read_instructions(sandbox)
            if instructions and instructions.problem:
                await transcript.warn(instructions.problem)
            prompt = system_prompt(sandbox.environment, instructions)
            actor = Actor(via="run", session_id=ticket.session_id, run_id=ticket.run_id)
            save = partial(end_run, self._worker.copies, ticket.workspace_id, actor, transcript.warn)
            try:
                answer = await Loop(model, prompt, self._dispatcher, transcript).run(step)
            except BaseException:  # its work so far can be undone too, but its end does not hang on that
                with anyio.move_on_after(_LAST_SAVE_S, shield=True), suppress(RoostError):
                    await save()
                raise
            await save()
            return answer

    async def _cancel(self, wanted: Callable[[Ticket], bool]) -> None:
        # Not through DBOS, which would start the session's next run while this one's tool still ran.
        chosen = [run for run in self._unfinished.values() if wanted(run.ticket)]
        for run in chosen:
            run.cancelled = True
            if run.work:
                run.work.cancel()
        for run in chosen:
            if not run.work:
                await self._finish(run, Outcome("cancelled"))
        for run in chosen:
            await run.ended.wait()

    async def _finish(self, run: _Unfinished, outcome: Outcome) -> None:
        # Giving up would let the session's next run begin on a history with open calls.
        while not run.ended.is_set():
            try:
                await self.runs.finish(run.ticket, outcome)
            except NoSpace as error:
                logger.error("run %s cannot end yet: %s", run.ticket.run_id, error)
                await anyio.sleep(_DISK_RETRY_S)
            else:
                self._unfinished.pop(run.ticket.run_id, None)
                run.ended.set()


@asynccontextmanager
async def open_engine(
    config: Config, db: Database, log: EventLog, worker: Worker, dispatcher: Dispatcher
) -> AsyncIterator[Engine]:
    """An engine that takes up the unfinished runs. On exit it stops its runs, and leaves them unfinished."""
    engine = Engine(config, db, log, worker, dispatcher)
    async with anyio.create_task_group() as tasks:
        await tasks.start(engine.serve)
        yield engine
        tasks.cancel_scope.cancel()


def _failed(error: RoostError) -> Outcome:
    return Outcome("failed", error=ErrorDetail.of(error))
