"""Secrets: sealed in the database, and open only in the server's memory."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Self

import sqlalchemy as sa

from roost import masking
from roost.access.sealing import Seal
from roost.config import Config
from roost.db.database import Database, Transaction
from roost.db.portable import Bytewise
from roost.db.tables import metadata, secrets
from roost.errors import Conflict, InvalidRequest, NotFound
from roost.schema.access import Secret
from roost.schema.base import fit_a_process, now
from roost.schema.settings import SecretRef

logger = logging.getLogger(__name__)

_NAMED_USERS = 5


class Vault:
    def __init__(self, db: Database, seal: Seal, values: dict[str, str | None]) -> None:
        self._db = db
        self.seal = seal
        self._values = values
        """None for one that the key does not open."""

    @classmethod
    async def open(cls, db: Database, config: Config) -> Self:
        given = config.secret_key
        seal = Seal(lambda: given.get_secret_value() if given else config.data.secret("secret-key"))
        values = await db.read(partial(_read, seal))
        if lost := [name for name, value in values.items() if value is None]:
            logger.warning(
                "the secret key does not open %s; restore the key, or set them again", ", ".join(lost)
            )
        return cls(db, seal, values)

    async def reread(self) -> list[str]:
        """The names of those that another process has set since."""

        def change(tx: Transaction) -> list[str]:
            values = _read(self.seal, tx.connection)
            tx.after_commit(lambda: setattr(self, "_values", values))
            return [name for name, value in values.items() if self._values.get(name) != value]

        return await self._db.write(change)

    def resolve(self, env: Mapping[str, str | SecretRef]) -> dict[str, str]:
        """A workspace's variables as its commands get them."""
        resolved = {
            name: value if isinstance(value, str) else self.value(value.secret, f"env.{name}")
            for name, value in env.items()
        }
        try:
            return fit_a_process(resolved)
        except ValueError as error:
            raise InvalidRequest(
                f"with their secrets, the variables {error}", hint="give it fewer"
            ) from error

    async def all(self) -> list[Secret]:
        query = sa.select(secrets).order_by(Bytewise(secrets.c.name))
        rows = await self._db.read(lambda connection: connection.execute(query).all())
        return [Secret.model_validate(row._mapping) for row in rows]

    async def set(self, name: str, value: str) -> Secret:
        def change(tx: Transaction) -> Secret:
            row = {"sealed": self.seal.close(name, value), "updated_at": now()}
            if not tx.execute(sa.update(secrets).where(secrets.c.name == name).values(row)).rowcount:
                tx.execute(sa.insert(secrets), row | {"name": name, "created_at": row["updated_at"]})
            tx.after_commit(lambda: self._values.update({name: value}))
            return Secret.model_validate(tx.execute(sa.select(secrets).filter_by(name=name)).one()._mapping)

        masking.conceal(value)
        return await self._db.write(change)

    async def delete(self, name: str) -> None:
        def forget() -> None:
            self._values.pop(name, None)

        def change(tx: Transaction) -> None:
            if not tx.execute(sa.delete(secrets).where(secrets.c.name == name)).rowcount:
                raise NotFound(f"there is no secret {name!r}", hint="`roost secret list` shows their names")
            if users := list(_users(tx.connection, name)):
                more = f" and {len(users) - _NAMED_USERS} more" * (len(users) > _NAMED_USERS)
                raise Conflict(
                    f"the secret {name} is in use by {', '.join(users[:_NAMED_USERS])}{more}",
                    hint="take it out of those first, or give it a new value",
                )
            tx.after_commit(forget)

        await self._db.write(change)

    def value(self, name: str, named_by: str) -> str:
        if (value := self._values.get(name)) is not None:
            return value
        fault = "the server's secret key does not open" if name in self._values else "does not exist"
        raise InvalidRequest(
            f"{named_by} names the secret {name}, which {fault}", hint=f"set it: roost secret set {name}"
        )


def _read(seal: Seal, connection: sa.Connection) -> dict[str, str | None]:
    values = {row.name: seal.open(row.name, row.sealed) for row in connection.execute(sa.select(secrets))}
    masking.conceal(*filter(None, values.values()))
    return values


def _users(connection: sa.Connection, name: str) -> Iterator[str]:
    """Whatever has settings can name a secret. Anything else that does lists them in a column."""
    for table in metadata.sorted_tables:
        if "secrets" in table.c:
            for user, names in connection.execute(sa.select(table.c.name, table.c.secrets)):
                if name in names:
                    yield f"{table.name.removesuffix('s').replace('mcp_', 'MCP ')} {user}"
        if "settings" in table.c:
            called = sa.func.coalesce(*(table.c[key] for key in ("name", "id") if key in table.c), "")
            for user, settings in connection.execute(sa.select(called, table.c.settings)):
                if {"secret": name} in (settings.get("env") or {}).values():
                    yield f"{table.name.removesuffix('s')} {user}"
