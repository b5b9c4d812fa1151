"""The messages table: the one record of what was said and done.

A run's messages are numbered by step. Step 0 is what began it; each reply of the model is followed by one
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
from roost.db.prepared import Prepared
from roost.db.tables import messages, runs, steering
from roost.errors import ContextExceeded, ModelRefused, NotFound
from roost.schema.base import Page, new_id, now
from roost.schema.sessions import Message, Todo, ToolCall
from roost.schema.tools import Image, ToolResult
from roost.tools.builtin import DESKTOP

_SCREENSHOTS = 3
"""The model sees at least this many of the latest, and fewer than twice as many."""
_SCREENSHOOTERS = {tool.name for tool in DESKTOP}

_INSERT = Prepared(sa.insert(messages))
_REPLACE = Prepared(
    sa.update(messages).where(
        messages.c.run_id == sa.bindparam("run"), messages.c.step == sa.bindparam("place")
    )
)


class Entry(Message):
    """A message, with what only the model and the loop need of it."""

    id: str = Field(default_factory=lambda: new_id("m"))
    created_at: datetime = Field(default_factory=now)
    images: list[Image] = Field(default_factory=list)
    native: str | None = None
    """A reply in full. Providers want their signed reasoning back as they sent it."""
    out_of_tokens: bool = False
    """The reply stops where the model's output limit fell."""
    undelivered: list[str] = Field(default_factory=list)
    """The attachments' content, in base64, until they are files in the sandbox."""
    for_retry: list[str] = Field(default_factory=list)
    """The same, kept where those files go with the run's fork."""
    notes: list[str] = Field(default_factory=list)
    """What hooks have said of a reply. The model is told once its calls have their results."""
    silent: bool = False
    """It is for people, and the model is not shown it."""
    switch_to: str | None = None
    todos: list[Todo] | None = None
    told_loss: datetime | None = None
    """The last loss of the workspace's copy that the model knows of. All three hold from here on."""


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
    results = {}
    for reply in reversed(entries):
        if reply.role != "tool":
            break
        results[reply.step] = reply
    last_step = reply.step + len(reply.tool_calls)
    found = []
    for step, call in enumerate(reply.tool_calls, reply.step + 1):
        draft = results.get(step) or Entry(
            run_id=reply.run_id, step=step, role="tool", content="", tool_call_id=call.id
        )
        if draft.ok is None:
            found.append(OpenCall(call, draft, step in results, reply.out_of_tokens and step == last_step))
    return found


def shown(entries: Sequence[Entry]) -> list[Entry]:
    """What the model sees. A summary stands for all before it, but for what the user said in its own run."""
    last = next((place for place in reversed(range(len(entries))) if entries[place].role == "summary"), 0)
    said = [each for each in entries[:last] if each.role == "user" and each.run_id == entries[last].run_id]
    return _without_old_screenshots([each for each in (*said, *entries[last:]) if not each.silent])


def _without_old_screenshots(entries: list[Entry]) -> list[Entry]:
    """They leave a few at a time, since each change costs the provider's cache of all that follows it."""
    if sum(1 for each in entries if each.images) < 2 * _SCREENSHOTS:
        return entries
    places, at_the_desktop = [], set()
    for place, entry in enumerate(entries):
        if entry.tool_calls:
            at_the_desktop = {call.id for call in entry.tool_calls if call.name in _SCREENSHOOTERS}
        elif entry.images and entry.tool_call_id in at_the_desktop:
            places.append(place)
    for place in places[: max(len(places) // _SCREENSHOTS - 1, 0) * _SCREENSHOTS]:
        entries[place] = _without_images(entries[place])
    return entries


def _without_images(entry: Entry) -> Entry:
    return entry.model_copy(update={"images": [], "content": f"{entry.content}\n[image no longer shown]"})


def save(tx: Transaction, entry: Entry, *, over: bool = False) -> None:
    """Store `entry`, perhaps `over` its earlier form."""
    body = entry.model_dump_json()
    if over:
        _REPLACE.run(tx.connection, {"run": entry.run_id, "place": entry.step, "body": body})
    else:
        _INSERT.run(tx.connection, {"run_id": entry.run_id, "step": entry.step, "body": body})


def take_steering(tx: Transaction, run_id: str, first_step: int) -> list[Entry]:
    """Move the messages that wait for the run into its history."""
    waiting = tx.execute(sa.delete(steering).where(steering.c.run_id == run_id).returning(steering)).all()
    taken = [
        Entry.model_validate_json(row.body).model_copy(update={"step": step})
        for step, row in enumerate(sorted(waiting, key=lambda row: row.number), first_step)
    ]
    for entry in taken:
        save(tx, entry)
    return taken


def of_run(connection: sa.Connection, run_id: str) -> list[Entry]:
    return [Entry.model_validate_json(row.body) for row in connection.execute(_select(runs.c.id == run_id))]


def before_run(connection: sa.Connection, session_id: str, number: int) -> list[Entry]:
    """The earlier runs, from the last that was compacted. One cancelled in the queue never happened."""
    earlier = runs.c.session_id == session_id, runs.c.number < number, ~runs.c.rewound
    first = connection.scalar(sa.select(sa.func.max(runs.c.number)).where(*earlier, runs.c.compacted))
    query = _select(*earlier, runs.c.number >= (first or 0), runs.c.started_at.is_not(None))
    return _recalled(connection.execute(query).all())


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
        items=[_public(Entry.model_validate_json(row.body)) for row in rows[:limit]],
        next_cursor=f"{last.number}.{last.step}" if last else None,
    )


def images_of(connection: sa.Connection, run_id: str, step: int) -> list[Image]:
    if (row := connection.execute(_select(runs.c.id == run_id, messages.c.step == step)).first()) is None:
        raise NotFound(f"run {run_id} has no step {step}", hint="each message has its `step`")
    return Entry.model_validate_json(row.body).images


def _public(entry: Entry) -> Message:
    return Message.model_validate(dict(entry) | {"image_count": len(entry.images)})


def _select(*conditions: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    columns = (runs.c.number, runs.c.error, messages.c.step, messages.c.body)
    return (
        sa.select(*columns)
        .join_from(runs, messages)
        .where(*conditions)
        .order_by(runs.c.number, messages.c.step)
    )


def _recalled(rows: Sequence[sa.Row[Any]]) -> list[Entry]:
    """An image may be why a provider refused a run, and then it would fail every later one too.

    That goes also for one that an earlier run had ended too soon to send.
    """
    entries, suspect = [], False
    for row in reversed(rows):
        entry = Entry.model_validate_json(row.body)
        refused = bool(row.error) and row.error["code"] in (ModelRefused.code, ContextExceeded.code)
        suspect = refused or (suspect and entry.role != "assistant")
        entries.append(_without_images(entry) if suspect and entry.images else entry)
    return entries[::-1]
