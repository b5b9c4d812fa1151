"""The tables of the first release."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)


def _to(column: str, ondelete: str = "CASCADE") -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete=ondelete)


def _sparse_index(table: str, *columns: str) -> sa.Index:
    given = sa.text(f"{columns[0]} IS NOT NULL")
    return sa.Index("_".join(["ix", table, *columns]), *columns, sqlite_where=given, postgresql_where=given)


def upgrade() -> None:
    op.create_table(
        "workspaces",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False, unique=True),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("attach", sa.String, unique=True),
        sa.Column("last_event", sa.BigInteger, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("updated_at", _TIME, nullable=False),
        sa.Column("expires_at", _TIME, index=True),
        sa.Column("forked_from", sa.String),
        sa.Column("parent_id", sa.String),
        sa.Column("own_settings", sa.JSON, nullable=False, server_default="{}"),
        sa.Column("profile", sa.String),
        sa.Column("runtime", sa.String),
        sa.Column("sets_up", sa.String),
        sa.Index("ix_workspaces_created_at_id", "created_at", "id"),
        _sparse_index("workspaces", "parent_id"),
        _sparse_index("workspaces", "profile"),
        _sparse_index("workspaces", "sets_up"),
    )
    op.create_table(
        "label_terms",
        sa.Column("term", sa.String, primary_key=True),
        sa.Column("created_at", _TIME, primary_key=True),
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), primary_key=True, index=True),
        sqlite_with_rowid=False,
    )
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
    op.create_table(
        "skill_versions",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("in_use", sa.Boolean, nullable=False),
        sa.Column("tree", sa.LargeBinary, nullable=False),
        sa.Column("declared", sa.JSON, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("session_id", sa.String),
        sa.Column("type", sa.String, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("ix_events_workspace_id_type_seq", "workspace_id", "type", "seq"),
        _sparse_index("events", "session_id", "seq"),
    )
    op.create_table(
        "idempotency_keys",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("fingerprint", sa.String, nullable=False),
        sa.Column("created_id", sa.String, nullable=False),
        sa.Column("created_at", _TIME, nullable=False, index=True),
    )
    op.create_table(
        "sessions",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), nullable=False),
        sa.Column("sandbox_id", sa.String),
        sa.Column("title", sa.String),
        sa.Column("agent", sa.String),
        sa.Column("model", sa.String),
        sa.Column("scope", sa.String, nullable=False, server_default="shared"),
        sa.Column("parent_run_id", sa.String, index=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Index("ix_sessions_workspace_id_created_at_id", "workspace_id", "created_at", "id"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("session_id", sa.String, _to("sessions.id"), nullable=False),
        sa.Column("workspace_id", sa.String, nullable=False),
        sa.Column("sandbox_id", sa.String),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("kind", sa.String, nullable=False, server_default="message"),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("stop_reason", sa.String),
        sa.Column("limits", sa.JSON),
        sa.Column("parent_run_id", sa.String, index=True),
        sa.Column("parent_call_id", sa.String),
        sa.Column("retry_of", sa.String),
        sa.Column("rewound", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("compacted", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("closing", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("interrupted", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("had_model", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("active_s", sa.Float, nullable=False, server_default="0"),
        sa.Column("output", sa.JSON),
        sa.Column("error", sa.JSON),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cache_read_tokens", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("cache_write_tokens", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("started_at", _TIME),
        sa.Column("finished_at", _TIME),
        sa.UniqueConstraint("session_id", "number"),
    )
    op.create_table(
        "messages",
        sa.Column("run_id", sa.String, _to("runs.id"), primary_key=True),
        sa.Column("step", sa.Integer, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "steering",
        sa.Column("run_id", sa.String, _to("runs.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "approvals",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), nullable=False),
        sa.Column("sandbox_id", sa.String, nullable=False),
        sa.Column("session_id", sa.String, _to("sessions.id"), index=True),
        sa.Column("run_id", sa.String, index=True),
        sa.Column("asker_id", sa.String, index=True),
        sa.Column("key", sa.String, nullable=False, unique=True),
        sa.Column("call", sa.JSON, nullable=False),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("reason", sa.String),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("expires_at", _TIME),
        sa.Column("decided_at", _TIME),
        sa.Index("ix_approvals_workspace_id_created_at_id", "workspace_id", "created_at", "id"),
    )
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
        sa.Column("pack_id", sa.String, _to("packs.id"), primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("length", sa.BigInteger, nullable=False),
        sa.Column("id", sa.LargeBinary, nullable=False, index=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "heads",
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), primary_key=True),
        sa.Column("tree", sa.LargeBinary, nullable=False),
        sa.Column("home", sa.LargeBinary, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("lost_at", _TIME),
        sa.Column("next_system", sa.LargeBinary),
    )
    op.create_table(
        "copies",
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), primary_key=True),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("flushed", sa.Boolean, nullable=False),
        sa.Column("used_at", _TIME, nullable=False),
        sa.Column("target", sa.LargeBinary),
        sa.Column("restore", sa.JSON),
        sa.Column("remote", sa.JSON),
        sa.Column("target_system", sa.LargeBinary),
        sa.Column("disk", sa.String),
    )
    op.create_table(
        "snapshots",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), nullable=False),
        sa.Column("name", sa.String),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("tree", sa.LargeBinary, nullable=False),
        sa.Column("home", sa.LargeBinary, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("system", sa.LargeBinary),
        sa.UniqueConstraint("workspace_id", "name"),
        sa.Index("ix_snapshots_workspace_id_created_at_id", "workspace_id", "created_at", "id"),
    )
    op.create_table(
        "footprints",
        sa.Column("run_id", sa.String, _to("runs.id"), primary_key=True),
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
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), primary_key=True),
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
        sa.Column("former_labels", sa.JSON),
        sa.Column("sandbox_id", sa.String),
        sa.Column("run_id", sa.String),
        sa.Column("path", sa.String, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("expires_at", _TIME, index=True),
        sa.Index("ix_artifacts_workspace_id_created_at_id", "workspace_id", "created_at", "id"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("digest", sa.String, nullable=False, unique=True),
        sa.Column("name", sa.String),
        sa.Column("label", sa.String),
        sa.Column("permissions", sa.JSON, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("expires_at", _TIME),
    )
    op.create_table(
        "token_workspaces",
        sa.Column("token_id", sa.String, _to("tokens.id"), primary_key=True),
        sa.Column("workspace_id", sa.String, primary_key=True),
    )
    op.create_table(
        "secrets",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("updated_at", _TIME, nullable=False),
    )
    op.create_table(
        "computers",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("digest", sa.String, nullable=False, unique=True),
        sa.Column("terms", sa.JSON),
        sa.Column("unwanted", sa.JSON, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("last_seen_at", _TIME),
    )
    op.create_table(
        "mcp_servers",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("definition", sa.JSON, nullable=False),
        sa.Column("secrets", sa.JSON, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("updated_at", _TIME, nullable=False),
    )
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
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("updated_at", _TIME, nullable=False),
    )
    op.create_table(
        "plugin_cursors",
        sa.Column("workspace_id", sa.String, primary_key=True),
        sa.Column("plugin", sa.String, _to("plugins.name"), primary_key=True),
        sa.Column("seq", sa.BigInteger),
        sa.Column("deleted_at", _TIME),
        sa.Column("last_name", sa.String),
    )
    op.create_table(
        "plugin_backlog",
        sa.Column("plugin", sa.String, _to("plugins.name"), primary_key=True),
        sa.Column("workspace_id", sa.String, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "e2b_sandboxes",
        sa.Column("workspace_id", sa.String, _to("workspaces.id"), primary_key=True),
        sa.Column("template", sa.String, nullable=False),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("terms", sa.JSON, nullable=False),
        sa.Column("started_at", _TIME, nullable=False),
        sa.Column("pauses_at", _TIME, index=True),
        sa.Column("paused_at", _TIME),
        sa.Column("pause", sa.String),
        sa.Column("lost_processes_at", _TIME),
        sa.Index("ix_e2b_sandboxes_started_at_workspace_id", "started_at", "workspace_id"),
    )
    op.create_table(
        "e2b_snapshots",
        sa.Column("id", sa.String, _to("runtimes.name"), primary_key=True),
        sa.Column("sandbox_id", sa.String, nullable=False),
        sa.Column("named", sa.Boolean, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
    )
    op.create_table(
        "writers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("commits", sa.BigInteger, nullable=False),
        sa.Column("used_at", _TIME, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("term", sa.String, _to("writers.id", "SET NULL"), index=True),
        sa.Column("disk", sa.String, nullable=False),
        sa.Column("url", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("offer", sa.JSON, nullable=False),
        sa.Column("sandboxes", sa.Integer, nullable=False),
        sa.Column("started_at", _TIME, nullable=False),
        sa.Column("expires_at", _TIME, nullable=False),
    )
    op.create_table(
        "leases",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("worker_id", sa.String, index=True),
        sa.Column("term", sa.String, _to("writers.id", "SET NULL"), index=True),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("wanted_at", _TIME),
        sa.Column("active", sa.Boolean, nullable=False, server_default=sa.false()),
        _sparse_index("leases", "wanted_at"),
    )
    op.create_table(
        "strays",
        sa.Column("disk", sa.String, primary_key=True),
        sa.Column("workspace_id", sa.String, primary_key=True),
        sa.Column("saved", sa.Boolean, nullable=False),
    )
