"""The manual is true: its examples run, its links lead somewhere, and its references are complete."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from pydantic import BaseModel
from typer.main import get_command

from roost.cli.main import _app
from roost.config import Config
from roost.schema.settings import Settings
from tests.cli.command import Roost
from tests.support.model import call
from tests.support.needs import need, need_program
from tests.support.sites import CHECKOUT

README, DOCS = CHECKOUT / "README.md", CHECKOUT / "docs"
PAGES = [README, CHECKOUT / "examples/README.md", *sorted(DOCS.glob("*.md"))]
RUN_ELSEWHERE = {
    "sh": {"README", "guide", "plugins", "deploying"},  # below; with the plugins' tests; with Compose's
    "python": {"api", "e2b"},  # with the client's tests; below
}
RUN_THE_TESTS = {"development", "benchmarks"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def with_examples(language):
    return {page.stem for page in PAGES if blocks(page, language)} - RUN_THE_TESTS


def run_script(script, server, cwd, *programs, input=""):
    """Its output, with `programs` and this Python first on PATH."""
    folders = [str(each.parent) for each in (*programs, Path(sys.executable))]
    env = server.env | {"PATH": ":".join([*folders, server.env["PATH"]])}
    ran = subprocess.run(
        ["bash", "-ec", script], env=env, cwd=cwd, input=input, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def run_examples(page, server, cwd, *programs):
    return run_script("\n".join(["shopt -s expand_aliases", *blocks(page, "sh")]), server, cwd, *programs)


@pytest.mark.anyio
async def test_the_readme_leads_from_a_clone_to_a_command_an_agent_and_an_mcp_client(
    start_server, model, tmp_path
):
    (tmp_path / "project").mkdir()
    model.script(call("write", path="fixed", content=""), "They pass.")
    server = start_server(
        command=[CHECKOUT / "scripts/start"], HOME=tmp_path, **model.environment("anthropic")
    )
    assert "hello from /workspace\nThey pass.\ndeleted   fixed\n" in run_examples(README, server, CHECKOUT)
    assert list((tmp_path / "project").iterdir()) == []

    [settings] = blocks(README, "json")
    entry = json.loads(settings.replace("/path/to/clone", str(CHECKOUT)))["mcpServers"]["roost"]
    async with Client(StdioServerParameters(**entry, env=server.env)) as client:
        assert "/workspace" in (await client.call_tool("exec", {"command": "pwd"})).content[0].text


def test_the_readme_names_the_command_that_ci_runs():
    command = (CHECKOUT / ".ci/run").read_text().rpartition("/../")[2].replace('"', "", 1).strip()
    assert f"`{command}`" in README.read_text()


def test_the_guide_breaks_restores_forks_and_undoes(start_server, model, tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    model.script(call("write", path="discount.py", content=""), "Done.")
    server = start_server(**model.environment())
    shown = run_examples(DOCS / "guide.md", server, tmp_path, Roost.nursery.program)
    assert "+    return max(" in shown
    assert "+An experiment." in (tmp_path / "trial.patch").read_text()
    assert "Done.\ndeleted   discount.py\n" in shown
    assert {each.name for each in (tmp_path / "shop").glob("*.py")} == {"prices.py", "test_prices.py"}


@pytest.mark.parametrize("name", sorted(with_examples("sh") - RUN_ELSEWHERE["sh"]))
def test_a_pages_examples_run(start_server, tmp_path, name):
    need_program("curl")
    assert run_examples(DOCS / f"{name}.md", start_server(), tmp_path, Roost.nursery.program)


def test_no_python_example_goes_unrun():
    assert with_examples("python") == RUN_ELSEWHERE["python"]


@pytest.mark.slow
def test_the_code_interpreters_example_runs(start_server, tmp_path):
    wheels = CHECKOUT / ".cache/runtime-wheels"
    need((wheels / "installed").exists(), "the wheels of the code interpreter's packages")
    server = start_server(ROOST_ALLOWED_ROOTS=wheels.resolve())
    offline = {
        "env": {"UV_OFFLINE": "1", "UV_FIND_LINKS": "/mnt/wheels"},
        "mounts": [{"type": "host", "source": str(wheels.resolve()), "path": "/mnt/wheels"}],
        "network": {"mode": "none"},
    }
    server.call("PUT", "/profiles/package-installs", json={"settings": offline})
    [example] = blocks(DOCS / "e2b.md", "python")
    script = 'variables=$(roost env); eval "$variables"; python -'
    assert "[1, 4, 9]" in run_script(script, server, tmp_path, input=f"{example}assert png\n")


def test_the_catalogs_files_load_without_a_problem(server, client, create):
    workspace = create(env={"MODEL_KEY": "key"})
    files = {text.partition("\n")[0].removeprefix("# "): text for text in blocks(DOCS / "catalog.md", "yaml")}
    files |= {"prompts/base.md": "Be brief.", ".roost/agents/review.md": "Review.", "docs/skills/.keep": ""}
    for path, text in files.items():
        server.put(workspace, path, text)
    catalog = client.workspace(workspace).catalog()
    assert catalog.problems == []
    assert [each.name for each in catalog.actions] == ["test.run"]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda page: page.name)
def test_examples_of_the_servers_settings_are_valid(page):
    for text in blocks(page, "toml"):
        given = tomllib.loads(text)
        assert Config(**given).model_fields_set >= given.keys()


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(errors="replace"))  # it may be a picture


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_leads_to_one_place(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchors(target).count(anchor) == 1, f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_the_source_names_none_that_is_gone():
    pages = {f"docs/{page.name}" for page in DOCS.glob("*.md")}
    assert set(re.findall(r"docs/[\w-]+\.md", README.read_text().partition("## Manual")[2])) == pages
    for folder in ("src", "deploy", "scripts", "console/src"):
        for file in (CHECKOUT / folder).rglob("*"):
            if file.is_file() and not {"built", "__pycache__"} & set(file.parts):
                assert set(re.findall(r"docs/[\w-]+\.md", file.read_text(errors="replace"))) <= pages, file


def rows(text):
    return [line[2:].split(" |") for line in text.splitlines() if line.startswith("| `")]


def leaves(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from leaves(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field.default


def test_every_setting_is_listed_once_with_its_default():
    server, workspace = (DOCS / "settings.md").read_text().split("\n## A workspace\n")
    of_the_server = {name: field.default for name, field in Config.model_fields.items()}
    for text, defaults in ((server, of_the_server), (workspace, dict(leaves(Settings)))):
        listed = [(name, row[1]) for row in rows(text) for name in re.findall(r"`([\w.]+)`", row[0])]
        assert sorted(name for name, _ in listed) == sorted(defaults)
        for name, stated in listed:
            if isinstance(default := defaults[name], bool | int | float | str):
                assert stated.strip() == f"`{default if isinstance(default, str) else json.dumps(default)}`"


@cache
def commands():
    """Each command's words, and its options."""

    def beneath(group, words):
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                yield from beneath(command, (*words, name))
            else:
                shown = [each for each in command.params if not getattr(each, "hidden", False)]
                yield (*words, name), {flag for each in shown for flag in each.opts if flag.startswith("-")}

    return dict(beneath(get_command(_app("--help")), ("roost",)))


def test_every_command_is_listed_once_with_its_options():
    listed = [
        (tuple(words[1].split()), set(re.findall(r"`(-[\w-]+)", row[1])))
        for row in rows((DOCS / "cli.md").read_text().replace("| `roost cp` | Makes |", ""))
        if (words := re.match(r"`(roost( [a-z][a-z-]*)+)", row[0]))
    ]
    assert dict(listed) == commands()
    assert len(listed) == len(commands())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_command_that_is_mentioned_exists_with_those_options(page):
    """Also in a sentence, and in the examples that no test can run."""
    indented = re.findall(r"(?m)^    (.*)", prose(page))
    lines = "\n".join([*blocks(page, "(?:ba)?sh"), *indented]).replace("\\\n", "")
    mentions = re.findall(r"(?m)(?:^|[|&(] ?)(roost [a-z][^\n#|&)]*)", lines)
    mentions += re.findall(r"`(roost [a-z][^`]*)`", prose(page))
    for mention in mentions:
        words = tuple(re.sub(r"'[^']*'?|\"[^\"]*\"?| -- .*", "", mention).split())
        fitting = [command for command in commands() if command[: len(words)] == words[: len(command)]]
        assert fitting, mention
        flags = {word.strip("[]").partition("=")[0] for word in words if re.match(r"\[?--?[A-Za-z]", word)}
        assert flags <= {"--help", *commands()[fitting[0]]}, mention
