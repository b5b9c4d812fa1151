from functools import partial
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from roost.db.sqlite import open_sqlite
from roost.db.tables import plugin_cursors, plugins
from roost.extensions.plugins import cursors
from roost.extensions.plugins.courier import Courier
from roost.schema.base import now
from roost.schema.events import WorkspaceChanged

pytestmark = pytest.mark.anyio

PLACE = cursors.Place(plugin="probe", workspace_id="w1")


async def test_what_follows_an_unbinding_is_not_brought_however_narrowly_it_follows(tmp_path):
    """The log and the plugin are stand-ins, since the unbinding must fall between two reads."""
    heard = []

    def install(tx):
        row = dict.fromkeys(("manifest", "origin", "tools", "config"), "") | {"enabled": True}
        times = {"created_at": now(), "updated_at": now()}
        tx.execute(sa.insert(plugins), row | times | {"name": "probe", "workspace_id": "its"})
        tx.execute(sa.insert(plugin_cursors), {**PLACE, "seq": 1})

    async def read(workspace_id, **_):
        await db.write(partial(cursors.move, **PLACE, old=1, new=None))
        return [WorkspaceChanged(workspace_id=workspace_id, seq=2, fields=["settings"])]

    async def notify(event, name):
        heard.append(event)

    record = SimpleNamespace(name="probe", manifest=SimpleNamespace(event_types={"workspace.changed"}))
    async with open_sqlite(tmp_path / "roost.db") as db:
        await db.write(install)
        courier = Courier(db, SimpleNamespace(read=read), SimpleNamespace(record=record, notify=notify))
        assert not await courier._deliver_some("w1")
    assert heard == []
