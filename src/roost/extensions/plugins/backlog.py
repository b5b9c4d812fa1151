"""The events that plugins have yet to hear of a workspace that is deleted.

Its log goes with it, often a moment after its last run has finished. So they are set aside in that
transaction, and each plugin's cursor goes on through them.
"""

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.tables import events, plugin_backlog, plugin_cursors, plugins, workspaces
from roost.extensions.plugins.manifest import Manifest
from roost.schema.base import now
from roost.schema.events import Event
from roost.workspaces.events import parse


def set_aside(tx: Transaction, workspace_id: str) -> None:
    own = plugin_cursors.c.workspace_id == workspace_id
    name = sa.select(workspaces.c.name).filter_by(id=workspace_id).scalar_subquery()
    tx.execute(sa.update(plugin_cursors).where(own).values(deleted_at=now(), last_name=name))
    bound = sa.select(plugins.c.name, plugins.c.manifest, plugin_cursors.c.seq).join(plugin_cursors)
    for plugin, manifest, seq in tx.execute(bound.where(own, plugin_cursors.c.seq.is_not(None))).all():
        if types := Manifest.model_construct(**manifest).event_types:
            rows = sa.select(sa.literal(plugin), events.c.workspace_id, events.c.seq, events.c.body)
            due = rows.where(
                events.c.workspace_id == workspace_id, events.c.seq > seq, events.c.type.in_(types)
            )
            tx.execute(sa.insert(plugin_backlog).from_select(plugin_backlog.c.keys(), due))


def read(connection: sa.Connection, plugin: str, workspace_id: str, after: int, limit: int) -> list[Event]:
    own = sa.select(plugin_backlog.c.body).filter_by(plugin=plugin, workspace_id=workspace_id)
    query = own.where(plugin_backlog.c.seq > after).order_by(plugin_backlog.c.seq).limit(limit)
    return [*map(parse, connection.scalars(query))]
