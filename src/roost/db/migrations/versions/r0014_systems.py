"""Containers' systems in the store."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("snapshots", sa.Column("system", sa.LargeBinary))
    op.add_column("heads", sa.Column("next_system", sa.LargeBinary))
    op.add_column("copies", sa.Column("target_system", sa.LargeBinary))
