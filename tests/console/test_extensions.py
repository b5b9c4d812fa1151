import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.support import moody_server, skills
from tests.support.tokens import issue

SERVERS = {"moody": {"command": "python3", "args": ["moody.py"], "include": ["pid", "echo"]}}
FILES = {
    "moody.py": Path(moody_server.__file__).read_text(),
    ".mcp.json": json.dumps({"mcpServers": SERVERS}),
    ".roost/models/local.yaml": "local: {provider: openai, name: small, context_window: 128000}",
    ".roost/actions/test/ACTION.yaml": "description: Runs the tests\nentry: {command: pytest}",
    ".roost/hooks/lint.yaml": "events: [after_tool]\nhandler: {type: command, command: 'true'}",
    **skills.skill("greet", "Greets <b>someone</b>", at=".agents/skills/greet/"),
}


def test_the_catalog_follows_files_and_bindings_and_leaves_a_stop_alone(outpost, console_for):
    workspace = outpost.create(runtime="coding", settings={"extensions": {"skills": ["later"]}})
    skills.declare(outpost, workspace, FILES)
    skills.install(outpost, skills.skill("wave", "Waves at someone"))
    console = console_for(outpost)
    page = console.tab(workspace, "extensions")
    shown = {
        "Agents": "explore",
        "Skills": "Greets <b>someone</b>",
        "Models": "128,000",
        "Declared actions": "Runs the tests",
        "Hooks": "after_tool",
        "Tools": "moody__pid",
        "Problems": "the server has no later",
    }
    for card, text in shown.items():
        console.sees(text, console.card(card))

    outpost.put(workspace, ".roost/agents/a&b.md", b"")
    link = console.card("Problems").get_by_role("link")
    expect(link).to_contain_text(".roost/agents/a&b.md")
    target = urlsplit(link.get_attribute("href"))
    assert target.path == f"/console/workspaces/{workspace}/files"
    assert parse_qs(target.query) == {"path": ["/workspace/.roost/agents/a&b.md"]}
    console.look("extensions")

    before = outpost.tool(workspace, "moody__pid")["text"]
    console.click("Restart moody")
    with page.expect_response("**/restart"):
        console.confirm("Restart")
    assert outpost.tool(workspace, "moody__pid")["text"] != before

    console.click("Edit")
    page.get_by_label("later (not installed)").uncheck()
    page.get_by_role("checkbox", name="wave").check()
    console.look("bindings")
    console.submit("Save")
    console.sees("Waves at someone", console.card("Skills"))
    console.misses("the server has no later")
    own = outpost.call("GET", f"/workspaces/{workspace}")["own_settings"]
    assert own["extensions"] == {"skills": ["wave"]}

    console.expect_error("status of 409")  # the catalog may be asked for as it stops
    outpost.call("POST", f"/sandboxes/{workspace}/stop")
    console.sees("This is the catalog as it last was")
    outpost.call("DELETE", "/skills/wave")
    outpost.change(workspace, extensions={"plugins": "all"})
    console.sees("All, also those added later")
    assert outpost.events(workspace, "sandbox.")[-1]["type"] == "sandbox.stopped"

    reader = console_for(outpost, token=issue(outpost, workspaces=[workspace])["token"])
    reader.tab(workspace, "extensions")
    reader.sees("explore", reader.card("Agents"))
    reader.sees("Only the admin can change this.")


def test_a_sandbox_that_cannot_start_is_explained_and_tried_again_on_request(
    console, server, create, tmp_path
):
    (folder := tmp_path / "project").mkdir()
    workspace = create(attach=folder)
    away = folder.rename(tmp_path / "away")
    console.expect_error(r"status of \d+")
    page = console.tab(workspace, "extensions")
    expect(page.get_by_role("alert")).to_contain_text(str(folder))
    console.sees("Bindings")
    away.rename(folder)
    console.click("Try again")
    console.sees("exec", console.card("Tools"))
