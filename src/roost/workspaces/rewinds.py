"""Taking runs out of their session's history. It commits with the restore that takes their files back."""

from collections.abc import Sequence

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import runs
from roost.errors import Busy, Conflict, NotFound
from roost.schema.events import SessionRewound
from roost.workspaces.events import EventLog


def from_run(connection: sa.Connection, session_id: str, run_id: str) -> list[str]:
    """That run and the later ones, in order."""
    own = runs.c.session_id == session_id
    if not (first := connection.execute(sa.select(runs).where(own, runs.c.id == run_id)).first()):
        raise NotFound(f"the session has no run {run_id!r}", hint="GET /sessions/{id}/runs lists them")
    if first.parent_run_id:
        raise Conflict(f"run {run_id} is a subagent's", hint=f"rewind run {first.parent_run_id}")
    if first.rewound:
        raise Conflict(f"run {run_id} has been rewound already", hint="nothing was changed")
    if unfinished := connection.scalar(sa.select(runs.c.id).where(own, runs.c.finished_at.is_(None))):
        raise Busy(f"run {unfinished} of this session has not ended", hint="wait for it, or cancel it")
    later = sa.select(runs.c.id).where(own, runs.c.number >= first.number, ~runs.c.rewound)
    return list(connection.scalars(later.order_by(runs.c.number)))


def mark(tx: Transaction, log: EventLog, run_ids: Sequence[str]) -> None:
    marking = sa.update(runs).where(runs.c.id.in_(run_ids)).values(rewound=True)
    if rows := tx.execute(marking.returning(runs.c.workspace_id, runs.c.session_id)).all():
        workspace_id, session_id = rows[0]
        log.append(
            tx, SessionRewound(workspace_id=workspace_id, session_id=session_id, run_ids=list(run_ids))
        )
