from types import SimpleNamespace

from playwright.sync_api import expect

from tests.support.desktop import BLUE, Desk, need_a_desktop
from tests.support.relay import Relay
from tests.support.waiting import wait_for

PAGE = '<body style="background: #1e90ff"><input id=field style="width: 100%; height: 50vh; font-size: 40px">'
PIXEL = "(canvas) => [...canvas.getContext('2d').getImageData(640, 750, 1, 1).data].slice(0, 3)"


def test_a_person_turns_the_desktop_on_watches_and_takes_over(server, console_for):
    need_a_desktop()
    with Desk(server, desktop=False) as desk, Relay(server.url) as relay:
        console = console_for(SimpleNamespace(url=relay.url, token=server.token))
        page = console.tab(desk.workspace, "desktop")
        console.sees("The desktop is off")
        console.look("desktop-off")
        console.click("Turn on")
        console.confirm("Restart")
        console.sees("You are watching")
        server.put(desk.workspace, "page.html", PAGE.encode())
        desk.browser("navigate", url="file:///workspace/page.html")
        canvas = page.locator("canvas").first
        wait_for(
            lambda: all(abs(a - b) < 8 for a, b in zip(canvas.evaluate(PIXEL), BLUE, strict=True)), "the page"
        )
        canvas.click(force=True)
        page.keyboard.type("unheard")

        console.click("Take control")
        console.sees("You have control")
        assert desk.status()["controlled_since"]
        canvas.click()
        page.keyboard.type("hi ")
        page.keyboard.press("Shift+Escape")
        expect(page.get_by_role("button", name="Hand back")).to_be_focused()
        console.click("Clipboard")
        console.fill("Text", "你好")
        console.confirm("Send")
        wait_for(lambda: desk.sh("DISPLAY=:1 xclip -o -selection clipboard || true") == "你好", "the text")
        canvas.focus()
        page.keyboard.press("Control+v")
        wait_for(lambda: "hi 你好" in desk.browser("snapshot"), "the keys and the text")
        console.look("desktop")
        console.click("Hand back")
        console.sees("You are watching")
        assert desk.evaluate("field.value") == "hi 你好"

        [before] = desk.status()["viewers"]
        console.expect_error("net::ERR_|WebSocket")
        relay.cut()
        wait_for(lambda: [each for each in desk.status()["viewers"] if each != before], "a new connection")
        console.sees("You are watching")
        console.click("1 viewer")
        console.look("desktop-viewers")
        console.click("Close this viewer")
        console.confirm("Disconnect")
        console.sees("Nobody is watching.")
        console.confirm("Close")
        console.sees("This viewer was closed")
        console.click("Readiness")
        console.sees("window manager")
        console.look("desktop-readiness")
        console.confirm("Close")
        assert desk.status()["viewers"] == []
        console.click("Connect again")
        console.sees("You are watching")
        console.expect_error("status of 409")  # of a question that crosses the stop
        server.call("POST", f"/sandboxes/{desk.workspace}/stop")
        console.sees("The sandbox is not running")
        page.goto("about:blank")
