import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import probe

KEY = "key-of-the-probe"
FIELDS = probe.MANIFEST["config"]["properties"] | {
    "size": {"type": "integer", "minimum": 1, "description": "How <b>big</b>."},
    "level": {"enum": [1, 2, "top"]},
    "days": {"type": "array", "items": {"enum": ["mon", "tue"]}, "default": ["mon"]},
    "words": {"type": "array", "items": {"type": "string"}},
    "extra": {"type": "object"},
}


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_a_plugin_is_configured_by_its_schema_and_keeps_its_secret(outpost, console_for):
    def save():
        with page.expect_response(lambda response: response.request.method == "PATCH") as answer:
            console.click("Save")
        expect(page.get_by_role("button", name="Save")).to_have_attribute("aria-busy", "false")
        return answer.value.request.post_data_json["config"]

    console = console_for(outpost)
    page = console.open("plugins")
    console.click("Install a plugin")
    page.get_by_label("Source").select_option("archive")
    files = probe.files(
        config={"properties": FIELDS}, command=f"echo '<i>up</i>' >&2; {probe.MANIFEST['command']}"
    )
    page.get_by_label("Archive", exact=True).set_input_files(upload("probe.zip", probe.zipped(files)))
    console.submit("Install")
    console.sees("<i>up</i>", console.card("Log"))

    console.fill("key", "not of its form")
    console.expect_error("status of 400")
    save()
    console.sees("key does not fit its schema")
    console.fill("key", KEY)
    console.fill("size", "3")
    console.fill("words", "a b\nc\n")
    console.fill("extra", '{"deep": [1]}')
    page.get_by_label("level").select_option(label="2")
    page.get_by_label("tue").check()
    page.get_by_label("picky").uncheck()
    given = {"size": 3, "words": ["a b", "c"], "extra": {"deep": [1]}, "level": 2, "days": ["mon", "tue"]}
    assert save() == given | {"key": KEY, "picky": False}
    expect(page.get_by_label("key", exact=True)).to_have_value("")
    assert KEY not in page.content()
    console.look("plugin")

    console.fill("greeting", "ahoy")
    console.fill("size", "")
    assert save() == {"greeting": "ahoy", "size": None}
    config = outpost.call("GET", "/plugins/probe")["config"]
    assert (config["key"], config["greeting"], "size" in config) == ("[secret]", "ahoy", False)
    page.get_by_label("Remove key").check()
    assert save() == {"key": None}

    console.click("Sandbox settings")
    console.fill("Settings", '{"env": {"A": "1"}}')
    console.submit("Save")
    assert outpost.call("GET", "/plugins/probe")["settings"]["env"] == {"A": "1"}

    console.click("Back", "link")
    row = page.get_by_role("row", name="probe")
    console.click("Disable", within=row)
    expect(row).to_contain_text("disabled")
    console.click("Enable", within=row)
    expect(row).to_contain_text("ready")
    console.look("plugins")
    console.click("Delete probe")
    console.confirm("Delete")
    expect(row).to_have_count(0)
    assert outpost.api.get("/plugins/probe").status_code == 404


@pytest.mark.slow
def test_the_knowledge_base_is_installed_filled_and_searched(outpost, console_for):
    def documents(workspace):
        return [each["source"] for each in outpost.call("GET", f"/workspaces/{workspace}/knowledge")["items"]]

    first, second = (probe.binding(outpost, "knowledge") for _ in range(2))
    console = console_for(outpost)
    page = console.open("plugins")
    console.click("Install a plugin")
    page.get_by_text("More options").click()
    console.fill("Settings", json.dumps(probe.offline()))
    console.look("install-plugin")
    console.submit("Install")
    base = console.card("Knowledge base")
    base.get_by_label("Workspace", exact=True).select_option(second)
    expect(page).to_have_url(re.compile(f"/plugins/knowledge\\?workspace={second}$"))
    console.sees("No documents yet")

    handbook = upload("手册 & co.md", b"# Refunds\n\nA refund takes <b>eleven</b> days.\n")
    base.locator("input[type=file]").set_input_files([handbook, upload("trains.txt", b"Book by train.")])
    console.sees("trains.txt", base)
    assert (documents(first), sorted(documents(second))) == ([], ["trains.txt", "手册 & co.md"])
    console.fill("Words or a question", "how long do refunds take")
    page.keyboard.press("Enter")
    console.sees("takes <b>eleven</b> days")
    base.scroll_into_view_if_needed()
    console.look("knowledge")

    base.locator("input[type=file]").set_input_files(handbook | {"buffer": b"A refund takes a week."})
    console.confirm("Replace")
    console.sees("takes a week")
    console.click("Delete 手册 & co.md")
    console.confirm("Delete")
    console.sees("No passage fits.")
    assert documents(second) == ["trains.txt"]
