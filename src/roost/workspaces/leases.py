"""Leases: which worker of a cluster owns what.

A lease's key is the id of a workspace, whose children go with it, or `STEWARD`. It is held for as long as its
worker's term lasts, so one heartbeat renews them all. Each grant raises its epoch.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import leases, workspaces
from roost.schema.workspaces import Workspace
from roost.workspaces.ids import PLUGIN_PREFIX, houses_a_plugin

STEWARD = "steward"
"""The key for what a cluster has one of: the plugins, the computers' lines, the store's collections."""

Among = Callable[[sa.ColumnElement[str]], sa.ColumnElement[bool]]
"""Some workspaces, as a condition on a column that holds ids."""

_ALL = workspaces.alias("leased")
_HOUSES_A_PLUGIN = _ALL.c.id.startswith(PLUGIN_PREFIX)
_KEY = sa.case((_HOUSES_A_PLUGIN, STEWARD), else_=sa.func.coalesce(_ALL.c.parent_id, _ALL.c.id))
_KEY_BY_ID = sa.select(_KEY).where(_ALL.c.id == sa.bindparam("id"))


class Lease(NamedTuple):
    key: str
    worker_id: str | None
    term: str | None
    """None unless it is held."""
    epoch: int


_LEASES = sa.select(*(leases.c[name] for name in Lease._fields))


def key_of(workspace: Workspace) -> str:
    return STEWARD if houses_a_plugin(workspace.id) else workspace.root_id


def key_for(column: sa.ColumnElement[str]) -> sa.ScalarSelect[str]:
    """That of the workspace with this id."""
    return sa.select(_KEY).where(_ALL.c.id == column).correlate_except(_ALL).scalar_subquery()


def key_by_id(connection: sa.Connection, workspace_id: str) -> str | None:
    """None if there is no such workspace."""
    key: str | None = connection.scalar(_KEY_BY_ID, {"id": workspace_id})
    return key


def everywhere(column: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return sa.true()


def under(keys: Collection[str]) -> Among:
    named = _ALL.c.id.in_(keys) | _ALL.c.parent_id.in_(keys)
    ids = sa.select(_ALL.c.id).where(named | _HOUSES_A_PLUGIN if STEWARD in keys else named)
    return lambda column: column.in_(ids)


def held_in(term: str) -> Among:
    return lambda column: sa.exists().where(leases.c.key == key_for(column), leases.c.term == term)


def find(connection: sa.Connection, key: str) -> Lease | None:
    row = connection.execute(_LEASES.where(leases.c.key == key)).first()
    return Lease(*row) if row else None


def of_term(connection: sa.Connection, term: str) -> list[Lease]:
    return [Lease(*row) for row in connection.execute(_LEASES.where(leases.c.term == term))]


def wanted(connection: sa.Connection) -> list[Lease]:
    """In the order of asking."""
    query = _LEASES.where(leases.c.wanted_at.is_not(None)).order_by(leases.c.wanted_at)
    return [Lease(*row) for row in connection.execute(query)]


def want(tx: Transaction, key: str) -> None:
    """Ask the controller to find it a worker, unless it has one."""
    if (lease := find(tx.connection, key)) is None:
        tx.execute(sa.insert(leases).values(key=key, epoch=0, wanted_at=sa.func.now()))
    elif lease.term is None:
        first = sa.func.coalesce(leases.c.wanted_at, sa.func.now())
        tx.execute(sa.update(leases).filter_by(key=key).values(wanted_at=first))
    tx.announce("wanted")


def grant(tx: Transaction, key: str, worker_id: str, term: str) -> None:
    """Unless it is held."""
    tx.execute(_granting(worker_id, term).where(leases.c.key == key))
    tx.announce("leases", f"{key} {term}")


def claim(tx: Transaction, key: str, worker_id: str, term: str) -> bool:
    """Take a lease that nobody has had or asked for, such as that of a workspace which was just made."""
    if fresh := find(tx.connection, key) is None:
        tx.execute(sa.insert(leases).values(key=key, worker_id=worker_id, term=term, epoch=1))
    return fresh


def regain(tx: Transaction, worker_id: str, term: str) -> None:
    """For a worker that is back: all that nobody else has been given meanwhile."""
    tx.execute(_granting(worker_id, term).where(leases.c.worker_id == worker_id))


def release(tx: Transaction, key: str, *, for_good: bool = False) -> None:
    """`for_good` is for one that leaves no copy behind, and no run, whose workflow would need the epoch."""
    change = sa.delete(leases) if for_good else sa.update(leases).values(term=None)
    tx.execute(change.where(leases.c.key == key))
    tx.announce("leases", key)


def note_sandbox(tx: Transaction, key: str, *, active: bool) -> None:
    tx.execute(sa.update(leases).filter_by(key=key).values(active=active))


def _granting(worker_id: str, term: str) -> sa.Update:
    anew = {"epoch": leases.c.epoch + 1, "wanted_at": None, "active": False}
    return sa.update(leases).where(leases.c.term.is_(None)).values(worker_id=worker_id, term=term, **anew)
