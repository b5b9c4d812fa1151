import pytest
from playwright.sync_api import expect

from tests.support.origins import OFF_LIMITS, Listening, Shouter, Website
from tests.support.tokens import issue
from tests.support.waiting import wait_for

CURL = "curl -s -o /dev/null -w '%{http_code}' "


def own(server, workspace):
    return server.call("GET", f"/workspaces/{workspace}")["own_settings"].get("network")


def test_rules_are_edited_over_a_profile_and_connections_show(outpost, console_for, tmp_path):
    inherited = {"network": {"deny": ["ads.test"]}}
    outpost.call("PUT", "/profiles/wary", json={"settings": inherited})
    workspace = outpost.create(settings={"profile": "wary"})
    console = console_for(outpost)
    page = console.tab(workspace, "network")
    rules, recent = console.card("Rules"), console.card("Recent connections")
    console.sees("No connections yet")
    console.look("network-empty")

    with Website(tmp_path) as site, Website(tmp_path, OFF_LIMITS) as other, Listening(Shouter) as database:
        console.click("Edit", within=rules)
        console.click("Add a forward")
        console.fill("Port", "5432")
        console.fill("To host:port", database.place)
        console.submit("Save")
        forward = {"forward": [{"port": 5432, "to": database.place}]}
        assert own(outpost, workspace) == forward

        console.sees(f"5432 → {database.place}", rules)
        console.click("Edit", within=rules)
        console.dialog.get_by_label("Mode").select_option("allowlist")
        console.fill("Allowed", "http://not/a/host")
        console.expect_error("status of 400")
        console.confirm("Save")
        expect(console.dialog.get_by_role("alert")).to_contain_text("allow")
        console.fill("Allowed", f"{site.place}\n*.docs.test\n")
        console.look("network-rules")
        console.submit("Save")
        assert own(outpost, workspace) == forward | {
            "mode": "allowlist",
            "allow": [site.place, "*.docs.test"],
        }
        assert outpost.status(workspace)["started_at"] is None

        assert outpost.sh(workspace, f"{CURL} {site.url}; {CURL} {other.url}") == "200403"
        outpost.run(workspace, "exec 3<>/dev/tcp/127.0.0.1/5432; sleep 600", background=True)
        console.sees(database.place, console.card("Open connections"))
        expect(recent.get_by_role("row", name=site.place)).to_contain_text("connected")
        [refusal] = outpost.events(workspace, "network.refused")
        console.sees(refusal["reason"], recent)
        console.look("network")
        page.get_by_label("Only refusals").click()
        console.misses(site.place, recent)
        console.sees(other.place, recent)

    console.click("Follow the profile", within=rules)
    console.confirm("Follow the profile")
    console.sees("Any public address", rules)
    assert not own(outpost, workspace)

    inherited["network"]["mode"] = "allowlist"
    outpost.call("PUT", "/profiles/wary", json={"settings": inherited})
    console.sees("Only what is allowed", rules)
    console.click("Edit", within=rules)
    console.fill("Allowed", "docs.test")
    console.sees("the mode becomes the workspace's own too")
    console.submit("Save")
    assert own(outpost, workspace) == {"mode": "allowlist", "allow": ["docs.test"]}


@pytest.mark.slow
def test_an_overlay_is_joined_and_left_and_a_token_only_looks(outpost, console_for, tmp_path):
    workspace = outpost.create()
    console = console_for(outpost)
    overlay = console.card("Overlay")
    with Website(tmp_path) as wiki:
        outpost.socks.target = wiki.server_address
        console.tab(workspace, "network")
        console.click("Edit", within=overlay)
        console.dialog.get_by_label("Joined").select_option("office")
        console.submit("Save")
        console.sees("100.64.0.0/10", overlay)
        assert own(outpost, workspace) == {"overlay": "office"}

        console.click("Disconnect", within=overlay)
        console.confirm("Disconnect")
        console.sees("disconnected", overlay)
        assert own(outpost, workspace)["overlay_connected"] is False
        console.click("Connect", within=overlay)
        wait_for(lambda: own(outpost, workspace)["overlay_connected"])
        expect(overlay.get_by_text("connected", exact=True)).to_be_visible()
        console.look("overlay")

        guest = console_for(outpost, token=issue(outpost, workspaces=[workspace])["token"])
        guest.tab(workspace, "network")
        guest.sees("100.64.0.0/10")
        guest.sees("Only the admin can change this.")
        expect(guest.page.locator(".page").get_by_role("button")).to_have_count(0)


@pytest.mark.slow
def test_a_backend_that_enforces_nothing_says_so(start_server, console_for):
    server = start_server("--backend", "host")
    console = console_for(server)
    console.tab(server.create(), "network")
    console.sees("enforces no network rules")
    console.misses("Edit")
