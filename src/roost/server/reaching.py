"""For `roost doctor`: whether this machine reaches what a cluster shares. It changes nothing there."""

from collections.abc import Callable
from contextlib import closing, suppress

import anyio
import sqlalchemy as sa

from roost.config import Config
from roost.db.postgres import Postgres, cause_of
from roost.errors import DatabaseUnavailable, RoostError
from roost.schema.sandboxes import Check
from roost.store.buckets import Missing
from roost.store.store import MARKER, open_bucket


def examine_shared(config: Config) -> list[Check]:
    return [
        _check("database", lambda: anyio.run(_database, config)),
        _check("store", lambda: _store(config)),
    ]


def _check(name: str, reach: Callable[[], str]) -> Check:
    try:
        return Check(name=name, status="ok", detail=reach())
    except RoostError as error:
        return Check(name=name, status="failed", detail=error.message, fix=error.hint)


async def _database(config: Config) -> str:
    assert config.database_url
    with closing(Postgres(config.database_url.get_secret_value(), config.lease_s)) as db:
        try:
            with db.engine("AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
                return f"PostgreSQL {connection.exec_driver_sql('SHOW server_version').scalar()}"
        except sa.exc.DBAPIError as error:
            raise DatabaseUnavailable(cause_of(error), hint="check PostgreSQL and database_url") from error


def _store(config: Config) -> str:
    with suppress(Missing):  # the cluster's first process makes it
        open_bucket(config).get(MARKER)
    return str(config.store_url)
