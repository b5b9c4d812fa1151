"""The agent loop: ask the model, run the tools that it calls, and ask again until it answers.

The loop has no state of its own. Each step reads from the transcript what is due and records what came of
it, so the same code begins a run and takes it up again after a crash.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from roost.engine import attachments, compaction
from roost.engine.asking import Asker
from roost.engine.budget import Stop
from roost.engine.calling import Caller
from roost.engine.compaction import Compactor
from roost.engine.consulting import Consultant
from roost.engine.pace import Pace
from roost.engine.roles import Role, Roles
from roost.engine.transcript import Transcript
from roost.errors import Blocked, ContextExceeded
from roost.worker.worker import Worker

_LOST = (
    "The sandbox was lost, and its files are back to when they were last saved. Its processes and /tmp are "
    "gone. Recent changes outside the workspace, such as installed packages and files in the home or in "
    "mounts, are probably gone, and the very latest in the workspace may be. Check what you rely on, and "
    "redo what is missing."
)
_MOVED = (
    "The sandbox was started anew, and may have moved to another machine. Its processes and /tmp are gone; "
    "the workspace and the home are as you left them."
)


@dataclass(frozen=True)
class Loop:
    worker: Worker
    transcript: Transcript
    roles: Roles
    consult: Consultant
    asker: Asker
    caller: Caller
    compactor: Compactor
    pace: Pace
    auto_compact: bool
    session_began: datetime
    moved: bool
    """Another of a cluster's processes has had the run, and the sandbox has ended with that."""
    is_steered: Callable[[], bool]
    """Whether a message may have come since this was last asked."""

    async def run(self) -> str:
        """The model's last words."""
        transcript = self.transcript
        unaware = self.moved and any(each.role == "tool" for each in transcript.own)
        while True:
            if not (calling := bool(transcript.open_calls)):
                if not await self._tell_of_loss() and unaware and transcript.own[-1].role == "tool":
                    await transcript.record(transcript.draft("system", _MOVED))
                unaware = False
            if (answer := transcript.answer) and not await transcript.take_steering(or_close=True):
                if answer.out_of_tokens:
                    raise Stop("output_limit", "the model's answer was cut off at its output token limit")
                return answer.content
            role = await self._role()
            if calling:
                await self.caller.call_next(role.kit, role.name, role.policy)
                continue
            if self.is_steered():
                await transcript.take_steering()
            await attachments.deliver(self.worker, transcript)
            transcript.budget.check(transcript.replies)
            async with self.pace.step():
                await self._ask(role)

    async def compact(self) -> str:
        """The whole of a run that was asked to compact its session."""
        first, *rest = self.transcript.own
        if rest or not compaction.has_news(self.transcript):
            return rest[-1].content if rest else ""
        return (await self.compactor.compact(await self._role(), "manual", first.content)).content

    async def _role(self) -> Role:
        ticket, consult = self.transcript.ticket, self.consult
        consult.workspace = await self.worker.workspace(ticket.sandbox_id)
        role = await self.roles.of(self.transcript.switched_to, consult.workspace)
        consult.agent = role.name
        self.transcript.budget.hold_to(ticket.limits, consult.workspace.settings.runs, role.limits)
        return role

    async def _ask(self, role: Role) -> None:
        if compaction.is_full(role.model, role.prompt, self.transcript):
            await self._make_room(role)
        await self._remind(role)
        try:
            return await self.asker.ask(role)
        except ContextExceeded as error:
            refusal = error
        if not (compaction.has_news(self.transcript) and await self._make_room(role)):
            raise refusal
        return None

    async def _make_room(self, role: Role) -> bool:
        if not self.auto_compact:
            return False
        try:
            await self.compactor.compact(role, "auto")
        except Blocked as error:
            await self.transcript.warn(error.message)
            return False
        return True

    async def _tell_of_loss(self) -> bool:
        """Whether there was one. Also after its answer, which may speak of files that are gone."""
        transcript = self.transcript
        lost_at = await self.worker.lost_at(transcript.ticket.sandbox_id)
        if lost_at and lost_at > (transcript.told_loss or self.session_began):
            await transcript.warn("the sandbox was lost with unsaved changes, and the model has been told")
            await transcript.record(transcript.draft("system", _LOST, told_loss=lost_at))
            return True
        return False

    async def _remind(self, role: Role) -> None:
        """An agent's reminder comes before its first reply, and again when it takes over."""
        if not (role.agent and role.agent.system_reminder):
            return
        spoken = (each for each in reversed(self.transcript.shown) if each.role in ("assistant", "system"))
        if next((each.agent for each in spoken if each.agent), None) != role.name:
            await self.transcript.record(
                self.transcript.draft("system", role.agent.system_reminder, agent=role.name)
            )
