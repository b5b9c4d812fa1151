import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from roost.db.postgres import open_postgres
from roost.db.sqlite import open_sqlite
from roost.db.tables import metadata
from roost.errors import InvalidConfig

pytestmark = pytest.mark.anyio


def keys(connection):
    """Alembic's comparison leaves out primary keys and the names of foreign keys."""
    inspector = sa.inspect(connection)
    return {
        name: (inspector.get_pk_constraint(name), inspector.get_foreign_keys(name))
        for name in metadata.tables
    }


async def test_the_migrations_build_the_tables_that_the_code_uses(tmp_path):
    async with open_sqlite(tmp_path / "roost.db") as db:
        differences = await db.read(lambda c: compare_metadata(MigrationContext.configure(c), metadata))
        migrated_keys = await db.read(keys)
    assert differences == []
    with sa.create_engine("sqlite://").begin() as connection:
        metadata.create_all(connection)
        assert migrated_keys == keys(connection)


async def test_they_build_the_same_in_postgresql(postgres):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"compare_type": True})
        return compare_metadata(context, metadata)

    async with open_postgres(postgres.new_database(), 30) as db:
        assert await db.read(differences) == []
        migrated_keys = await db.read(keys)
    url = sa.make_url(postgres.new_database()).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        metadata.create_all(connection)
        assert migrated_keys == keys(connection)


async def test_a_database_from_a_newer_release_is_refused(tmp_path):
    async with open_sqlite(tmp_path / "roost.db") as db:
        await db.write(lambda tx: tx.execute(sa.text("UPDATE alembic_version SET version_num = '9999'")))
    with pytest.raises(InvalidConfig, match="newer release"):
        async with open_sqlite(tmp_path / "roost.db"):
            pass


async def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    file = tmp_path / "roost.db"
    file.write_text("not a database\n" * 100)
    with pytest.raises(InvalidConfig, match=r"cannot open .*roost\.db"):
        async with open_sqlite(file):
            pass
    assert file.read_text() == "not a database\n" * 100
