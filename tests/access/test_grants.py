from functools import partial

import pytest
import sqlalchemy as sa

from roost.access import tokens
from roost.access.grants import covers, within
from roost.db.sqlite import open_sqlite
from roost.db.tables import workspaces
from roost.schema.access import NewToken
from roost.schema.base import now


@pytest.mark.anyio
@pytest.mark.parametrize("scope", [{"workspaces": ["ours"]}, {"label": "team=ours"}])
async def test_a_child_has_its_parents_tokens(tmp_path, scope):
    common = {"settings": {}, "last_event": 0, "created_at": now(), "updated_at": now()}
    parents = {"ours": None, "our-child": "ours", "theirs": None, "their-child": "theirs"}
    rows = [
        common | {"id": name, "name": name, "parent_id": parent, "labels": {} if parent else {"team": name}}
        for name, parent in parents.items()
    ]
    async with open_sqlite(tmp_path / "roost.db") as db:
        await db.write(lambda tx: tx.execute(sa.insert(workspaces), rows))
        issued = await db.write(partial(tokens.issue, request=NewToken(permissions=["read"], **scope)))
        grant = await db.read(partial(tokens.authenticate, bearer=issued.token))
        listing = sa.select(workspaces.c.id).where(within(grant, workspaces.c.id))
        assert await db.read(lambda connection: set(connection.scalars(listing))) == {"ours", "our-child"}
        for name in parents:
            assert await db.read(partial(covers, grant=grant, workspace_id=name)) == name.startswith("our")
