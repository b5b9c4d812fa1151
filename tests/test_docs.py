"""The manual is true: its examples run, its links lead somewhere, and it leaves out no setting."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from roost.config import Config
from roost.schema.settings import Settings
from tests.cli.command import Roost
from tests.support.model import ScriptedModel, call
from tests.support.needs import need_program
from tests.support.sites import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = [README, *sorted(CHECKOUT.glob("docs/*.md"))]
EXAMPLES = [
    "access",
    "api",
    "approvals",
    "catalog",
    "commands",
    "concepts",
    "desktop",
    "e2b",
    "files",
    "history",
    "hooks",
    "lifecycle",
    "limits",
    "mounts",
    "network",
    "runtimes",
    "settings",
    "skills",
    "store",
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run_examples(page, server, cwd, *programs):
    script = "\n".join(["shopt -s expand_aliases", *blocks(page, "sh")])
    folders = [str(each.parent) for each in (*programs, Path(sys.executable))]
    env = server.env | {"PATH": ":".join([*folders, server.env["PATH"]])}
    ran = subprocess.run(
        ["bash", "-ec", script], env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.anyio
async def test_the_readme_leads_from_a_clone_to_a_command_an_agent_and_an_mcp_client(start_server, tmp_path):
    (tmp_path / "project").mkdir()
    with ScriptedModel() as model:
        model.script(call("write", path="fixed", content=""), "They pass.")
        start = [CHECKOUT / "scripts/start"]
        server = start_server(command=start, HOME=tmp_path, **model.environment("anthropic"))
        assert run_examples(README, server, CHECKOUT).endswith("hello from /workspace\nThey pass.\n")
    assert (tmp_path / "project/fixed").exists()

    [settings] = blocks(README, "json")
    entry = json.loads(settings.replace("/path/to/clone", str(CHECKOUT)))["mcpServers"]["roost"]
    async with Client(StdioServerParameters(**entry, env=server.env)) as client:
        assert "/workspace" in (await client.call_tool("exec", {"command": "pwd"})).content[0].text


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_pages_examples_run(start_server, tmp_path, name):
    need_program("curl")
    assert run_examples(CHECKOUT / f"docs/{name}.md", start_server(), tmp_path, Roost.nursery.program)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / path if path else page).read_text(errors="replace")  # it may be a picture
        headings = [re.sub(r"[^\w -]", "", each).lower() for each in re.findall(r"(?m)^#+ (.*)", text)]
        assert not anchor or anchor in [each.replace(" ", "-") for each in headings], f"{path}#{anchor}"


def test_every_setting_is_described():
    page = CHECKOUT / "docs/settings.md"
    assert {*Config.model_fields, *Settings.model_fields} <= set(re.findall(r"`(\w+)`", page.read_text()))
    assert Config(**tomllib.loads(blocks(page, "toml")[0])).default_limits.memory_mb == 4096
