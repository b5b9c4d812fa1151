"""How far each plugin has come in the log of each workspace that binds it.

A cursor is set and lifted in the transaction that binds and unbinds. So a plugin hears only what happened
while it was bound, whenever the server dies and however late it reads.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import plugin_backlog, plugin_cursors, plugins, workspaces
from roost.schema.extensions import bound

_JOINED = plugin_cursors.outerjoin(workspaces, workspaces.c.id == plugin_cursors.c.workspace_id)


class Place(TypedDict):
    plugin: str
    workspace_id: str


class Cursor(NamedTuple):
    seq: int | None
    """Of the last event that is done with. None if the workspace no longer binds the plugin."""
    workspace_name: str
    deleted_at: datetime | None


def begin(tx: Transaction, plugin: str) -> None:
    """For a new plugin, at the end of the logs of those that bind it already."""
    every = sa.select(workspaces.c.id, workspaces.c.last_event, workspaces.c.settings).where(
        workspaces.c.parent_id.is_(None)
    )
    rows = [
        {"plugin": plugin, "workspace_id": workspace_id, "seq": last}
        for workspace_id, last, settings in tx.execute(every)
        if _binds(settings, plugin)
    ]
    if rows:
        tx.execute(sa.insert(plugin_cursors), rows)


def rebind(tx: Transaction, workspace_id: str, seq: int) -> None:
    """Follow the workspace's settings. A plugin that is newly bound begins with the event `seq`."""
    settings = tx.execute(sa.select(workspaces.c.settings).filter_by(id=workspace_id)).scalar() or {}
    own = (plugin_cursors.c.plugin == plugins.c.name) & (plugin_cursors.c.workspace_id == workspace_id)
    known = sa.select(plugins.c.name, plugin_cursors.c.workspace_id, plugin_cursors.c.seq)
    for plugin, has_row, at in tx.execute(known.select_from(plugins.outerjoin(plugin_cursors, own))).all():
        wanted = _binds(settings, plugin)
        if wanted and not has_row:
            tx.execute(
                sa.insert(plugin_cursors), {"plugin": plugin, "workspace_id": workspace_id, "seq": seq - 1}
            )
        elif wanted != (at is not None):
            move(tx, plugin, workspace_id, at, seq - 1 if wanted else None)


def get(connection: sa.Connection, plugin: str, workspace_id: str) -> Cursor | None:
    name = sa.func.coalesce(workspaces.c.name, plugin_cursors.c.last_name)
    query = sa.select(plugin_cursors.c.seq, name, plugin_cursors.c.deleted_at).select_from(_JOINED)
    row = connection.execute(query.where(_of(plugin, workspace_id))).first()
    return Cursor(*row) if row else None


def behind(connection: sa.Connection, plugin: str, among: Collection[str] | None, listens: bool) -> list[str]:
    """The workspaces that have been deleted; and if it `listens`, those with events past their cursor."""
    due: sa.ColumnElement[bool] = workspaces.c.id.is_(None)
    if listens:
        due |= workspaces.c.last_event > plugin_cursors.c.seq
    if among is not None:
        due &= plugin_cursors.c.workspace_id.in_(among)
    query = sa.select(plugin_cursors.c.workspace_id).select_from(_JOINED)
    return list(connection.scalars(query.where(plugin_cursors.c.plugin == plugin, due)))


def move(tx: Transaction, plugin: str, workspace_id: str, old: int | None, new: int | None) -> bool:
    """False if it is no longer at `old`, since the binding has changed."""
    change = sa.update(plugin_cursors).where(_of(plugin, workspace_id), plugin_cursors.c.seq == old)
    return bool(tx.execute(change.values(seq=new)).rowcount)


def drop(tx: Transaction, plugin: str, workspace_id: str) -> None:
    tx.execute(sa.delete(plugin_backlog).filter_by(plugin=plugin, workspace_id=workspace_id))
    tx.execute(sa.delete(plugin_cursors).where(_of(plugin, workspace_id)))


def _binds(settings: Mapping[str, Any], plugin: str) -> bool:
    return bool(bound((settings.get("extensions") or {}).get("plugins") or [], [plugin]))


def _of(plugin: str, workspace_id: str) -> sa.ColumnElement[bool]:
    return (plugin_cursors.c.plugin == plugin) & (plugin_cursors.c.workspace_id == workspace_id)
