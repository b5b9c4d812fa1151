"""Statements that every step of a run, or every new sandbox, waits for.

To execute one, SQLAlchemy takes several times as long as SQLite does. So there it only writes the SQL, once,
and says how the values are converted. With PostgreSQL the round trip is what counts, and all goes as usual.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler

Statement = sa.Select[*tuple[Any, ...]] | sa.Insert | sa.Update
Values = Mapping[str, object]


class Prepared:
    """It may have no parameter that expands into a list."""

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._forms: dict[tuple[str, ...], _Form] = {}
        """By the names of the values, which say what an INSERT or an UPDATE sets."""

    def run(self, connection: sa.Connection, *values: Values) -> int:
        """Once with each of `values`, which have the same names. Returns how many rows it has changed."""
        if form := self._form(connection, values[0]):
            return form.execute(connection, values)[0]
        return connection.execute(self._statement, values).rowcount

    def first(self, connection: sa.Connection, values: Values) -> Any:
        return next(iter(self.rows(connection, values)), None)

    def rows(self, connection: sa.Connection, values: Values) -> Sequence[Any]:
        """As named tuples."""
        if form := self._form(connection, values):
            return form.execute(connection, [values])[1]
        return connection.execute(self._statement, values).all()

    def _form(self, connection: sa.Connection, values: Values) -> "_Form | None":
        if connection.dialect.name != "sqlite":
            return None
        if (names := tuple(values)) not in self._forms:
            self._forms[names] = _Form(self._statement, names, connection.dialect)
        return self._forms[names]


class _Form:
    def __init__(self, statement: Statement, names: Sequence[str], dialect: sa.Dialect) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(names))
        assert isinstance(compiled, SQLCompiler)
        self._sql = compiled.string
        parameters = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
        self._fixed = {name: each.effective_value for name, each in parameters if not each.required}
        self._writers = [
            (name, each.type.dialect_impl(dialect).bind_processor(dialect)) for name, each in parameters
        ]
        columns = statement.exported_columns
        self._readers = [each.type.dialect_impl(dialect).result_processor(dialect, None) for each in columns]
        self._row: Callable[..., object] = namedtuple("Row", map(str, columns.keys()))  # type: ignore[misc]

    def execute(self, connection: sa.Connection, values: Sequence[Values]) -> tuple[int, list[object]]:
        """How many rows it has changed, and those that it yields."""
        driver, bound = connection.connection.cursor(), [self._bind(each) for each in values]
        try:
            if bound[1:]:
                driver.executemany(self._sql, bound)
            else:
                driver.execute(self._sql, bound[0])
            rows = driver.fetchall()
        except sqlite3.Error as error:
            raise sa.exc.DBAPIError.instance(self._sql, None, error, sqlite3.Error) from error
        return driver.rowcount, [*map(self._read, rows)]

    def _read(self, row: Sequence[object]) -> object:
        pairs = zip(self._readers, row, strict=True)
        return self._row(*(read(value) if read else value for read, value in pairs))

    def _bind(self, given: Values) -> list[object]:
        values = {**self._fixed, **given}
        return [write(values[name]) if write else values[name] for name, write in self._writers]
