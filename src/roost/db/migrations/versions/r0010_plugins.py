"""Installed plugins."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "plugins",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("workspace_id", sa.String, nullable=False),
        sa.Column("manifest", sa.JSON, nullable=False),
        sa.Column("origin", sa.JSON, nullable=False),
        sa.Column("tools", sa.JSON, nullable=False),
        sa.Column("enabled", sa.Boolean, nullable=False),
        sa.Column("config", sa.JSON, nullable=False),
        sa.Column("sealed", sa.LargeBinary),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "plugin_cursors",
        sa.Column("workspace_id", sa.String, primary_key=True),
        sa.Column("plugin", sa.String, sa.ForeignKey("plugins.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("seq", sa.BigInteger),
        sa.Column("deleted_at", sa.DateTime(timezone=True)),
        sa.Column("last_name", sa.String),
    )
    op.create_table(
        "plugin_backlog",
        sa.Column("plugin", sa.String, sa.ForeignKey("plugins.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("workspace_id", sa.String, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
