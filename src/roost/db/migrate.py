"""Bringing a database up to this release's tables."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from roost.errors import InvalidConfig


def migrate(engine: sa.Engine) -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    name = engine.url.database or "the database"
    try:
        with engine.begin() as connection:
            if engine.name == "postgresql":  # processes that start together take turns
                connection.execute(
                    sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext("roost migration")))
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        raise InvalidConfig(
            f"{name} was written by a newer release of Roost", hint="upgrade Roost"
        ) from error
    except sa.exc.DatabaseError as error:
        raise InvalidConfig(
            f"cannot open {name}: {error.orig}", hint="check the disk, or restore a backup"
        ) from error
