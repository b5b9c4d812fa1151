"""Children have no route of their own, so these tests call the server's parts directly."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from roost.api.gate import Keys
from roost.backends.local import open_backends
from roost.backends.storage import Storage
from roost.config import Config
from roost.db.sqlite import open_sqlite
from roost.errors import Conflict, NotFound
from roost.schema.base import new_id
from roost.schema.commands import Command
from roost.schema.settings import Settings
from roost.schema.workspaces import NewWorkspace
from roost.server.parts import Site, open_embedded
from roost.workspaces import artifacts

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def family(folder, **settings):
    config = Config(data_dir=folder / "data")
    with config.data.locked():
        storage = Storage(config.data)
        async with (
            open_sqlite(config.data.database) as db,
            open_embedded(
                Site(config, db, storage, open_backends(config, storage)), Keys("token", "key"), tls_port=None
            ) as parts,
        ):

            async def sh(workspace, command):
                async with parts.worker.use(workspace.id) as sandbox:
                    return (await sandbox.processes.run(Command(command=command))).stdout

            await parts.profiles.put("base", Settings())
            request = NewWorkspace(labels={"team": "a"}, settings=settings | {"profile": "base"})
            parent = await parts.workspaces.create(request)
            await sh(parent, "echo file > note; echo home > ~/note")
            child = await parts.history.fork_child(parent.id, new_id("w"))
            yield SimpleNamespace(**vars(parts), sh=sh, parent=parent, child=child)


async def test_a_child_has_its_own_files_and_its_parents_settings_and_log(tmp_path):
    async with family(tmp_path, ttl_s=600) as its:
        parent, child = its.parent, its.child
        assert await its.history.fork_child(parent.id, child.id) == child
        assert (child.labels, child.expires_at, child.settings.ttl_s) == (parent.labels, None, None)
        assert await its.sh(child, "cat note ~/note; echo mine > note") == "file\nhome\n"
        assert await its.sh(parent, "cat note") == "file\n"

        _, changed = await its.profiles.put("base", Settings(env={"A": "1"}))
        await its.worker.catch_up(changed)
        assert await its.sh(child, "echo $A") == "1\n"
        await its.worker.change(parent.id, {"settings": {"read_only": ["note"]}})
        assert await its.sh(child, "echo again > note; cat note") == "mine\n"
        with pytest.raises(Conflict):
            await its.worker.change(child.id, {"labels": {}})

        log = await its.log.read(parent.id)
        commands = [each.sandbox_id for each in log if each.type == "command.finished"]
        assert commands == [None, child.id, None, child.id, child.id]
        assert {each.workspace_id for each in log} == {parent.id}
        listed = await its.workspaces.page(labels={}, attach=None, cursor=None, limit=10)
        assert [each.id for each in listed.items] == [parent.id]


async def test_children_go_with_their_parent_and_leave_their_artifacts_under_it(tmp_path):
    async with family(tmp_path, artifacts=["out"]) as its:
        sibling = await its.history.fork_child(its.child.id, new_id("w"))
        assert sibling.parent_id == its.parent.id
        for each in (its.child, sibling):
            await its.sh(each, "echo same > out")
        await its.worker.delete(its.child.id, run_id="r1")
        await its.worker.delete(its.parent.id)

        with pytest.raises(NotFound):
            await its.workspaces.get(sibling.id)
        assert not its.worker.roster.lives
        kept = await its.db.read(lambda each: artifacts.page(each, its.parent.id, cursor=None, limit=10))
        assert [(each.sandbox_id, each.run_id) for each in kept.items] == [
            (its.child.id, "r1"),
            (sibling.id, None),
        ]
        assert all(each.expires_at for each in kept.items)
