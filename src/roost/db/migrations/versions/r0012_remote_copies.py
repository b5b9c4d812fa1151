"""Copies that are not on the worker's disk, and so can be lost."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("copies", sa.Column("remote", sa.JSON))
    op.add_column("heads", sa.Column("lost_at", sa.DateTime(timezone=True)))
