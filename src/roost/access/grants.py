"""What a scoped token may do, and where."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from roost.db.portable import LabelOf
from roost.db.tables import artifacts, token_workspaces, workspaces
from roost.schema.access import Permission
from roost.schema.settings import Settings


@dataclass(frozen=True)
class Grant:
    """Wherever one is optional, None is the admin."""

    token_id: str
    label: tuple[str, str] | None
    """None if the token lists its workspaces."""
    permissions: frozenset[Permission]
    settings: Settings
    expires_at: datetime | None


def within(grant: Grant | None, workspace_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    """The condition that leaves only the grant's own in a list: `within(caller, runs.c.workspace_id)`."""
    if grant is None:
        return sa.true()
    child = workspaces.alias()
    parent_id = sa.select(child.c.parent_id).where(child.c.id == workspace_id).correlate_except(child)
    root_id = sa.func.coalesce(parent_id.scalar_subquery(), workspace_id)
    if grant.label is None:
        listed = token_workspaces.c
        return sa.exists().where(listed.token_id == grant.token_id, listed.workspace_id == root_id)
    (key, value), living, left = grant.label, workspaces.alias().c, artifacts.alias().c
    return sa.or_(
        sa.exists().where(living.id == root_id, LabelOf(living.labels, key) == value),
        sa.exists().where(left.workspace_id == root_id, LabelOf(left.former_labels, key) == value),
    )


def covers(connection: sa.Connection, grant: Grant | None, workspace_id: str) -> bool:
    return bool(connection.scalar(sa.select(within(grant, sa.literal(workspace_id)))))
