"""The store's index, and the records that name its trees."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_TIME = sa.DateTime(timezone=True)
_EMPTY_TREE = bytes.fromhex("bbe6a9f5a0146a1f4d0381e9b0ed1ac2f1a979ce9d5ad84e46ff0b58f36b5f46")


def _owner(name: str, table: str, *, primary_key: bool = True) -> sa.Column[str]:
    reference = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, sa.String, reference, nullable=False, primary_key=primary_key)


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("expires_at", _TIME, index=True))
    op.add_column("workspaces", sa.Column("forked_from", sa.String))
    _create_index()
    _create_records()
    # Each workspace so far has only its copy, which the first flush takes into the store.
    for statement in (
        "INSERT INTO heads SELECT id, :empty, :empty, 1 FROM workspaces",
        "INSERT INTO copies SELECT id, 'ready', 1, false, updated_at, NULL, NULL FROM workspaces",
        "INSERT INTO versions SELECT id, 1, 'created', '', NULL, created_at FROM workspaces",
    ):
        op.get_bind().execute(sa.text(statement), {"empty": _EMPTY_TREE})


def _create_index() -> None:
    op.create_table(
        "store",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("deletions", sa.BigInteger, nullable=False),
        sa.Column("purged", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "packs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("condemned", sa.Boolean, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
    )
    op.create_table(
        "blobs",
        _owner("pack_id", "packs"),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("length", sa.BigInteger, nullable=False),
        sa.Column("id", sa.LargeBinary, nullable=False, index=True),
        sqlite_with_rowid=False,
    )


def _create_records() -> None:
    op.create_table(
        "heads",
        _owner("workspace_id", "workspaces"),
        sa.Column("tree", sa.LargeBinary, nullable=False),
        sa.Column("home", sa.LargeBinary, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "copies",
        _owner("workspace_id", "workspaces"),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("flushed", sa.Boolean, nullable=False),
        sa.Column("used_at", _TIME, nullable=False),
        sa.Column("target", sa.LargeBinary),
        sa.Column("restore", sa.JSON),
    )
    op.create_table(
        "snapshots",
        sa.Column("id", sa.String, primary_key=True),
        _owner("workspace_id", "workspaces", primary_key=False),
        sa.Column("name", sa.String),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("tree", sa.LargeBinary, nullable=False),
        sa.Column("home", sa.LargeBinary, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.UniqueConstraint("workspace_id", "name"),
        sa.Index("ix_snapshots_workspace_id_created_at_id", "workspace_id", "created_at", "id"),
    )
    op.create_table(
        "footprints",
        _owner("run_id", "runs"),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("workspace_id", sa.String, nullable=False),
        sa.Column("before", sa.LargeBinary),
        sa.Column("after", sa.LargeBinary),
        sa.Column("shared", sa.Boolean, nullable=False),
        sa.Column("undone", sa.Boolean, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Index("ix_footprints_workspace_id_created_at", "workspace_id", "created_at"),
    )
    op.create_table(
        "versions",
        _owner("workspace_id", "workspaces"),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("detail", sa.String, nullable=False),
        sa.Column("snapshot_id", sa.String),
        sa.Column("created_at", _TIME, nullable=False),
    )
    op.create_table(
        "artifacts",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("workspace_id", sa.String, nullable=False),
        sa.Column("former_name", sa.String, index=True),
        sa.Column("run_id", sa.String),
        sa.Column("path", sa.String, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("expires_at", _TIME, index=True),
        sa.Index("ix_artifacts_workspace_id_created_at_id", "workspace_id", "created_at", "id"),
    )
