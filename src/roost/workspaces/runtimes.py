"""Runtime records."""

from typing import NamedTuple

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import runtimes
from roost.errors import AlreadyExists, NotFound
from roost.schema.runtimes import Runtime
from roost.store import index
from roost.workspaces.heads import Head


class Stored(NamedTuple):
    runtime: Runtime
    head: Head


def check_name(connection: sa.Connection, name: str) -> None:
    if connection.scalar(sa.select(sa.exists().where(runtimes.c.name == name))):
        raise AlreadyExists(
            f"there is already a runtime called {name}", hint="replace it, or choose another name"
        )


def add(tx: Transaction, runtime: Runtime, head: Head) -> None:
    row = {
        "name": runtime.name,
        "settings": runtime.settings,
        "body": runtime.model_dump_json(),
    }
    tx.execute(sa.insert(runtimes), row | {"tree": head.tree, "home": head.home})


def find(connection: sa.Connection, name: str) -> Stored:
    if row := connection.execute(sa.select(runtimes).where(runtimes.c.name == name)).first():
        return Stored(Runtime.model_validate_json(row.body), Head(row.tree, row.home))
    raise missing(name)


def every(connection: sa.Connection) -> list[Runtime]:
    return [Runtime.model_validate_json(body) for body in connection.scalars(sa.select(runtimes.c.body))]


def discard(tx: Transaction, name: str) -> bool:
    """Whether there was one."""
    if found := bool(tx.execute(sa.delete(runtimes).where(runtimes.c.name == name)).rowcount):
        index.note_deletion(tx)
    return found


def missing(name: str) -> NotFound:
    return NotFound(f"there is no runtime {name[:100]!r}", hint="`roost runtime list` shows those that exist")
