"""The workers' records.

A worker's *term* runs from its joining until it leaves or its heartbeats stop. Ending a term deletes one row,
which releases all its leases and fences all its writes at once. Only the database's clock is ever compared.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.portable import Bytewise
from roost.db.tables import leases, strays, workers, writers
from roost.errors import Conflict, NotFound
from roost.schema.settings import Settings
from roost.schema.workers import Offer, WorkerState, WorkerStatus
from roost.workspaces.leases import STEWARD

_FORGOTTEN_AFTER = timedelta(days=7)
_OWN = leases.c.term == workers.c.term
_STEWARD = sa.exists().where(_OWN, leases.c.key == STEWARD).correlate(workers).label("steward")
_LIVE = sa.select(workers, _STEWARD).where(workers.c.term.is_not(None))
_HOLDER = _LIVE.where(
    workers.c.term == sa.select(leases.c.term).filter_by(key=sa.bindparam("key")).scalar_subquery()
)
_SHOWN = sa.select(
    workers, _STEWARD, sa.select(sa.func.count()).where(_OWN).scalar_subquery().label("workspaces")
)


@dataclass(frozen=True)
class Member:
    """A worker in its term."""

    id: str
    term: str
    url: str
    state: WorkerState
    offer: Offer
    sandboxes: int
    steward: bool

    @property
    def load(self) -> float:
        return self.sandboxes / self.offer.max_active

    def can_run(self, settings: Settings) -> bool:
        has_backend = settings.backend is None or settings.backend in self.offer.backends
        return has_backend and set(settings.devices) <= set(self.offer.devices)

    def suits(self, settings: Settings) -> bool:
        return self.can_run(settings) and (self.steward or not needs_the_steward(settings))


def needs_the_steward(settings: Settings) -> bool:
    return bool(settings.computer or settings.computers)


def live(connection: sa.Connection) -> list[Member]:
    return [_member(row) for row in connection.execute(_LIVE.order_by(workers.c.id))]


def holder(connection: sa.Connection, key: str) -> Member | None:
    row = connection.execute(_HOLDER, {"key": key}).first()
    return _member(row) if row else None


def shown(connection: sa.Connection, worker_id: str | None = None) -> list[WorkerStatus]:
    """All by id, or that one."""
    query = (
        _SHOWN.order_by(Bytewise(workers.c.id))
        if worker_id is None
        else _SHOWN.where(workers.c.id == worker_id)
    )
    found = [
        WorkerStatus.model_validate(
            row.offer | dict(row._mapping) | ({} if row.term else _after_its_term(row))
        )
        for row in connection.execute(query)
    ]
    if worker_id is not None and not found:
        raise NotFound(f"there is no worker {worker_id[:100]!r}", hint="`roost workers list` shows them")
    return found


def join(
    tx: Transaction, worker_id: str, term: str, disk: str, url: str, offer: Offer, lease_s: float
) -> bool:
    """False while another worker has this id. One with the same disk is an earlier run, and is over."""
    now = sa.func.clock_timestamp()
    found = sa.select(workers.c.term, workers.c.disk, (workers.c.expires_at < now).label("lapsed"))
    if (earlier := tx.execute(found.filter_by(id=worker_id)).first()) and earlier.term:
        if not (earlier.disk == disk or earlier.lapsed):
            return False
        _end(tx, [earlier.term])
    tx.execute(sa.delete(workers).filter_by(id=worker_id))
    facts = {"id": worker_id, "term": term, "disk": disk, "url": url, "offer": offer.model_dump()}
    times = {"started_at": now, "expires_at": now + timedelta(seconds=lease_s)}
    tx.execute(sa.insert(workers).values(facts | times | {"state": "ready", "sandboxes": 0}))
    tx.announce("workers")
    return True


def renew(connection: sa.Connection, term: str, lease_s: float, sandboxes: int) -> bool:
    """False if the term has ended."""
    later = sa.func.clock_timestamp() + timedelta(seconds=lease_s)
    renewal = sa.update(workers).filter_by(term=term).values(expires_at=later, sandboxes=sandboxes)
    return bool(connection.execute(renewal).rowcount)


def begin_draining(tx: Transaction, worker_id: str) -> WorkerStatus:
    theirs = workers.c.id == worker_id, workers.c.term.is_not(None), workers.c.state == "ready"
    tx.execute(sa.update(workers).where(*theirs).values(state="draining"))
    tx.announce("workers")
    [status] = shown(tx.connection, worker_id)
    if status.state in ("stopped", "lost"):
        raise Conflict(f"the worker {worker_id} is {status.state}", hint="its workspaces move by themselves")
    return status


def note_drained(tx: Transaction, term: str) -> None:
    tx.execute(sa.update(workers).filter_by(term=term).values(state="drained"))
    tx.announce("workers")


def leave(tx: Transaction, term: str) -> None:
    _end(tx, [term])


def lapsed(connection: sa.Connection) -> dict[str, str]:
    """The ids of the workers whose heartbeats have stopped, by term."""
    late = workers.c.term.is_not(None), workers.c.expires_at < sa.func.now()
    return {row.term: row.id for row in connection.execute(sa.select(workers).where(*late))}


def end_lapsed(tx: Transaction) -> list[str]:
    """Their ids."""
    _end(tx, ended := lapsed(tx.connection))
    return list(ended.values())


def forget_the_departed(tx: Transaction) -> None:
    """The rows of servers and workers that have long been gone."""
    long_ago, in_a_term = sa.func.now() - _FORGOTTEN_AFTER, sa.exists().where(workers.c.term == writers.c.id)
    tx.execute(sa.delete(writers).where(writers.c.used_at < long_ago, ~in_a_term))
    tx.execute(sa.delete(workers).where(workers.c.term.is_(None), workers.c.expires_at < long_ago))
    tx.execute(sa.delete(strays).where(strays.c.disk.not_in(sa.select(workers.c.disk))))


def _end(tx: Transaction, terms: Collection[str]) -> None:
    tx.execute(sa.delete(writers).where(writers.c.id.in_(terms)))
    tx.announce("workers")


def _after_its_term(row: sa.Row[Any]) -> dict[str, object]:
    return {"state": "stopped" if row.state == "drained" else "lost", "sandboxes": 0}


def _member(row: sa.Row[Any]) -> Member:
    return Member(
        row.id, row.term, row.url, row.state, Offer.model_validate(row.offer), row.sandboxes, row.steward
    )
