"""Pages of rows, oldest first."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import sqlalchemy as sa

from roost.errors import InvalidRequest
from roost.schema.base import Page

T = TypeVar("T")
Order = tuple[sa.Column[datetime], sa.Column[str]]

_EPOCH = datetime.fromtimestamp(0, UTC)
_TICK = timedelta(microseconds=1)


def page_by_age(
    connection: sa.Connection,
    table: sa.Table,
    *conditions: sa.ColumnElement[bool],
    cursor: str | None,
    limit: int,
    build: Callable[[sa.Row[Any]], T],
    order: Order | None = None,
) -> Page[T]:
    """A page of `table`, which has `created_at` and `id`. The cursor outlives the row that it names.

    `order` is for the same two values in another table, which the conditions join and whose index is to lead.
    """
    order = order or (table.c.created_at, table.c.id)
    query = sa.select(table).where(*conditions).order_by(*order).limit(limit + 1)
    if cursor is not None:
        query = query.where(sa.tuple_(*order) > position(cursor))
    rows = connection.execute(query).all()
    last = rows[limit - 1] if len(rows) > limit else None
    return Page(
        items=[build(row) for row in rows[:limit]],
        next_cursor=cursor_at(last.created_at, last.id) if last else None,
    )


def cursor_at(moment: datetime, row_id: str) -> str:
    return f"{(moment - _EPOCH) // _TICK}.{row_id}"


def position(cursor: str) -> tuple[datetime, str]:
    try:
        ticks, row_id = cursor.split(".", 1)
        return _EPOCH + int(ticks) * _TICK, row_id
    except (ValueError, OverflowError):
        raise bad_cursor() from None


def bad_cursor() -> InvalidRequest:
    return InvalidRequest("the cursor is not one of this list's", hint="pass `next_cursor` unchanged")
