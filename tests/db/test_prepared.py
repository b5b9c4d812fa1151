from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from roost.db.prepared import Prepared
from roost.db.sqlite import open_sqlite
from roost.db.tables import Time
from roost.errors import NoSpace

pytestmark = pytest.mark.anyio

things = sa.Table(
    "things",
    sa.MetaData(),
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("facts", sa.JSON),
    sa.Column("raw", sa.LargeBinary),
    sa.Column("done", sa.Boolean),
    sa.Column("at", Time),
    sa.Column("uses", sa.Integer, server_default="0"),
)
OWN = things.c.id == sa.bindparam("thing")
ADD, FIND = Prepared(sa.insert(things)), Prepared(sa.select(things).where(OWN))
ROW = {"facts": {"é": [1, None]}, "raw": b"\0\xff", "done": True, "at": datetime(2030, 1, 2, 3, tzinfo=UTC)}


@pytest.fixture
async def db(tmp_path):
    async with open_sqlite(tmp_path / "roost.db") as database:
        await database.write(lambda tx: things.create(tx.connection))
        yield database


async def test_it_stores_and_reads_what_sqlalchemy_does(db):
    await db.write(lambda tx: ADD.run(tx.connection, ROW | {"id": "prepared"}))
    await db.write(lambda tx: tx.execute(sa.insert(things), ROW | {"id": "usual"}))
    stored = await db.read(lambda connection: connection.exec_driver_sql("SELECT * FROM things").all())
    assert stored[0][1:] == stored[1][1:]
    found = await db.read(lambda connection: FIND.first(connection, {"thing": "usual"}))
    assert found._asdict() == ROW | {"id": "usual", "uses": 0}
    assert await db.read(lambda connection: FIND.first(connection, {"thing": "other"})) is None


async def test_an_update_sets_what_it_is_given_and_keeps_its_own_constants(db):
    use = Prepared(sa.update(things).where(OWN).values(uses=things.c.uses + 2).returning(things.c.uses))

    def change(tx):
        assert ADD.run(tx.connection, ROW | {"id": "a"}, ROW | {"id": "b"}) == 2
        assert use.first(tx.connection, {"thing": "a"}).uses == 2
        assert use.run(tx.connection, {"thing": "a", "done": False}) == 1
        assert use.run(tx.connection, {"thing": "c"}) == 0
        return tx.execute(sa.select(things.c.done, things.c.uses).order_by(things.c.id)).all()

    assert await db.write(change) == [(False, 4), (True, 0)]


async def test_its_failures_are_sqlalchemys_and_undo_the_transaction(db):
    with pytest.raises(sa.exc.IntegrityError):
        await db.write(lambda tx: ADD.run(tx.connection, {"id": "a"}, {"id": "a"}))

    def overfill(tx):
        tx.execute(sa.text("PRAGMA max_page_count = 1"))
        ADD.run(tx.connection, {"id": "a", "raw": bytes(100_000)})

    with pytest.raises(NoSpace):
        await db.write(overfill)
    assert await db.read(lambda connection: FIND.first(connection, {"thing": "a"})) is None
