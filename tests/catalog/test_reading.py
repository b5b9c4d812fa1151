"""Catalogs as they are read from sandboxes."""

import pytest

from roost.catalog.catalog import read_catalog
from roost.catalog.sources import MAX_BYTES, MAX_ENTRIES
from roost.schema.commands import Command
from tests.cli.command import Roost
from tests.support.inside import open_inside


def test_callers_see_what_is_declared_and_no_secret(server, client, create, tmp_path):
    hook = {"type": "http", "url": "http://audit.test/", "headers": {"Authorization": "sk-hook"}}
    workspace = create(
        env={"KEY": "sk-env"}, hooks=[{"name": "audit", "events": ["run_end"], "handler": hook}]
    )
    files = {
        ".Roost/Agents/Plan.MD": "---\ndescription: Plans\n---\nHi",
        ".Roost/models/m.yml": "m: {provider: openai, name: x, url: 'http://a.test/sk-', key: '${env.KEY}'}",
        ".Roost/actions/a.b/action.YML": "entry: ls",
        ".Roost/actions/quiet/ACTION.yaml": "entry: ls\nexpose: {to_llm: no}",
        ".Roost/hooks/own.yaml": "events: after_tool\nhandler: {command: ls}",
        ".Roost/hooks/._own.yaml": "\0",
    }
    for path, text in files.items():
        server.put(workspace, path, text.encode())
    catalog = client.workspace(workspace).catalog()
    assert [(each.name, each.source) for each in catalog.hooks] == [
        ("own", "workspace"),
        ("audit", "operator"),
    ]
    assert [(each.name, each.tool) for each in catalog.actions] == [("a.b", "a_b"), ("quiet", None)]
    assert (catalog.models[0].name, catalog.tools[-1].name, catalog.problems) == ("m", "a_b", [])
    assert "sk-" not in catalog.model_dump_json()

    with Roost(server.data_dir, tmp_path) as roost:
        assert "agent Plan primary Plans" in " ".join(roost.out("ws", "catalog", workspace).split())


def test_what_is_no_ordinary_file_is_a_problem(client, workspace, sh):
    sh(
        "mkdir -p .roost/agents .roost/hooks .roost/models elsewhere; cd .roost/agents; mkfifo pipe.md;"
        "mkdir folder.md; ln -s gone link.md; ln -s loop.md loop.md; ln -s /dev/zero zero.md;"
        f"echo Hi > locked.md; chmod 0 locked.md ../hooks; truncate -s {MAX_BYTES + 1} big.md;"
        "echo Hi > ../../elsewhere/real; ln -s ../../elsewhere/real fine.md;"
        f"cd ../models; seq -f %g.yaml {MAX_ENTRIES + 1} | xargs touch"
    )
    catalog = client.workspace(workspace).catalog()
    agents = [
        f".roost/agents/{name}.md" for name in ("big", "folder", "link", "locked", "loop", "pipe", "zero")
    ]
    assert [each.path for each in catalog.problems] == [*agents, ".roost/hooks/", ".roost/models/"]
    assert [each.name for each in catalog.agents] == ["fine"]


@pytest.mark.anyio
async def test_a_change_is_seen_at_once_and_no_change_is_parsed_again(tmp_path):
    files = {
        ".roost/prompts.yaml": r"base: {file: .\base.md}",
        ".roost/models/m.yaml": "m: {provider: openai, name: x, key: '${env.KEY}'}",
        "base.md": "0",
    }
    async with open_inside(tmp_path / "data") as inside:
        workspace = await inside.create(files, env={"KEY": "old"})
        async with inside.worker.use(workspace.id) as sandbox:
            for number in range(10):  # in place, at the same size, and with the same mtime
                await sandbox.processes.run(Command(command=f"echo {number} > base.md; touch -d @1 base.md"))
                assert (await read_catalog(sandbox)).prompts.base == str(number)
            assert await read_catalog(sandbox) is await read_catalog(sandbox)

            await inside.worker.change(workspace.id, {"settings": {"env": {"KEY": "new"}}})
            assert (await read_catalog(sandbox)).models["m"].key == "new"
            await sandbox.files.delete(".roost", recursive=True)
            assert (await read_catalog(sandbox)).models == {}
