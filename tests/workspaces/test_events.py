"""Writes that are postponed, so that two can be one transaction."""

import anyio
import pytest
import sqlalchemy as sa

from roost.config import Config
from roost.db.sqlite import open_sqlite
from roost.db.tables import events
from roost.schema.events import WorkspaceCreated
from roost.schema.workspaces import NewWorkspace
from roost.workspaces.events import open_event_log
from roost.workspaces.records import Workspaces

pytestmark = pytest.mark.anyio


class Diary:
    """A workspace's log, in which an event is a word."""

    def __init__(self, db, log, workspace_id):
        self.db, self.log, self._id = db, log, workspace_id
        self.transactions = []

    def event(self, word):
        return WorkspaceCreated(workspace_id=self._id, name=word)

    def writing(self, word, *, fails=False):
        def change(tx):
            self.transactions.append(tx)
            self.log.append(tx, self.event(word))
            if fails:
                raise LookupError(word)

        return change

    async def words(self):
        return [each.name for each in await self.log.read(self._id, after=1)]


@pytest.fixture
async def diary(tmp_path):
    async with open_sqlite(tmp_path / "roost.db") as db, open_event_log(db) as log:
        workspace = await Workspaces(db, log, Config(data_dir=tmp_path), lambda _: None).create(
            NewWorkspace()
        )
        yield Diary(db, log, workspace.id)


async def test_a_write_that_follows_at_once_shares_the_transaction_and_keeps_the_order(diary):
    diary.log.emit(diary.event("a"))
    postponed = diary.log.postpone(diary.writing("b"))
    diary.log.emit(diary.event("c"))
    await diary.log.write(diary.writing("d"), after=postponed)
    assert await diary.words() == [*"abcd"]
    assert diary.transactions[0] is diary.transactions[1]


async def test_it_does_not_wait_for_one_that_never_comes(diary):
    diary.log.postpone(diary.writing("a"))
    count = sa.select(sa.func.count()).select_from(events)
    with anyio.fail_after(10):
        while await diary.db.read(lambda connection: connection.scalar(count)) < 2:
            pass


async def test_a_strangers_write_comes_after_it_and_does_not_share_its_fate(diary):
    postponed = diary.log.postpone(diary.writing("a"))
    with pytest.raises(LookupError):
        await diary.log.write(diary.writing("b", fails=True))
    await diary.log.write(diary.writing("c"), after=postponed)
    diary.log.postpone(diary.writing("d"))
    assert await diary.words() == [*"acd"]


@pytest.mark.parametrize("at_once", [True, False])
async def test_nothing_follows_one_that_has_failed(diary, at_once):
    diary.log.emit(diary.event("a"))
    postponed = diary.log.postpone(diary.writing("b", fails=True))
    if not at_once:
        await anyio.lowlevel.checkpoint()
    for _ in range(2):
        with pytest.raises(LookupError, match="b"):
            await diary.log.write(diary.writing("c"), after=postponed)
    assert await diary.words() == ["a"]
