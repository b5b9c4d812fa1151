"""The MCP servers that the operator has registered. Every step of a run looks, so they are kept in memory."""

from collections.abc import Mapping
from typing import Self

import sqlalchemy as sa

from roost.access.vault import Vault
from roost.catalog.shapes import suggestion
from roost.db.database import Database, Transaction
from roost.db.portable import Bytewise
from roost.db.tables import mcp_servers
from roost.errors import InvalidRequest, NotFound
from roost.extensions.mcp.variables import secrets_in, takes_from_the_workspace
from roost.schema.base import now
from roost.schema.mcp_servers import McpServer, McpServerDefinition


class Registry:
    def __init__(self, db: Database, vault: Vault, servers: Mapping[str, McpServer]) -> None:
        self._db = db
        self.vault = vault
        self.all = servers
        """Replaced, and never changed."""

    @classmethod
    async def open(cls, db: Database, vault: Vault) -> Self:
        return cls(db, vault, await db.read(_read))

    def get(self, name: str) -> McpServer:
        if found := self.all.get(name):
            return found
        raise NotFound(
            f"there is no MCP server {name[:80]!r}{suggestion(name, self.all)}",
            hint="`roost mcp-server list` shows those that are registered",
        )

    async def put(self, name: str, definition: McpServerDefinition) -> McpServer:
        if definition.url and takes_from_the_workspace(definition.url):
            raise InvalidRequest(
                "the url cannot hold a workspace's variables, which could redirect the server's secrets",
                hint="write it out, or use ${secrets.NAME}",
            )

        def change(tx: Transaction) -> McpServer:
            for secret in (secrets := secrets_in(definition)):
                self.vault.value(secret, f"the MCP server {name}")
            given = definition.model_dump(mode="json", exclude_defaults=True)
            row = {"definition": given, "secrets": secrets, "updated_at": now()}
            if not tx.execute(sa.update(mcp_servers).filter_by(name=name).values(row)).rowcount:
                tx.execute(sa.insert(mcp_servers), row | {"name": name, "created_at": row["updated_at"]})
            return self._reread(tx)[name]

        return await self._db.write(change)

    async def delete(self, name: str) -> None:
        def change(tx: Transaction) -> None:
            tx.execute(sa.delete(mcp_servers).filter_by(name=self.get(name).name))
            self._reread(tx)

        await self._db.write(change)

    async def reread(self) -> bool:
        """Whether another process has changed any."""
        changed = await self._db.read(_read) != self.all
        if changed:
            await self._db.write(self._reread)
        return changed

    def _reread(self, tx: Transaction) -> dict[str, McpServer]:
        servers = _read(tx.connection)
        tx.after_commit(lambda: setattr(self, "all", servers))
        return servers


def _read(connection: sa.Connection) -> dict[str, McpServer]:
    rows = connection.execute(sa.select(mcp_servers).order_by(Bytewise(mcp_servers.c.name)))
    return {row.name: McpServer.model_validate(row._mapping) for row in rows}
