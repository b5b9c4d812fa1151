"""Agents, scopes, subagents, limits, steering and approvals."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    for name in ("sandbox_id", "agent", "model"):
        op.add_column("sessions", sa.Column(name, sa.String))
    op.add_column("sessions", sa.Column("scope", sa.String, nullable=False, server_default="shared"))
    for name in ("sandbox_id", "stop_reason", "parent_call_id", "retry_of"):
        op.add_column("runs", sa.Column(name, sa.String))
    for name in ("rewound", "compacted", "closing", "interrupted", "had_model"):
        op.add_column("runs", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    for name in ("cache_read_tokens", "cache_write_tokens"):
        op.add_column("runs", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("kind", sa.String, nullable=False, server_default="message"))
    op.add_column("runs", sa.Column("limits", sa.JSON))
    op.add_column("runs", sa.Column("active_s", sa.Float, nullable=False, server_default="0"))
    for table in ("sessions", "runs"):
        op.add_column(table, sa.Column("parent_run_id", sa.String, index=True))
        op.execute(f"UPDATE {table} SET sandbox_id = workspace_id")
    op.execute("UPDATE runs SET had_model = true")

    op.create_table(
        "steering",
        sa.Column("run_id", sa.String, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "approvals",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column(
            "workspace_id", sa.String, sa.ForeignKey("workspaces.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("sandbox_id", sa.String, nullable=False),
        sa.Column("session_id", sa.String, sa.ForeignKey("sessions.id", ondelete="CASCADE"), index=True),
        sa.Column("run_id", sa.String, index=True),
        sa.Column("asker_id", sa.String, index=True),
        sa.Column("key", sa.String, nullable=False, unique=True),
        sa.Column("call", sa.JSON, nullable=False),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("reason", sa.String),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("expires_at", _TIME),
        sa.Column("decided_at", _TIME),
    )
    op.create_index(None, "approvals", ["workspace_id", "created_at", "id"])
