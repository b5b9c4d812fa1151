"""Plugins in the database.

Each version has a workspace of its own, which counts as a setup's until a record names it, and expires in the
transaction after which none does. So whenever the server dies, the janitor finds all that is left over.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from roost.access.sealing import Seal
from roost.db.database import Transaction
from roost.db.portable import Bytewise
from roost.db.tables import plugins, workspaces
from roost.extensions.plugins import cursors
from roost.extensions.plugins.configuration import Configuration
from roost.extensions.plugins.manifest import Manifest
from roost.schema.base import now
from roost.schema.plugins import PluginOrigin


@dataclass(frozen=True)
class Record:
    name: str
    workspace_id: str
    manifest: Manifest
    origin: PluginOrigin
    config: Configuration
    unfit: str | None
    """Why it cannot start with that configuration."""
    enabled: bool
    created_at: datetime
    updated_at: datetime
    tools: Sequence[Mapping[str, Any]] = ()
    """As it last listed them, so that nobody has to wait for it to learn what it offers."""


def every(seal: Seal, connection: sa.Connection) -> list[Record]:
    rows = connection.execute(sa.select(plugins).order_by(Bytewise(plugins.c.name)))
    return [_record(seal, row) for row in rows]


def save(tx: Transaction, seal: Seal, record: Record) -> None:
    row: dict[str, object] = {
        "workspace_id": record.workspace_id,
        "manifest": record.manifest.model_dump(mode="json"),
        "origin": record.origin.model_dump(mode="json"),
        "tools": record.tools,
        "enabled": record.enabled,
        "config": record.config.plain,
        "created_at": record.created_at,
        "updated_at": record.updated_at,
    }
    if not record.config.locked:  # the right key may yet come back
        secret = record.config.secret
        row["sealed"] = seal.close(_purpose(record.name), json.dumps(secret)) if secret else None
    _retire(tx, record.name)
    kept = sa.update(workspaces).filter_by(id=record.workspace_id)
    tx.execute(kept.values(sets_up=None, expires_at=None))
    if not tx.execute(sa.update(plugins).filter_by(name=record.name).values(row)).rowcount:
        tx.execute(sa.insert(plugins), row | {"name": record.name})
        cursors.begin(tx, record.name)


def save_tools(tx: Transaction, record: Record) -> None:
    tx.execute(sa.update(plugins).filter_by(workspace_id=record.workspace_id).values(tools=record.tools))


def delete(tx: Transaction, name: str) -> None:
    _retire(tx, name)
    tx.execute(sa.delete(plugins).filter_by(name=name))


def _retire(tx: Transaction, name: str) -> None:
    its = sa.select(plugins.c.workspace_id).filter_by(name=name).scalar_subquery()
    tx.execute(sa.update(workspaces).where(workspaces.c.id == its).values(expires_at=now()))


def _record(seal: Seal, row: sa.Row[Any]) -> Record:
    # Not validated again: a later Roost must not lose a plugin over an event that it has renamed.
    manifest = Manifest.model_construct(**row.manifest)
    opened = seal.open(_purpose(row.name), row.sealed) if row.sealed else "{}"
    config = Configuration(row.config, json.loads(opened or "{}"), locked=opened is None)
    config.conceal()
    return Record(
        row.name,
        row.workspace_id,
        manifest,
        PluginOrigin.model_validate(row.origin),
        config,
        config.fault(manifest.config),
        row.enabled,
        row.created_at,
        row.updated_at,
        row.tools,
    )


def _purpose(name: str) -> str:
    return f"plugin {name}"  # no secret's name has a space
