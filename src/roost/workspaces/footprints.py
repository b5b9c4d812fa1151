"""What each run has changed, as pairs of trees that differ by its work alone.

Checkpoints cannot serve: they are thinned, and one may hold several actors' changes. A run that nobody
interrupted has one pair.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from roost.config import Config
from roost.db.database import Transaction
from roost.db.prepared import Prepared
from roost.db.tables import copies, footprints, runs
from roost.errors import Busy, Conflict, NotFound
from roost.schema.base import now
from roost.schema.snapshots import Actor
from roost.store.trees import Id
from roost.workspaces.leases import Among

_AT_WORK = ("running", "waiting_approval")
_OF_RUN = footprints.c.run_id == sa.bindparam("run")
_LAST = Prepared(sa.select(footprints).where(_OF_RUN).order_by(footprints.c.number.desc()).limit(1))
_EXTEND = Prepared(sa.update(footprints).where(_OF_RUN, footprints.c.number == sa.bindparam("last")))
_STATUS = Prepared(sa.select(runs.c.status).where(runs.c.id == sa.bindparam("run")))


class Footprint(NamedTuple):
    before: Id
    after: Id
    shared: bool
    """Someone else was at work too, and may have made any of these changes."""


def add(tx: Transaction, workspace_id: str, run_id: str, new: Footprint, *, only_if_running: bool) -> None:
    run = _STATUS.first(tx.connection, {"run": run_id})
    if run is None or (only_if_running and run.status not in _AT_WORK):
        return
    last = _LAST.first(tx.connection, {"run": run_id})
    if last and (last.after, last.shared) == (new.before, new.shared):
        extension = {"run": run_id, "last": last.number, "after": new.after, "created_at": now()}
        _EXTEND.run(tx.connection, extension)
        return
    place = {"run_id": run_id, "number": last.number + 1 if last else 1, "workspace_id": workspace_id}
    tx.execute(sa.insert(footprints), place | new._asdict() | {"undone": False, "created_at": now()})


def of_run(connection: sa.Connection, run_id: str) -> list[Footprint]:
    query = sa.select(footprints.c.before, footprints.c.after, footprints.c.shared).where(_OF_RUN)
    rows = connection.execute(query.order_by(footprints.c.number), {"run": run_id}).all()
    if any(row.before is None for row in rows):
        raise NotFound(
            f"the changes of run {run_id} are no longer kept",
            hint="keep_checkpoints and keep_days set how long they are",
        )
    return [Footprint(*row) for row in rows]


def check_idle(connection: sa.Connection, workspace_id: str) -> None:
    at_work = runs.c.sandbox_id == workspace_id, runs.c.status.in_(_AT_WORK), runs.c.parent_run_id.is_(None)
    if running := connection.scalar(sa.select(runs.c.id).where(*at_work)):
        raise Busy(f"run {running} is still at work in this workspace", hint="wait for it, or cancel it")


def still_in_place(connection: sa.Connection, workspace_id: str, run_ids: Sequence[str]) -> list[Footprint]:
    """Those of these runs, in their order, that lie in this workspace and have not been undone."""
    here = footprints.c.run_id.in_(run_ids), footprints.c.workspace_id == workspace_id, ~footprints.c.undone
    found = set(connection.scalars(sa.select(footprints.c.run_id).where(*here)))
    return [each for run_id in run_ids if run_id in found for each in of_run(connection, run_id)]


def to_undo(connection: sa.Connection, workspace_id: str, wanted: str | None) -> str:
    """The run that an undo is about."""
    check_idle(connection, workspace_id)
    own = sa.select(runs.c.id).where(runs.c.sandbox_id == workspace_id)
    if wanted is not None:
        if connection.scalar(own.where(runs.c.id == wanted)) is None:
            raise NotFound(f"the workspace has no run {wanted!r}", hint="`roost events` shows its runs")
        return wanted
    query = sa.select(footprints.c.run_id).where(
        footprints.c.workspace_id == workspace_id, ~footprints.c.undone
    )
    if last := connection.scalar(query.order_by(footprints.c.created_at.desc()).limit(1)):
        return str(last)
    raise Conflict(
        "there is no run to undo here",
        hint="undo reverts a run of the built-in agent; for any other change, "
        "find a checkpoint with `roost snapshot list` and go back with `roost snapshot restore`",
    )


def mark_undone(tx: Transaction, run_ids: Sequence[str]) -> None:
    tx.execute(sa.update(footprints).where(footprints.c.run_id.in_(run_ids)).values(undone=True))


def interrupted(connection: sa.Connection, among: Among) -> dict[str, list[Actor]]:
    """By workspace, the runs whose last changes a crash kept out of the store.

    One that waited for a person had none, unless a subagent of its was at work meanwhile.
    """
    child = runs.alias("child")
    helped = sa.exists().where(child.c.parent_run_id == runs.c.id, child.c.status.in_(_AT_WORK))
    working = (runs.c.status == "running") | ((runs.c.status == "waiting_approval") & helped)
    query = sa.select(runs.c.sandbox_id, runs.c.session_id, runs.c.id)
    query = query.join(copies, copies.c.workspace_id == runs.c.sandbox_id)
    found: dict[str, list[Actor]] = {}
    for workspace_id, session_id, run_id in connection.execute(
        query.where(working, runs.c.parent_run_id.is_(None), ~copies.c.flushed, among(copies.c.workspace_id))
    ):
        found.setdefault(workspace_id, []).append(Actor(via="run", session_id=session_id, run_id=run_id))
    return found


def thin(tx: Transaction, config: Config) -> None:
    """Let go of the trees of old runs, and of all but a workspace's latest. The rows stay, to say so."""
    latest = sa.func.max(footprints.c.created_at)
    rank = sa.func.row_number().over(partition_by=footprints.c.workspace_id, order_by=latest.desc())
    ranked = (
        sa.select(footprints.c.run_id, latest.label("latest"), rank.label("rank"))
        .where(footprints.c.before.is_not(None))
        .group_by(footprints.c.workspace_id, footprints.c.run_id)
        .subquery()
    )
    old = (ranked.c.latest < now() - timedelta(days=config.keep_days)) & (ranked.c.rank > 1)
    dropped = sa.select(ranked.c.run_id).where(old | (ranked.c.rank > config.keep_checkpoints))
    tx.execute(sa.update(footprints).where(footprints.c.run_id.in_(dropped)).values(before=None, after=None))
