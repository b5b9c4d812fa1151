from types import SimpleNamespace

from playwright.sync_api import expect

from tests.support.relay import Relay
from tests.support.waiting import wait_for


def enter(console, line):
    expect(console.page.get_by_label("Terminal input")).to_be_focused()
    console.page.keyboard.insert_text(line)
    console.page.keyboard.press("Enter")


def test_terminals_outlast_a_reload_another_tab_and_a_cut(server, workspace, console_for, put, sh):
    with Relay(server.url) as relay:
        console = console_for(SimpleNamespace(url=relay.url, token=server.token))
        page = console.tab(workspace, "terminal")
        screen = page.locator(".xterm-rows")
        expect(screen).to_contain_text("$")
        enter(
            console,
            r"kept=41; printf '\e[31m<b>%s</b>\e[0m\n' 你好; printf '\e[6n'; read -sdR; echo $((6*7))",
        )
        expect(screen).to_contain_text("42")
        expect(screen.get_by_text("<b>").last).to_have_css("color", "rgb(190, 42, 36)")
        first = page.url

        page.reload()
        expect(screen).to_contain_text("42")
        enter(console, "echo once-$((kept+1)); until [ -e go ]; do sleep .05; done; echo after-$kept")
        expect(screen).to_contain_text("once-42")
        console.expect_error("net::ERR_|WebSocket")
        relay.cut()
        put("go", b"")
        expect(screen).to_contain_text("after-41")
        assert screen.inner_text().count("once-42") == 1
        console.misses("Reconnecting…")

        page.keyboard.press("Shift+Escape")
        expect(page.get_by_role("link", name="Terminal 1")).to_be_focused()
        console.click("New terminal")
        expect(page.get_by_role("region", name="Terminal 2")).to_contain_text("$")
        enter(console, "while :; do stty size > size.new; mv size.new size; sleep .05; done")
        wide = wait_for(lambda: sh("cat size || true"), "the terminal's size")
        page.set_viewport_size({"width": 900, "height": 600})
        wait_for(lambda: int(sh("cat size").split()[1]) < int(wide.split()[1]), "a narrower terminal")
        page.set_viewport_size({"width": 1280, "height": 800})

        console.click("Terminal 1", "link")
        console.click("History", "link")
        console.click("Terminal", "link")
        expect(page).to_have_url(first)
        expect(screen).to_contain_text("after-41")
        console.look("terminal")
        page.emulate_media(color_scheme="dark")
        expect(screen).to_have_css("color", "rgb(236, 233, 228)")
        enter(console, "head -c 300000 /dev/zero; echo long-$kept")
        expect(screen).to_contain_text("long-41")
        page.reload()
        expect(screen).to_contain_text("long-41")
        expect(screen).to_contain_text("KB of output is left out")
        enter(console, "exit 3")
        console.sees("Exit code 3")
        console.click("Close Terminal 2")
        console.confirm("End it")
        expect(page.get_by_role("link", name="Terminal 2")).to_have_count(0)
        assert not any(
            each["running"] for each in server.call("GET", f"/sandboxes/{workspace}/processes")["items"]
        )

        console.click("New terminal")
        expect(page.get_by_role("region", name="Terminal 3")).to_contain_text("$")
        console.expect_error("status of 409")  # of a question that crosses the stop
        server.call("POST", f"/sandboxes/{workspace}/stop")
        console.sees("The sandbox is not running")
        assert server.status(workspace)["state"] == "stopped"
        console.click("Start")
        console.sees("No terminal is open here")
        console.look("terminal-gone")
