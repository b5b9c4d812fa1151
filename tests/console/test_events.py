from playwright.sync_api import expect

FLOOD = "for i in $(seq 400); do echo url=http://flood-$i.test/; done | curl -s -K - >/dev/null"


def test_the_log_is_followed_filtered_and_held_still_under_a_flood(console, server, create):
    workspace = create(network={"mode": "allowlist"})
    page = console.tab(workspace, "events")
    rows = page.locator(".events > li")
    expect(rows).to_contain_text(["workspace.created"])
    server.tool(workspace, "write", path="<b>a.txt", content="one")
    server.run(workspace, "echo '<i>no</i>'; exit 3")
    console.sees("created · /workspace/<b>a.txt")
    page.get_by_role("button", name="exit code 3 · echo '<i>no</i>'").click()
    console.sees('"exit_code": 3')
    console.look("events")

    server.sh(workspace, FLOOD)
    console.sees("Paused")
    console.misses("flood-")
    page.reload()
    console.sees('"exit_code": 3')
    console.click("Follow")
    console.sees("flood-400.test:80")
    expect(rows).to_have_count(100)

    page.get_by_label("Kind").select_option("network")
    expect(rows.last).to_contain_text("flood-301.test")
    server.sh(workspace, FLOOD.replace("flood-", "again-"))
    expect(rows.first).to_contain_text("again-400.test")
    expect(rows).to_have_count(100)
    console.click("Older events", "link")
    expect(rows.first).to_contain_text("again-300.test")
    page.get_by_label("Kind").select_option("desktop")
    console.sees("No events of this kind")
