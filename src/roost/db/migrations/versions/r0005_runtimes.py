"""Child workspaces."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("parent_id", sa.String, index=True))
    op.add_column("artifacts", sa.Column("sandbox_id", sa.String))
