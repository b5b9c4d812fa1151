"""Child workspaces, profiles and runtimes."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0003"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    for name in ("parent_id", "profile", "runtime", "sets_up"):
        op.add_column("workspaces", sa.Column(name, sa.String))
    for name in ("parent_id", "profile"):
        given = sa.text(f"{name} IS NOT NULL")
        op.create_index(
            f"ix_workspaces_{name}", "workspaces", [name], sqlite_where=given, postgresql_where=given
        )
    op.add_column("workspaces", sa.Column("own_settings", sa.JSON, nullable=False, server_default="{}"))
    op.execute("UPDATE workspaces SET own_settings = settings")
    op.add_column("artifacts", sa.Column("sandbox_id", sa.String))
    op.create_table(
        "profiles",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("updated_at", _TIME, nullable=False),
    )
    op.create_table(
        "runtimes",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("tree", sa.LargeBinary, nullable=False),
        sa.Column("home", sa.LargeBinary, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
