import re

import pytest
from playwright.sync_api import expect


def test_a_person_starts_inspects_limits_stops_and_deletes(server, workspace, console, run, put):
    page = console.tab(workspace, "sandbox")
    console.sees("There is no sandbox at present")
    console.look("sandbox-stored")
    assert server.status(workspace)["state"] == "stored"
    console.click("Start")
    console.sees("Nothing is running.")

    put("index.html", b"<link rel=icon href=data:,><h1>Hello</h1>")
    command = "echo '<i>serving</i>'; python -m http.server 8000"
    site = run(command, background=True)
    with page.context.expect_page() as preview:
        console.click("Preview", "link")
    expect(preview.value.get_by_role("heading")).to_have_text("Hello")
    preview.value.close()
    for title, figure in (("CPU", "cpu_s"), ("Memory", "memory_mb")):
        plot = page.get_by_role("region", name=title)
        if server.status(workspace)["usage"][figure] is None:
            console.sees("cannot measure this", plot)
        else:
            expect(plot.locator("polyline").last).to_have_attribute("points", re.compile(r"\d"))
    console.look("sandbox")
    page.get_by_role("heading", name="Limits").evaluate("(heading) => heading.scrollIntoView()")
    console.look("sandbox-limits")

    console.click(command, "link")
    console.sees("<i>serving</i>", page.get_by_role("region", name="stdout"))
    console.sees("GET /", page.get_by_role("region", name="stderr"))
    console.look("sandbox-process")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="End process").click()
    console.confirm("End it")
    console.sees("Nothing is running.")
    assert not server.is_running(workspace, site)

    console.expect_error("status of 409")  # of a question that crosses the stop
    console.click("Stop")
    console.confirm("Stop")
    console.sees("The sandbox is stopped")
    console.click("Change the limits")
    console.fill("Disk (MB)", "50")
    console.look("sandbox-editor")
    console.confirm("Save")
    expect(page.get_by_role("row", name="Disk").first).to_contain_text("50 MB")
    changed = server.call("GET", f"/workspaces/{workspace}")
    assert (changed["own_settings"], changed["state"]) == ({"limits": {"disk_mb": 50}}, "stopped")

    console.click("Delete sandbox")
    console.confirm("Delete")
    console.sees("There is no sandbox at present")
    console.expect_error("status of 404")  # its status may be asked for as it goes
    console.click("Delete workspace")
    console.confirm("Delete")
    expect(page).to_have_url(f"{server.url}/console/workspaces")
    assert server.api.get(f"/workspaces/{workspace}").status_code == 404


@pytest.mark.slow
def test_a_reader_is_offered_only_what_its_token_allows(server, create, console_for):
    workspace = create(network={"mode": "none"})
    server.run(workspace, "sleep 600", background=True)
    server.snapshot(workspace, "kept")
    issued = server.call("POST", "/tokens", json={"workspaces": [workspace], "permissions": ["read"]})
    console = console_for(server, token=issued["token"])
    buttons = console.tab(workspace, "sandbox").locator(".tab").get_by_role("button")
    console.sees("sleep 600")
    expect(buttons).to_have_count(0)
    console.click("History", "link")
    console.page.get_by_role("link", name="kept").click()
    expect(buttons).to_have_text(["Export"])
    console.click("Terminal", "link")
    console.sees("It takes the permission “execute”.")
    console.click("Desktop", "link")
    console.sees("Only the admin can turn it on.")
