"""Lists find the right rows, and by an index: SQLite's count of its own steps does not grow with the rest."""

from uuid import uuid4

import pytest

from roost.access.grants import Grant
from roost.config import Config
from roost.db.postgres import open_postgres
from roost.db.sqlite import open_sqlite
from roost.schema.events import SandboxStopped, WorkspaceChanged
from roost.schema.settings import Settings
from roost.schema.workspaces import NewWorkspace
from roost.workspaces.events import EventLog
from roost.workspaces.records import Workspaces

pytestmark = pytest.mark.anyio


class Kept:
    def __init__(self, db, folder):
        self.db, self.log = db, EventLog(db)
        self.workspaces = Workspaces(db, self.log, Config(data_dir=folder), vet=lambda workspace: None)

    async def create(self, **labels):
        return (await self.workspaces.create(NewWorkspace(labels=labels))).id

    async def find(self, grant=None, **labels):
        """Two to a page."""
        found, cursor = [], None
        while True:
            page = await self.workspaces.page(labels=labels, attach=None, cursor=cursor, limit=2, grant=grant)
            found += [each.id for each in page.items]
            if not (cursor := page.next_cursor):
                return found


@pytest.fixture(params=["sqlite", "postgresql"])
async def kept(request, tmp_path):
    if request.param == "sqlite":
        opening = open_sqlite(tmp_path / "roost.db")
    else:
        opening = open_postgres(request.getfixturevalue("postgres").new_database(), 30)
    async with opening as db:
        yield Kept(db, tmp_path)


async def test_a_search_by_label_follows_changes_and_keeps_the_order_of_creation(kept):
    ids = [await kept.create(team="a", number=str(number)) for number in range(5)]
    await kept.workspaces.patch(ids[0], {"labels": {"team": None, "new": ""}})
    await kept.workspaces.patch(ids[1], {"labels": {"team": "b", "new": ""}})
    await kept.workspaces.delete(await kept.workspaces.get(ids[4]))
    assert await kept.find(team=None) == ids[1:4]
    assert await kept.find(team="a") == ids[2:4]
    assert await kept.find(new="") == ids[:2]
    assert await kept.find(team="a", number="3") == [ids[3]]
    assert await kept.find(team="b", number="3") == []


async def test_labels_that_differ_only_beyond_what_is_indexed_are_told_apart(kept):
    long = "".join(chr(0x20000 + 37 * number) for number in range(1023))
    first, _ = [await kept.create(key=long + last) for last in "ab"]
    assert await kept.find(key=long + "a") == [first]


async def test_the_latest_events_of_several_types_come_in_one_order(kept):
    own = await kept.create()
    for _ in range(3):
        kept.log.emit(WorkspaceChanged(workspace_id=own, fields=[]))
        kept.log.emit(SandboxStopped(workspace_id=own, reason='"type":"workspace.'))

    async def numbers(prefix, before=0):
        page = await kept.log.latest(own, prefix=prefix, before=before, limit=3)
        return [each.seq for each in page.items], page.next_cursor

    assert await numbers("workspace.") == ([6, 4, 2], "2")
    assert await numbers("workspace.", 4) == ([2, 1], None)
    assert await numbers("") == ([7, 6, 5], "5")
    assert await numbers("nothing.") == ([], None)


@pytest.mark.parametrize("kept", ["sqlite"], indirect=True)
@pytest.mark.slow
async def test_a_search_takes_no_more_steps_among_more_rows(kept, monkeypatch):
    steps, read_now = [], kept.db.read_now

    def counting(query):
        def counted(connection):
            connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
            return query(connection)

        return read_now(counted)

    async def cost():
        by_label, by_list = (
            Grant("token", label, frozenset(["read"]), Settings(), None) for label in (("user", "one"), None)
        )
        for _ in range(2):  # a connection's first query reads the schema
            steps.clear()
            assert await kept.find(user="one") == await kept.find(by_label) == [own]
            assert await kept.find(by_list) == []
            assert len((await kept.log.latest(own, prefix="workspace.", before=0, limit=9)).items) == 1
        return len(steps)

    own = await kept.create(user="one")
    monkeypatch.setattr(kept.db, "read_now", counting)
    among_few = await cost()
    for _ in range(60):
        await kept.create(user=uuid4().hex)
        kept.log.emit(SandboxStopped(workspace_id=own, reason=""))
    assert await cost() < 1.25 * among_few
