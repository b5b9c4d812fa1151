"""Workers and their leases."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("copies", sa.Column("disk", sa.String))
    op.create_table(
        "writers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("commits", sa.BigInteger, nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("term", sa.String, sa.ForeignKey("writers.id", ondelete="SET NULL"), index=True),
        sa.Column("disk", sa.String, nullable=False),
        sa.Column("url", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("offer", sa.JSON, nullable=False),
        sa.Column("sandboxes", sa.Integer, nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "leases",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("worker_id", sa.String, index=True),
        sa.Column("term", sa.String, sa.ForeignKey("writers.id", ondelete="SET NULL"), index=True),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("wanted_at", sa.DateTime(timezone=True)),
        sa.Column("active", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    for table, column in (("leases", "wanted_at"), ("workspaces", "sets_up")):
        given = sa.text(f"{column} IS NOT NULL")
        op.create_index(f"ix_{table}_{column}", table, [column], sqlite_where=given, postgresql_where=given)
    op.create_table(
        "strays",
        sa.Column("disk", sa.String, primary_key=True),
        sa.Column("workspace_id", sa.String, primary_key=True),
        sa.Column("saved", sa.Boolean, nullable=False),
    )
