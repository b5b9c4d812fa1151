"""E2B's sandboxes and snapshots."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    workspace = sa.ForeignKey("workspaces.id", ondelete="CASCADE")
    op.create_table(
        "e2b_sandboxes",
        sa.Column("workspace_id", sa.String, workspace, primary_key=True),
        sa.Column("template", sa.String, nullable=False),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("terms", sa.JSON, nullable=False),
        sa.Column("started_at", _TIME, nullable=False),
        sa.Column("pauses_at", _TIME, index=True),
        sa.Column("paused_at", _TIME),
        sa.Column("pause", sa.String),
        sa.Column("lost_processes_at", _TIME),
    )
    op.create_index(None, "e2b_sandboxes", ["started_at", "workspace_id"])
    op.create_table(
        "e2b_snapshots",
        sa.Column("id", sa.String, sa.ForeignKey("runtimes.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("sandbox_id", sa.String, nullable=False),
        sa.Column("named", sa.Boolean, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
    )
