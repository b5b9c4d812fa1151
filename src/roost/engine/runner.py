"""One run from its start, or from where a restart left it, to its outcome."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import anyio

from roost.catalog.catalog import Agent, Catalog, Policy, read_catalog
from roost.engine.asking import Asker
from roost.engine.budget import Budget, Stop
from roost.engine.calling import Caller
from roost.engine.compaction import Compactor
from roost.engine.consulting import Consultant
from roost.engine.directives import Directives
from roost.engine.intake import Intake
from roost.engine.loop import Loop
from roost.engine.models.model import Models
from roost.engine.pace import Pace
from roost.engine.roles import Roles, Stage
from roost.engine.runs import CANCELLED, Outcome, Runs
from roost.engine.sessions import Sessions
from roost.engine.tickets import Ticket
from roost.engine.transcript import Transcript
from roost.errors import ActionFailed, LimitReached, Misplaced, RoostError
from roost.extensions.actions import action_tool
from roost.extensions.kits import Kits
from roost.sandbox.activity import acting
from roost.schema.sessions import Run
from roost.schema.snapshots import Actor
from roost.tools.approvals import Approvals
from roost.tools.calls import Kit
from roost.tools.dispatcher import Dispatcher
from roost.tools.hooking import Hooks
from roost.worker.checkpoints import checkpoint, end_run
from roost.worker.copies.saving import Occasion
from roost.worker.history.history import History
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog

logger = logging.getLogger(__name__)

_LAST_CHANCE_S = 20
_TOLD_PROBLEMS = 5


@dataclass
class Job:
    """An unfinished run, as this process knows it."""

    ticket: Ticket
    parent: Budget | None = None
    pace: Pace = field(default_factory=Pace)
    epoch: int | None = None
    """Of its workspace's lease."""
    inherited: bool = False
    """Another process accepted it."""
    cancelled: bool = False
    parted: bool = False
    """It is left unfinished, for another worker."""
    steered: bool = True
    released: anyio.Event = field(default_factory=anyio.Event)
    """It may go ahead."""
    work: anyio.CancelScope | None = None
    """Set while it executes."""
    ended: anyio.Event = field(default_factory=anyio.Event)

    @property
    def workflow_id(self) -> str:
        """Each grant of a lease has its own, so that a worker that lost it cannot end the next one's."""
        return self.ticket.run_id if self.epoch is None else f"{self.ticket.run_id}.{self.epoch}"

    def take_steered(self) -> bool:
        steered, self.steered = self.steered, False
        return steered


@dataclass(frozen=True)
class Parts:
    """What the engine works with."""

    log: EventLog
    worker: Worker
    history: History
    dispatcher: Dispatcher
    kits: Kits
    approvals: Approvals
    hooks: Hooks
    models: Models


@dataclass(frozen=True)
class Runner:
    parts: Parts
    sessions: Sessions
    runs: Runs
    intake: Intake
    execute: Callable[[Job], Awaitable[None]]
    """Takes a subagent's run to its end."""

    async def run(self, job: Job) -> Outcome:
        return await _outcome_of(partial(self._run, job))

    async def _run(self, job: Job) -> Outcome:
        ticket, worker = job.ticket, self.parts.worker
        usage, active_s = await self.runs.start(ticket)
        pending = await self.parts.approvals.pending_for(ticket.run_id)
        if len(pending) == 1 and not await self.runs.has_subagents_at_work(ticket.run_id):
            await self.parts.approvals.answer(pending[0])  # or a restart would wake every waiting sandbox
        stage = await self._stage(ticket)
        # Only now, since the checkpoint has waited for any rewind that was under way.
        earlier, own = await self.runs.entries(ticket)
        budget = Budget(worker.roster, ticket.sandbox_id, job.parent, usage=usage, active_s=active_s)
        transcript = Transcript(self.parts.log, ticket, budget, earlier, own)
        workspace = await worker.workspace(ticket.sandbox_id)
        consult = Consultant(self.parts.hooks, stage.catalog.hooks, transcript, workspace)

        async def work() -> Outcome:
            with budget.working():
                return await self._work(job, stage, transcript, consult)

        principal = ticket.lineage[-1]
        actor = Actor(via="run", session_id=principal.session_id, run_id=principal.run_id)
        outcome = CANCELLED
        try:
            with acting(actor):
                outcome = await _outcome_of(work)
        finally:
            if outcome.status != "completed":
                await self._break_off(job, consult, actor, outcome)
        if outcome.status == "completed":
            async with job.pace.step():
                await _tell_hooks(consult, actor, outcome)
                await self._save(transcript, actor)
        return outcome

    async def _stage(self, ticket: Ticket) -> Stage:
        session, worker = await self.sessions.get(ticket.session_id), self.parts.worker
        if ticket.forked and not ticket.parent:
            await self.parts.history.fork_child(ticket.workspace_id, ticket.sandbox_id)
        async with worker.use(ticket.sandbox_id, patient=True) as sandbox:
            if copy := worker.copy_of(sandbox):
                await checkpoint(copy, Occasion("start"))
            return Stage(session, await read_catalog(sandbox), sandbox.environment)

    async def _work(self, job: Job, stage: Stage, transcript: Transcript, consult: Consultant) -> Outcome:
        parts, ticket, catalog = self.parts, job.ticket, stage.catalog
        if ticket.kind == "action":
            transcript.budget.hold_to(consult.workspace.settings.runs)
            return await self._act(catalog, transcript, job.pace)
        if not ticket.parent:
            for warning in _warnings(catalog):
                await transcript.warn(warning)

        async def delegate(call_id: str, agent: Agent, task: str) -> Run:
            role = await roles.of(transcript.switched_to, consult.workspace)
            model = None if agent.model else stage.session.model or (role.agent.model if role.agent else None)
            child = await self.intake.task(ticket, call_id, agent.name, model, task)
            if (await self.runs.get(child.run_id)).finished_at is None:
                await self.execute(Job(child, transcript.budget, job.pace, job.epoch, job.inherited))
            return await self.runs.get(child.run_id)

        directives = Directives(ticket, catalog, delegate)
        roles = Roles(stage, parts.models, parts.kits, directives.tools, transcript.warn)
        asker = Asker(transcript, consult, parts.models.retries)
        caller, compactor = (
            Caller(parts.dispatcher, transcript, job.pace, directives),
            Compactor(transcript, asker, consult),
        )
        loop = Loop(
            parts.worker,
            transcript,
            roles,
            consult,
            asker,
            caller,
            compactor,
            job.pace,
            catalog.auto_compact,
            stage.session.created_at,
            job.inherited and job.epoch is not None,
            job.take_steered,
        )
        return Outcome(
            "completed", output=await (loop.compact() if ticket.kind == "compaction" else loop.run())
        )

    async def _act(self, catalog: Catalog, transcript: Transcript, pace: Pace) -> Outcome:
        tools = (action_tool(each) for each in catalog.actions.values() if each.direct)
        if transcript.open_calls:
            kit = Kit.of(transcript.ticket.sandbox_id, tools, catalog.hooks)
            await Caller(self.parts.dispatcher, transcript, pace).call_next(kit, None, Policy())
        if not (result := transcript.own[-1]).ok:
            raise ActionFailed(
                f"the action failed: {result.content[-2000:]}", hint="its steps have all its output"
            )
        return Outcome("completed", output=result.content)

    async def _break_off(self, job: Job, consult: Consultant, actor: Actor, outcome: Outcome) -> None:
        """Its work so far can be undone too, but its end does not hang on that."""
        if outcome.error or job.cancelled:  # else the server is stopping, or the run ends with its parent
            with _last_chance():
                await consult.transcript.close(cancelled=job.cancelled)
            with _last_chance():
                await _tell_hooks(consult, actor, outcome)
        with _last_chance():
            await self._save(consult.transcript, actor)

    async def _save(self, transcript: Transcript, actor: Actor) -> None:
        if not transcript.ticket.parent:
            await end_run(self.parts.worker.copies, transcript.ticket.sandbox_id, actor, transcript.warn)


async def _tell_hooks(consult: Consultant, actor: Actor, outcome: Outcome) -> None:
    if consult.listens("run_end"):
        with acting(actor):
            await consult("run_end", outcome.status, {"status": outcome.status, "output": outcome.output})


@contextmanager
def _last_chance() -> Iterator[None]:
    with anyio.move_on_after(_LAST_CHANCE_S, shield=True), suppress(RoostError):
        yield


async def _outcome_of(work: Callable[[], Awaitable[Outcome]]) -> Outcome:
    try:
        return await work()
    except Stop as stop:
        hint = "the work so far is kept; retry the run or send another message to go on"
        return Outcome.failed(LimitReached(str(stop), hint=hint), stop.reason)
    except Misplaced:  # the hand-over that is under way cancels this, and the next worker goes on
        await anyio.sleep_forever()
        raise
    except RoostError as error:
        return Outcome.failed(error)
    except Exception:
        logger.exception("a run failed")
        return Outcome.failed(RoostError("the run met a fault in Roost", hint="see the server's log"))


def _warnings(catalog: Catalog) -> list[str]:
    """What the run has to do without."""
    found = catalog.instructions
    broken = [
        each for each in catalog.problems if each.level == "error" and not (found and each.path == found.name)
    ]
    told = [f"{each.path} is left out: {each.message}" for each in broken[:_TOLD_PROBLEMS]]
    return [found.problem, *told] if found and found.problem else told
