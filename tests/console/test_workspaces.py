import re

from playwright.sync_api import expect


def test_from_the_printed_link_to_a_first_workspace_and_its_deletion(start_server, console_for):
    server = start_server()
    console = console_for(server)
    page = console.page
    page.goto(re.search(r"http\S+/console/#token=\S+", server.log)[0])
    for way in ("ROOST_MODEL=", '"mcpServers"', "from e2b import"):
        console.sees(way)
    assert "token" not in page.url
    console.look("first-run")

    console.click("New workspace")
    console.fill("Name", "not a name")
    console.dialog.get_by_label("Runtime").select_option("coding")
    console.expect_error("status of 400")
    console.confirm("Create")
    expect(console.dialog.get_by_role("alert")).to_contain_text("name")
    console.look("new-workspace")
    console.fill("Name", "demo")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="demo")).to_be_visible()
    assert "plan.md" in server.sh("demo", "ls .roost/agents")

    console.click("Workspaces", "link")
    server.create(name="other", labels={"team": "<b>red</b>"})
    row = page.get_by_role("row", name="demo")
    expect(row).to_contain_text(re.compile(r"active.*\d [KM]?B"))
    console.sees("team=<b>red</b>")
    console.look("workspaces")
    console.click("Delete demo")
    page.keyboard.press("Escape")
    assert server.status("demo")["state"] == "active"
    console.expect_error("status of 404")  # its usage may be asked for as it goes
    console.click("Delete demo")
    console.confirm("Delete")
    expect(row).to_have_count(0)
    assert [each["name"] for each in server.call("GET", "/workspaces")["items"]] == ["other"]
