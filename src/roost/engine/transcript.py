"""A running run's history, held in memory and written through to the messages table."""

from dataclasses import dataclass
from typing import TypedDict

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import runs
from roost.engine import history
from roost.engine.history import Entry, OpenCall
from roost.errors import NotFound
from roost.schema.events import MessageCompleted, MessageDelta, RunWarning, ToolFinished, ToolStarted
from roost.schema.sessions import Usage
from roost.schema.tools import ToolResult
from roost.workspaces.events import EventLog


class Ids(TypedDict):
    workspace_id: str
    session_id: str
    run_id: str


@dataclass(frozen=True)
class Ticket:
    """Which run, and where it stands in line."""

    run_id: str
    session_id: str
    workspace_id: str
    number: int
    """Its place in its session, from 1."""

    @property
    def ids(self) -> Ids:
        """What marks an event as this run's."""
        return Ids(workspace_id=self.workspace_id, session_id=self.session_id, run_id=self.run_id)


class Transcript:
    def __init__(self, log: EventLog, ticket: Ticket, earlier: list[Entry], own: list[Entry]) -> None:
        self.ticket = ticket
        self._log = log
        self._earlier = earlier
        self._own = own

    @property
    def entries(self) -> list[Entry]:
        """The session so far. Messages that are queued behind this run are no part of it."""
        return self._earlier + self._own

    @property
    def replies(self) -> int:
        return sum(entry.role == "assistant" for entry in self._own)

    @property
    def next_call(self) -> OpenCall | None:
        return next(iter(history.open_calls(self._own)), None)

    @property
    def answer(self) -> Entry | None:
        """The reply that asks for no tool, and so ends the run."""
        last = self._own[-1]
        return last if last.role == "assistant" and not last.tool_calls else None

    def new_reply(self) -> Entry:
        return Entry(run_id=self.ticket.run_id, step=len(self._own), role="assistant", content="")

    def stream(self, reply: Entry, text: str) -> None:
        self._log.emit(MessageDelta(**self.ticket.ids, message_id=reply.id, text=text))

    async def record(self, entry: Entry) -> None:
        usage = entry.usage or Usage()
        count = self._update().values(
            input_tokens=runs.c.input_tokens + usage.input_tokens,
            output_tokens=runs.c.output_tokens + usage.output_tokens,
        )

        def change(tx: Transaction) -> None:
            if not tx.execute(count).rowcount:
                raise NotFound(f"run {self.ticket.run_id} was deleted")
            history.save(tx, entry)
            if entry.role == "assistant":
                self._log.append(tx, MessageCompleted(**self.ticket.ids, message_id=entry.id, usage=usage))

        await self._log.write(change)
        self._own[entry.step :] = [entry]

    async def decline(self, pending: OpenCall, reason: str) -> None:
        """Answer a call without its tool. The dispatcher never sees it, so its events come from here."""
        ids, call = self.ticket.ids, pending.call
        if not pending.started:
            self._log.emit(ToolStarted(**ids, call_id=call.id, tool=call.name, via="run", arguments={}))
        self._log.emit(
            ToolFinished(**ids, call_id=call.id, tool=call.name, ok=False, text=reason, duration_s=0)
        )
        await self.record(pending.answered(ToolResult(ok=False, text=reason)))

    async def warn(self, message: str) -> None:
        """Tell the user, once, however often the run is resumed."""

        def change(tx: Transaction) -> None:
            told = (
                tx.connection.scalar(sa.select(runs.c.warnings).where(runs.c.id == self.ticket.run_id)) or []
            )
            if message not in told and tx.execute(self._update().values(warnings=[*told, message])).rowcount:
                self._log.append(tx, RunWarning(**self.ticket.ids, message=message))

        await self._log.write(change)

    def _update(self) -> sa.Update:
        return sa.update(runs).where(runs.c.id == self.ticket.run_id, runs.c.status == "running")
