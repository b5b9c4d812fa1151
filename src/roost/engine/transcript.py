"""A running run's history, held in memory and written through to the messages table."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.prepared import Prepared
from roost.db.tables import runs
from roost.engine import history
from roost.engine.budget import Budget
from roost.engine.history import Entry, OpenCall
from roost.engine.tickets import Ticket
from roost.errors import NotFound
from roost.masking import mask
from roost.schema.events import Event, RunWarning
from roost.schema.sessions import Todo, Usage
from roost.workspaces.events import EventLog, Postponed

T = TypeVar("T")

_MAX_WARNINGS = 50
_STEP = attrgetter("step")
_UNFINISHED = sa.update(runs).where(runs.c.id == sa.bindparam("run"), runs.c.finished_at.is_(None))
_UPDATE = Prepared(_UNFINISHED)
_SPEND = Prepared(
    _UNFINISHED.values({name: runs.c[name] + sa.bindparam(f"more_{name}") for name in Usage.model_fields})
)


class Transcript:
    def __init__(
        self, log: EventLog, ticket: Ticket, budget: Budget, earlier: list[Entry], own: list[Entry]
    ) -> None:
        self.ticket = ticket
        self.budget = budget
        self.own = own
        self.found_open = {each.call.id for each in history.open_calls(own)}
        """The calls that an earlier process may have begun to deal with."""
        self._log = log
        self._earlier = earlier
        self._postponed: Postponed | None = None

    @property
    def shown(self) -> list[Entry]:
        """The session as the model sees it. Messages that are queued behind this run are no part of it."""
        return history.shown(self._earlier + self.own)

    @property
    def replies(self) -> int:
        return sum(entry.role == "assistant" for entry in self.own)

    @property
    def open_calls(self) -> list[OpenCall]:
        return history.open_calls(self.own)

    @property
    def answer(self) -> Entry | None:
        """The reply that asks for no tool, and so ends the run."""
        last = self.own[-1]
        return last if last.role == "assistant" and not last.tool_calls else None

    @property
    def switched_to(self) -> str | None:
        return next((each.switch_to for each in reversed(self._earlier + self.own) if each.switch_to), None)

    @property
    def todos(self) -> list[Todo] | None:
        return next(
            (each.todos for each in reversed(self._earlier + self.own) if each.todos is not None), None
        )

    @property
    def told_loss(self) -> datetime | None:
        return next((each.told_loss for each in reversed(self._earlier + self.own) if each.told_loss), None)

    def draft(self, role: str, content: str = "", **facts: Any) -> Entry:
        """The next entry, once every call has its result."""
        place = {"run_id": self.ticket.run_id, "step": self.own[-1].step + 1}
        return Entry.model_validate(place | {"role": role, "content": content} | facts)

    def emit(self, event: Event) -> None:
        self._log.emit(event)

    def has_outcome(self, pending: OpenCall) -> bool:
        return any(each.ok is not None for each in self.own[self._place(pending.draft.step)])

    async def record(self, entry: Entry, *events: Event) -> None:
        await self._write(self.recording(entry, *events))

    def record_soon(self, entry: Entry, *events: Event) -> None:
        """For a reply whose first call is likely to start at once. Then both take only one commit."""
        self._postponed = self._log.postpone(self._saving(entry := _masked(entry), events))
        self._take(entry)

    def recording(self, entry: Entry, *events: Event) -> Callable[[Transaction], None]:
        """`record`, for a transaction that has more to do. It raises NotFound before it changes anything."""
        save = self._saving(entry := _masked(entry), events)

        def change(tx: Transaction) -> None:
            save(tx)
            tx.after_commit(partial(self._take, entry))

        return change

    async def spend(self, usage: Usage) -> None:
        """Count the tokens of a reply that is not kept."""
        await self._write(lambda tx: self._spend(tx, usage, {"run": self.ticket.run_id}))
        self.budget.spend(usage)

    async def close(self, *, cancelled: bool) -> None:
        """The run will ask the model no more, so no message may join it; nor a restart undo a cancel."""
        facts = {"run": self.ticket.run_id, "closing": True} | ({"interrupted": True} if cancelled else {})
        await self._log.write(lambda tx: _UPDATE.run(tx.connection, facts))

    async def take_steering(self, *, or_close: bool = False) -> Sequence[Entry]:
        """With `or_close`, a run for which no message waits takes none from now on."""

        def change(tx: Transaction) -> list[Entry]:
            taken = history.take_steering(tx, self.ticket.run_id, self.own[-1].step + 1)
            if or_close and not taken:
                _UPDATE.run(tx.connection, {"run": self.ticket.run_id, "closing": True})
            return taken

        self.own += (taken := await self._write(change))
        return taken

    async def warn(self, message: str) -> None:
        """Tell the user, once, however often the run is resumed."""
        message, run_id = mask(message), self.ticket.run_id

        def change(tx: Transaction) -> None:
            told = tx.connection.scalar(sa.select(runs.c.warnings).where(runs.c.id == run_id)) or []
            if message in told or len(told) >= _MAX_WARNINGS:
                return
            if _UPDATE.run(tx.connection, {"run": run_id, "warnings": [*told, message]}):
                self._log.append(tx, RunWarning(**self.ticket.ids, message=message))

        await self._log.write(change)

    async def _write(self, change: Callable[[Transaction], T]) -> T:
        """Nothing may follow a reply that could not be recorded."""
        return await self._log.write(change, after=self._postponed)

    def _saving(self, entry: Entry, events: Sequence[Event]) -> Callable[[Transaction], None]:
        over = bool(self.own[self._place(entry.step)])
        facts: dict[str, object] = {"run": self.ticket.run_id, "active_s": self.budget.active_s}
        if entry.role == "summary":
            facts["compacted"] = True

        def change(tx: Transaction) -> None:
            if not (
                self._spend(tx, entry.usage, facts) if entry.usage else _UPDATE.run(tx.connection, facts)
            ):
                raise NotFound(f"run {self.ticket.run_id} was deleted")
            history.save(tx, entry, over=over)
            self._log.append(tx, *events)

        return change

    def _take(self, entry: Entry) -> None:
        if entry.usage:
            self.budget.spend(entry.usage)
        self.own[self._place(entry.step)] = [entry]

    def _place(self, step: int) -> slice:
        """In `own`. It is empty if there is no such step yet."""
        return slice(bisect_left(self.own, step, key=_STEP), bisect_right(self.own, step, key=_STEP))

    def _spend(self, tx: Transaction, usage: Usage, facts: dict[str, object]) -> int:
        more = {f"more_{name}": value for name, value in usage}
        for each in self.ticket.lineage[1:]:
            _SPEND.run(tx.connection, more | {"run": each.run_id})
        return _SPEND.run(tx.connection, more | facts)


def _masked(entry: Entry) -> Entry:
    return entry.model_copy(update={"content": mask(entry.content), "notes": mask(entry.notes)})
