"""Copies that are not on the worker's disk."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("copies", sa.Column("remote", sa.JSON))
