import anyio
import pytest
import sqlalchemy as sa

from roost.db.sqlite import open_sqlite
from roost.errors import NoSpace

pytestmark = pytest.mark.anyio

ADD = sa.text("INSERT INTO notes VALUES (:text)")


@pytest.fixture
async def db(tmp_path):
    async with open_sqlite(tmp_path / "roost.db") as database:
        await database.write(lambda tx: tx.execute(sa.text("CREATE TABLE notes (text)")))
        yield database


async def notes(db):
    return await db.read(lambda connection: connection.scalars(sa.text("SELECT text FROM notes")).all())


async def test_a_change_that_fails_leaves_nothing_and_calls_no_one(db):
    called = []

    def change(tx):
        tx.execute(ADD, {"text": "half"})
        tx.after_commit(lambda: called.append(True))
        raise LookupError

    with pytest.raises(LookupError):
        await db.write(change)
    assert (await notes(db), called) == ([], [])


async def test_a_cancelled_writer_still_learns_the_outcome(db):
    outcome = None
    with anyio.CancelScope() as scope:
        scope.cancel()
        outcome = await db.write(lambda tx: tx.execute(ADD, {"text": "kept"}).rowcount)
    assert (outcome, await notes(db)) == (1, ["kept"])


async def test_a_full_disk_is_named(db):
    def overfill(tx):
        tx.execute(sa.text("PRAGMA max_page_count = 1"))
        tx.execute(ADD, {"text": "x" * 100_000})

    with pytest.raises(NoSpace):
        await db.write(overfill)
