"""The tables as they are now. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


class Time(sa.TypeDecorator[datetime]):
    """A moment in UTC. SQLite forgets the zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value if value is None or value.tzinfo else value.replace(tzinfo=UTC)


def _owner(name: str, table: str, *, primary_key: bool = False) -> sa.Column[str]:
    """A reference to the row that this one is deleted with."""
    reference = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, sa.String, reference, nullable=False, primary_key=primary_key)


def _sparse_index(name: str, *others: str) -> sa.Index:
    """It costs nothing for the many rows that have no value."""
    given = sa.text(f"{name} IS NOT NULL")
    return sa.Index(None, name, *others, sqlite_where=given, postgresql_where=given)


def _term() -> sa.Column[str]:
    return sa.Column("term", sa.String, sa.ForeignKey("writers.id", ondelete="SET NULL"), index=True)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


workspaces = sa.Table(
    "workspaces",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False, unique=True),
    sa.Column("labels", sa.JSON, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("attach", sa.String, unique=True),
    sa.Column("last_event", sa.BigInteger, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("updated_at", Time, nullable=False),
    sa.Column("expires_at", Time, index=True),
    sa.Column("forked_from", sa.String),
    sa.Column("parent_id", sa.String),
    # `settings` is these over the profile's, and `profile` repeats the one that they name.
    sa.Column("own_settings", sa.JSON, nullable=False, server_default="{}"),
    sa.Column("profile", sa.String),
    sa.Column("runtime", sa.String),
    # The runtime whose setup command this workspace exists for.
    sa.Column("sets_up", sa.String),
    _sparse_index("parent_id"),
    _sparse_index("profile"),
    _sparse_index("sets_up"),
    sa.Index(None, "created_at", "id"),
)

# An index of `workspaces.labels`, in the order of a list of workspaces.
label_terms = sa.Table(
    "label_terms",
    metadata,
    sa.Column("term", sa.String, primary_key=True),
    sa.Column("created_at", Time, primary_key=True),
    _owner("workspace_id", "workspaces", primary_key=True),
    sa.Index(None, "workspace_id"),
    sqlite_with_rowid=False,
)

profiles = sa.Table(
    "profiles",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("updated_at", Time, nullable=False),
)

runtimes = sa.Table(
    "runtimes",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("tree", sa.LargeBinary, nullable=False),
    sa.Column("home", sa.LargeBinary, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)

skill_versions = sa.Table(
    "skill_versions",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("in_use", sa.Boolean, nullable=False),
    sa.Column("tree", sa.LargeBinary, nullable=False),
    sa.Column("declared", sa.JSON, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)

events = sa.Table(
    "events",
    metadata,
    _owner("workspace_id", "workspaces", primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("session_id", sa.String),
    sa.Column("type", sa.String, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index(None, "workspace_id", "type", "seq"),
    _sparse_index("session_id", "seq"),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("key", sa.String, primary_key=True),
    sa.Column("fingerprint", sa.String, nullable=False),
    sa.Column("created_id", sa.String, nullable=False),
    sa.Column("created_at", Time, nullable=False, index=True),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _owner("workspace_id", "workspaces"),
    sa.Column("sandbox_id", sa.String),
    sa.Column("title", sa.String),
    sa.Column("agent", sa.String),
    sa.Column("model", sa.String),
    sa.Column("scope", sa.String, nullable=False, server_default="shared"),
    sa.Column("parent_run_id", sa.String, index=True),
    sa.Column("created_at", Time, nullable=False),
    sa.Index(None, "workspace_id", "created_at", "id"),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _owner("session_id", "sessions"),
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
    _flag("rewound"),
    _flag("compacted"),  # one of its messages is a summary
    _flag("closing"),  # it takes no more messages
    _flag("interrupted"),  # a later message has cancelled it
    _flag("had_model"),  # the server that accepted it had a model of its own
    sa.Column("active_s", sa.Float, nullable=False, server_default="0"),
    # JSON, because a model may say NUL and not every database's text can hold it.
    sa.Column("output", sa.JSON),
    sa.Column("error", sa.JSON),
    sa.Column("warnings", sa.JSON, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("cache_read_tokens", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("cache_write_tokens", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("started_at", Time),
    sa.Column("finished_at", Time),
    sa.UniqueConstraint("session_id", "number"),
)

messages = sa.Table(
    "messages",
    metadata,
    _owner("run_id", "runs", primary_key=True),
    sa.Column("step", sa.Integer, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

# Messages that wait to join a run at its next step.
steering = sa.Table(
    "steering",
    metadata,
    _owner("run_id", "runs", primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

approvals = sa.Table(
    "approvals",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _owner("workspace_id", "workspaces"),
    sa.Column("sandbox_id", sa.String, nullable=False),
    sa.Column("session_id", sa.String, sa.ForeignKey("sessions.id", ondelete="CASCADE"), index=True),
    sa.Column("run_id", sa.String, index=True),
    sa.Column("asker_id", sa.String, index=True),
    sa.Column("key", sa.String, nullable=False, unique=True),
    sa.Column("call", sa.JSON, nullable=False),
    sa.Column("status", sa.String, nullable=False, index=True),
    sa.Column("reason", sa.String),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("expires_at", Time),
    sa.Column("decided_at", Time),
    sa.Index(None, "workspace_id", "created_at", "id"),
)

store = sa.Table(
    "store",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("deletions", sa.BigInteger, nullable=False),
    sa.Column("purged", sa.BigInteger, nullable=False),
)

packs = sa.Table(
    "packs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("condemned", sa.Boolean, nullable=False),
    sa.Column("created_at", Time, nullable=False),
)

blobs = sa.Table(
    "blobs",
    metadata,
    _owner("pack_id", "packs", primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("length", sa.BigInteger, nullable=False),
    sa.Column("id", sa.LargeBinary, nullable=False, index=True),
    sqlite_with_rowid=False,
)

heads = sa.Table(
    "heads",
    metadata,
    _owner("workspace_id", "workspaces", primary_key=True),
    sa.Column("tree", sa.LargeBinary, nullable=False),
    sa.Column("home", sa.LargeBinary, nullable=False),
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("lost_at", Time),
    sa.Column("next_system", sa.LargeBinary),
)

copies = sa.Table(
    "copies",
    metadata,
    _owner("workspace_id", "workspaces", primary_key=True),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("flushed", sa.Boolean, nullable=False),
    sa.Column("used_at", Time, nullable=False),
    sa.Column("target", sa.LargeBinary),
    sa.Column("restore", sa.JSON),
    sa.Column("remote", sa.JSON),
    sa.Column("target_system", sa.LargeBinary),
    sa.Column("disk", sa.String),
)

snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _owner("workspace_id", "workspaces"),
    sa.Column("name", sa.String),
    sa.Column("reason", sa.String, nullable=False),
    sa.Column("tree", sa.LargeBinary, nullable=False),
    sa.Column("home", sa.LargeBinary, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("system", sa.LargeBinary),
    sa.UniqueConstraint("workspace_id", "name"),
    sa.Index(None, "workspace_id", "created_at", "id"),
)

footprints = sa.Table(
    "footprints",
    metadata,
    _owner("run_id", "runs", primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("workspace_id", sa.String, nullable=False),
    sa.Column("before", sa.LargeBinary),
    sa.Column("after", sa.LargeBinary),
    sa.Column("shared", sa.Boolean, nullable=False),
    sa.Column("undone", sa.Boolean, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Index(None, "workspace_id", "created_at"),
)

versions = sa.Table(
    "versions",
    metadata,
    _owner("workspace_id", "workspaces", primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("reason", sa.String, nullable=False),
    sa.Column("detail", sa.String, nullable=False),
    sa.Column("snapshot_id", sa.String),
    sa.Column("created_at", Time, nullable=False),
)

# They outlive their workspace, so nothing here refers to its row.
artifacts = sa.Table(
    "artifacts",
    metadata,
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
    sa.Column("created_at", Time, nullable=False),
    sa.Column("expires_at", Time, index=True),
    sa.Index(None, "workspace_id", "created_at", "id"),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("digest", sa.String, nullable=False, unique=True),
    sa.Column("name", sa.String),
    sa.Column("label", sa.String),
    sa.Column("permissions", sa.JSON, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("expires_at", Time),
)

# A row outlives its workspace, as the artifacts that it still opens do.
token_workspaces = sa.Table(
    "token_workspaces",
    metadata,
    _owner("token_id", "tokens", primary_key=True),
    sa.Column("workspace_id", sa.String, primary_key=True),
)

secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("updated_at", Time, nullable=False),
)

computers = sa.Table(
    "computers",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("digest", sa.String, nullable=False, unique=True),
    sa.Column("terms", sa.JSON),
    sa.Column("unwanted", sa.JSON, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("last_seen_at", Time),
)

mcp_servers = sa.Table(
    "mcp_servers",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("definition", sa.JSON, nullable=False),
    sa.Column("secrets", sa.JSON, nullable=False),
    sa.Column("created_at", Time, nullable=False),
    sa.Column("updated_at", Time, nullable=False),
)

plugins = sa.Table(
    "plugins",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("workspace_id", sa.String, nullable=False),
    sa.Column("manifest", sa.JSON, nullable=False),
    sa.Column("origin", sa.JSON, nullable=False),
    sa.Column("tools", sa.JSON, nullable=False),
    sa.Column("enabled", sa.Boolean, nullable=False),
    sa.Column("config", sa.JSON, nullable=False),
    sa.Column("sealed", sa.LargeBinary),  # the secret part of its configuration
    sa.Column("created_at", Time, nullable=False),
    sa.Column("updated_at", Time, nullable=False),
)

# A row outlives its workspace, until the plugin has been told to forget that.
plugin_cursors = sa.Table(
    "plugin_cursors",
    metadata,
    sa.Column("workspace_id", sa.String, primary_key=True),
    sa.Column("plugin", sa.String, sa.ForeignKey("plugins.name", ondelete="CASCADE"), primary_key=True),
    sa.Column("seq", sa.BigInteger),  # null once the workspace no longer binds it
    sa.Column("deleted_at", Time),  # the workspace
    sa.Column("last_name", sa.String),  # likewise
)

# What a plugin had yet to hear of a workspace when that was deleted.
plugin_backlog = sa.Table(
    "plugin_backlog",
    metadata,
    sa.Column("plugin", sa.String, sa.ForeignKey("plugins.name", ondelete="CASCADE"), primary_key=True),
    sa.Column("workspace_id", sa.String, primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

# What E2B's API knows of a workspace that it has made.
e2b_sandboxes = sa.Table(
    "e2b_sandboxes",
    metadata,
    _owner("workspace_id", "workspaces", primary_key=True),
    sa.Column("template", sa.String, nullable=False),
    sa.Column("metadata", sa.JSON, nullable=False),
    sa.Column("terms", sa.JSON, nullable=False),
    sa.Column("started_at", Time, nullable=False),
    sa.Column("pauses_at", Time, index=True),
    sa.Column("paused_at", Time),
    sa.Column("pause", sa.String),
    sa.Column("lost_processes_at", Time),
    sa.Index(None, "started_at", "workspace_id"),
)

# The runtimes that are snapshots to E2B's API.
e2b_snapshots = sa.Table(
    "e2b_snapshots",
    metadata,
    sa.Column("id", sa.String, sa.ForeignKey("runtimes.name", ondelete="CASCADE"), primary_key=True),
    sa.Column("sandbox_id", sa.String, nullable=False),
    sa.Column("named", sa.Boolean, nullable=False),
    sa.Column("created_at", Time, nullable=False),
)

# A row for each process that writes to a shared database. A worker's is its term.
writers = sa.Table(
    "writers",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("commits", sa.BigInteger, nullable=False),
    sa.Column("used_at", Time, nullable=False),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _term(),
    sa.Column("disk", sa.String, nullable=False),
    sa.Column("url", sa.String, nullable=False),
    sa.Column("state", sa.String, nullable=False),
    sa.Column("offer", sa.JSON, nullable=False),
    sa.Column("sandboxes", sa.Integer, nullable=False),
    sa.Column("started_at", Time, nullable=False),
    sa.Column("expires_at", Time, nullable=False),
)

# One without a term is held by nobody, and then its worker is where the copies were left.
leases = sa.Table(
    "leases",
    metadata,
    sa.Column("key", sa.String, primary_key=True),
    sa.Column("worker_id", sa.String, index=True),
    _term(),
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("wanted_at", Time),
    _flag("active"),  # the workspace's sandbox runs
    _sparse_index("wanted_at"),
)

# Copies on a worker's disk whose workspaces have gone on elsewhere.
strays = sa.Table(
    "strays",
    metadata,
    sa.Column("disk", sa.String, primary_key=True),
    sa.Column("workspace_id", sa.String, primary_key=True),
    sa.Column("saved", sa.Boolean, nullable=False),
)
