"""Copying every table from SQLite to PostgreSQL. All of this blocks."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from roost.db.tables import metadata
from roost.errors import Corrupt

Row = tuple[Any, ...]
Rows = Callable[[sa.Table], Iterable[Row]]
"""What a table is to hold, in the order of its columns."""

_AT_ONCE = 1000


def rows_of(connection: sa.Connection, table: sa.Table) -> Iterator[Row]:
    """As both databases can hold them. JSON stays text, or its `null` could not be told from NULL."""
    columns = (sa.cast(each, sa.Text) if isinstance(each.type, sa.JSON) else each for each in table.c)
    with connection.execute(sa.select(*columns).execution_options(yield_per=_AT_ONCE)) as rows:
        for row in rows:
            yield tuple(
                each.replace("\0", "\N{REPLACEMENT CHARACTER}") if isinstance(each, str) else each
                for each in row
            )


def is_empty(target: sa.Connection) -> bool:
    return not any(target.scalar(sa.select(sa.exists(table.select()))) for table in metadata.sorted_tables)


def difference(target: sa.Connection, wanted: Rows) -> str | None:
    """The first table that does not hold exactly what is wanted."""
    for table in metadata.sorted_tables:
        if _digest(rows_of(target, table)) != _digest(wanted(table)):
            return table.name
    return None


def fill(target: sa.Connection, wanted: Rows) -> None:
    """Within the caller's transaction. It reads everything back."""
    spell, driver = target.dialect.identifier_preparer.quote, target.connection.driver_connection
    assert driver
    for table in metadata.sorted_tables:
        statement = f"COPY {spell(table.name)} ({', '.join(map(spell, table.c.keys()))}) FROM STDIN"
        with driver.cursor().copy(statement) as stream:
            for row in wanted(table):
                stream.write_row(row)
    if name := difference(target, wanted):
        raise Corrupt(f"the table {name} came out differently in PostgreSQL", hint="nothing was moved")


def lock(target: sa.Connection) -> None:
    """Keep every other writer out until the transaction ends."""
    names = map(target.dialect.identifier_preparer.format_table, metadata.sorted_tables)
    target.exec_driver_sql(f"LOCK {', '.join(names)} IN EXCLUSIVE MODE")


def _digest(rows: Iterable[Row]) -> int:
    """Whatever their order. It holds only within one process."""
    return sum(map(hash, rows))
