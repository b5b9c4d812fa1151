"""Installed skills."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "skill_versions",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("in_use", sa.Boolean, nullable=False),
        sa.Column("tree", sa.LargeBinary, nullable=False),
        sa.Column("declared", sa.JSON, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
