"""Expressions for which SQLite and PostgreSQL, left to themselves, give different answers.

Settings are never looked into in SQL: PostgreSQL's JSON operators fail on a document with a NUL anywhere.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class Bytewise(FunctionElement[str]):
    """`Bytewise(column)` sorts and compares by code point, whatever the database's locale."""

    type = sa.String()
    inherit_cache = True


class LabelOf(FunctionElement[str]):
    """`LabelOf(column, name)` is the value of that label, or NULL."""

    type = sa.String()
    inherit_cache = True


@compiles(Bytewise)
def _as_it_is(element: Bytewise, compiler: SQLCompiler, **options: Any) -> str:
    return compiler.process(element.clauses, **options)


@compiles(Bytewise, "postgresql")
def _in_the_c_locale(element: Bytewise, compiler: SQLCompiler, **options: Any) -> str:
    return f'({compiler.process(element.clauses, **options)} COLLATE "C")'


@compiles(LabelOf)
def _by_search(element: LabelOf, compiler: SQLCompiler, **options: Any) -> str:
    # Before 3.45, a path of SQLite's misses a key that is stored with escapes, as all but ASCII is.
    labels, name = (compiler.process(each, **options) for each in element.clauses)
    return f"(SELECT label.value FROM json_each({labels}) AS label WHERE label.key = {name})"


@compiles(LabelOf, "postgresql")
def _by_key(element: LabelOf, compiler: SQLCompiler, **options: Any) -> str:
    labels, name = (compiler.process(each, **options) for each in element.clauses)
    return f"({labels} ->> {name})"
