"""The messages table: the one record of what was said and done.

A run's messages are numbered by step. Step 0 is the user's; each reply of the model is followed by one
result for each of its calls, in order. A result is written twice: without an outcome before its tool starts,
and with one afterwards. So the messages alone say where a run stands, and which call a crash interrupted.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from roost.db.database import Transaction
from roost.db.paging import bad_cursor
from roost.db.tables import messages, runs
from roost.schema.base import Page, new_id, now
from roost.schema.sessions import Message, ToolCall
from roost.schema.tools import Image, ToolResult


class Entry(Message):
    """A message, with what only the model needs of it."""

    id: str = Field(default_factory=lambda: new_id("m"))
    created_at: datetime = Field(default_factory=now)
    step: int
    images: list[Image] = Field(default_factory=list)
    native: str | None = None
    """A reply in full. Providers want their signed reasoning back as they sent it."""
    out_of_tokens: bool = False
    """The reply stops where the model's output limit fell."""


@dataclass(frozen=True)
class OpenCall:
    """A call that has no outcome yet."""

    call: ToolCall
    draft: Entry
    """Its result, less the outcome."""
    started: bool
    cut: bool
    """The model ran out of tokens while it wrote the arguments."""

    def answered(self, result: ToolResult) -> Entry:
        return self.draft.model_copy(
            update={"content": result.text, "ok": result.ok, "images": result.images}
        )


def open_calls(entries: Sequence[Entry]) -> list[OpenCall]:
    """The calls among one run's `entries` that still need an outcome, in order."""
    reply = next(entry for entry in reversed(entries) if entry.role != "tool")
    last_step = reply.step + len(reply.tool_calls)
    found = []
    for step, call in enumerate(reply.tool_calls, reply.step + 1):
        started = step < len(entries)
        blank = Entry(run_id=reply.run_id, step=step, role="tool", content="", tool_call_id=call.id)
        draft = entries[step] if started else blank
        if draft.ok is None:
            found.append(OpenCall(call, draft, started, cut=reply.out_of_tokens and step == last_step))
    return found


def save(tx: Transaction, entry: Entry) -> None:
    """Store `entry`, over its draft if it has one."""
    tx.execute(sa.delete(messages).where(messages.c.run_id == entry.run_id, messages.c.step == entry.step))
    body = entry.model_dump_json()
    tx.execute(sa.insert(messages), {"run_id": entry.run_id, "step": entry.step, "body": body})


def of_run(connection: sa.Connection, run_id: str) -> list[Entry]:
    return [Entry.model_validate_json(row.body) for row in connection.execute(_select(runs.c.id == run_id))]


def before_run(connection: sa.Connection, session_id: str, number: int) -> list[Entry]:
    """What the model is shown of the earlier runs. One that was cancelled in the queue never happened."""
    query = _select(runs.c.session_id == session_id, runs.c.number < number, runs.c.started_at.is_not(None))
    return [_recalled(row) for row in connection.execute(query)]


def page(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], cursor: str | None, limit: int
) -> Page[Message]:
    query = _select(*conditions).limit(limit + 1)
    if cursor is not None:
        if not (place := re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", cursor)):
            raise bad_cursor()
        query = query.where(sa.tuple_(runs.c.number, messages.c.step) > (int(place[1]), int(place[2])))
    rows = connection.execute(query).all()
    last = rows[limit - 1] if len(rows) > limit else None
    return Page(
        items=[Message.model_validate_json(row.body) for row in rows[:limit]],
        next_cursor=f"{last.number}.{last.step}" if last else None,
    )


def _select(*conditions: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    columns = (runs.c.number, runs.c.status, messages.c.step, messages.c.body)
    return (
        sa.select(*columns)
        .join_from(runs, messages)
        .where(*conditions)
        .order_by(runs.c.number, messages.c.step)
    )


def _recalled(row: sa.Row[Any]) -> Entry:
    entry = Entry.model_validate_json(row.body)
    if entry.images and row.status == "failed":
        # The image may be why it failed, and then it would fail every later run too.
        return entry.model_copy(update={"images": [], "content": f"{entry.content}\n[image no longer shown]"})
    return entry
