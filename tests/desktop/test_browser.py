from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from mcp import Client, StdioServerParameters

from tests.support.desktop import BLUE, FORM, SITE, Desk, need_a_desktop, picture
from tests.support.origins import ALLOWED, OFF_LIMITS, Website
from tests.support.server import ROOST
from tests.support.waiting import wait_for


def test_a_form_is_filled_in_by_its_refs(desk):
    assert desk.open(FORM).startswith(
        f"Tab {desk.attempt('browser', 'tabs')['data']['tabs'][0]['number']}: Order"
    )
    desk.browser("type", 'textbox "Name"', text="wrong")
    desk.browser("press", 'textbox "Name"', keys="Ctrl+A backspace Z o")
    desk.browser("type", text="ë 中文")
    desk.browser("select", 'combobox "Size"', values=["Large"])
    assert 'heading "Thank you"' in desk.browser("type", 'textbox "Note"', text='"$(x)"', submit=True)
    assert desk.sh("cat posted") == "name=Zo%C3%AB+%E4%B8%AD%E6%96%87&note=%22%24%28x%29%22&size=l"
    assert 'button "Send"' in desk.browser("back")


def test_refs_reach_into_frames_and_a_stale_one_is_refused(desk):
    desk.open("""<iframe srcdoc="<button onclick='this.remove()'>Once</button>"></iframe>""")
    ref = desk.ref('button "Once"')
    assert "Once" not in desk.browser("click", ref=ref)
    assert f"{ref} is not on the page any more" in desk.attempt("browser", "click", ref=ref)["text"]


def test_scrolling_hovering_and_waiting(desk):
    desk.open("""<button onmouseover="setTimeout(() => late.hidden = false, 500)">Hover</button>
        <p id=late hidden>At last<div style="height: 9000px"></div><h1>End</h1>""")
    desk.browser("hover", 'button "Hover"')
    assert "At last" in desk.browser("wait", text="at last")
    assert "Timeout 100ms" in desk.attempt("browser", "wait", text="never", timeout_s=0.1)["text"]
    desk.browser("scroll", direction="down", amount=3)
    desk.becomes("scrollY", 360)
    desk.browser("scroll", 'heading "End"')
    assert desk.evaluate("scrollY") > 8000


def test_long_text_comes_in_parts(desk):
    desk.open("<script>document.write('<p>' + 'word '.repeat(5000) + '😀 end')</script>")
    assert "Go on with `text`, offset=20000" in (first := desk.browser("text"))
    assert len(first) < 20_300
    assert desk.browser("text", offset=20_000).endswith("word 😀 end")


def test_evaluate_takes_expressions_functions_and_elements(desk):
    desk.open("<h1>Head</h1>")
    assert desk.evaluate("({a: [1, '\\ud800'], b: 2n})") == {"a": [1, "\ud800"], "b": "2"}
    assert desk.evaluate("async () => document.querySelector('h1').innerText") == "Head"
    assert desk.browser("evaluate", 'heading "Head"', expression="(it) => it.tagName").endswith('"H1"')
    failed = desk.attempt("browser", "evaluate", expression="nothing.at.all")
    assert not failed["ok"]
    assert "nothing is not defined" in failed["data"]["error"]["message"]


def test_files_go_up_from_the_workspace_and_come_down_into_it(desk):
    desk.sh("echo one > '-a 中.txt'")
    desk.open("""<input type=file id=f aria-label=File><button onclick="g.click()">Pick</button>
        <input type=file id=g hidden><a download=saved.txt href="data:,content">Save</a>""")
    desk.browser("upload", 'button "File"', paths=["-a 中.txt"])
    desk.browser("upload", 'button "Pick"', paths=["/workspace/-a 中.txt"])
    assert desk.evaluate("(async () => [f.files[0].name, await g.files[0].text()])()") == [
        "-a 中.txt",
        "one\n",
    ]
    missing = desk.attempt("browser", "upload", ref=desk.ref('button "File"'), paths=["absent"])
    assert missing["data"]["error"]["code"] == "path_not_found"

    said = [desk.browser("click", 'link "Save"')]
    wait_for(
        lambda: "Downloaded /workspace/Downloads/saved.txt" in said[-1] or said.append(desk.browser("tabs"))
    )
    assert desk.sh("cat Downloads/saved.txt") == "content"


@pytest.mark.slow
def test_the_tool_follows_the_tab_in_front_whoever_put_it_there(desk):
    def tabs():
        return {tab["title"]: tab for tab in desk.attempt("browser", "tabs")["data"]["tabs"]}

    desk.sh("echo '<title>Second</title><h1>Popped</h1>' > second.html")
    desk.open("<title>First</title><a href=second.html target=_blank>Pop</a>")
    desk.browser("click", 'link "Pop"')
    assert "Popped" in desk.browser("wait", text="Popped")
    desk.computer("keys", keys="ctrl+1")
    wait_for(lambda: tabs()["First"]["in_front"])
    assert "Popped" in desk.browser("switch_tab", tab=tabs()["Second"]["number"])
    assert "(in front, of 3)" in desk.browser("open_tab", url="/workspace/second.html")
    for _ in range(3):
        desk.browser("close_tab")
    assert [*tabs()] == ["about:blank"]
    assert "there is no tab 999" in desk.attempt("browser", "switch_tab", tab=999)["text"]


def test_a_dialog_waits_for_the_agent_or_for_a_person(desk):
    desk.open("""<button onclick="document.title = prompt('Who?', 'nobody')">Ask</button>""")
    assert "a dialog (prompt); answer with `dialog`: Who?" in desk.browser("click", 'button "Ask"')
    assert "a dialog is in the way" in desk.attempt("browser", "text")["text"]
    desk.browser("dialog", accept=True, text="the agent")
    assert desk.evaluate("document.title") == "the agent"
    desk.browser("click", 'button "Ask"')
    wait_for(lambda: desk.computer("keys", keys="Escape") and desk.attempt("browser", "text")["ok"])
    assert desk.evaluate("document.title") == "null"


def test_a_crashed_tab_is_replaced(desk):
    desk.open(FORM)
    desk.sh("pkill -KILL -f 'type=[r]enderer'")
    wait_for(lambda: "the tab has crashed" in desk.attempt("browser", "snapshot")["text"])
    assert 'button "Send"' in desk.open(FORM)
    assert len(desk.attempt("browser", "tabs")["data"]["tabs"]) == 1


@pytest.mark.slow
def test_a_tab_that_stands_still_is_named_and_closed_even_by_a_new_driver(desk):
    desk.open("")
    assert (
        "The page is busy"
        in desk.attempt("browser", "evaluate", expression="for (;;);", timeout_s=0.1)["text"]
    )
    desk.sh("pkill -KILL -x 'MainThread|node.*'")
    wait_for(lambda: desk.attempt("browser", "tabs")["ok"])
    assert "the tab does not answer" in desk.attempt("browser", "wait", timeout_s=0.1)["text"]
    desk.browser("close_tab")
    assert 'button "Send"' in desk.open(FORM)


@pytest.mark.parametrize("nonsense", ["[", '{"id": -1}'])
def test_a_driver_that_talks_nonsense_is_replaced(desk, nonsense):
    desk.browser("tabs")
    driver = desk.sh("pgrep -x 'MainThread|node.*'").strip()
    desk.sh(f"echo '{nonsense}' > /proc/{driver}/fd/1; while [ -e /proc/{driver} ]; do sleep 0.02; done")
    desk.browser("tabs")


def test_a_call_does_not_queue_behind_a_wait(desk):
    """If it did, it could go in long after a person had taken control."""
    desk.open("""<button onclick="document.body.append('Clicked')">Go</button>""")
    before = len(desk.server.events(desk.workspace, "tool.started"))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(desk.attempt, "browser", "wait", text="Clicked")
        wait_for(lambda: len(desk.server.events(desk.workspace, "tool.started")) > before)
        desk.browser("wait", timeout_s=0.1)
        desk.browser("click", 'button "Go"')
        assert waiting.result()["ok"]


@pytest.mark.anyio
async def test_screenshots_reach_an_mcp_client_as_images(desk):
    desk.open(FORM)
    program, *arguments = (*map(str, ROOST), "mcp", desk.workspace)
    env = desk.server.env | {"ROOST_URL": desk.server.url, "ROOST_TOKEN": desk.server.token}
    async with Client(StdioServerParameters(command=program, args=arguments, env=env)) as client:
        for tool in ("browser", "computer"):
            _, image = (await client.call_tool(tool, {"action": "screenshot"})).content
            assert picture({"media_type": image.mime_type, "base64": image.data}).getpixel((600, 500)) == BLUE


@pytest.mark.parametrize(
    ("tool", "arguments", "complaint"),
    [
        ("browser", {"action": "click"}, "click needs ref"),
        ("browser", {"action": "click", "ref": "e1 >> text=x"}, "ref"),
        ("browser", {"action": "snapshot", "url": SITE}, "snapshot takes no url"),
        ("browser", {"action": "navigate", "url": " JavaScript:alert(1)"}, "cannot go to a JavaScript: URL"),
        ("browser", {"action": "press", "keys": "ctrl+banana"}, "there is no key 'banana'"),
        ("browser", {"action": "wait"}, "wait needs text"),
        ("computer", {"action": "click", "x": 1}, "give both x and y"),
        ("computer", {"action": "move", "x": 1280, "y": 0}, "less than 1280"),
        ("computer", {"action": "keys", "keys": "a;reboot"}, "there is no key"),
    ],
)
def test_a_bad_call_says_what_is_wrong(desk, tool, arguments, complaint):
    response = desk.server.api.post(f"/sandboxes/{desk.workspace}/tools/{tool}", json=arguments)
    assert complaint in (response.json().get("data") or response.json())["error"]["message"]


def test_it_obeys_the_network_rules_trusts_the_operators_authority_and_calls_nobody_unasked(
    start_server, tmp_path
):
    need_a_desktop()
    (authority := trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / "index.html").write_text("<h1>Outside</h1><textarea aria-label=Note></textarea>")
    server = start_server(
        ROOST_ALLOWED_PRIVATE=f"{ALLOWED},{OFF_LIMITS}", ROOST_EXTRA_CAS=tmp_path / "ca.pem"
    )
    with (
        Website(tmp_path, authority=authority) as allowed,
        Website(tmp_path, authority=trustme.CA()) as stranger,
        Website(tmp_path, OFF_LIMITS, authority) as other,
        Desk(server, network={"mode": "allowlist", "allow": [ALLOWED]}) as desk,
    ):
        assert 'heading "Outside"' in desk.browser("navigate", url=allowed.url)
        desk.browser("type", 'textbox "Note"', text="mispelt words ")
        desk.computer("keys", keys="ctrl+t")
        wait_for(lambda: "in front, of 2" in desk.browser("tabs"), "the new tab")
        assert "ERR_CERT_AUTHORITY_INVALID" in desk.attempt("browser", "navigate", url=stranger.url)["text"]
        refused = desk.attempt("browser", "navigate", url=other.url)
        assert not refused["ok"]
        assert "is not under this workspace's network.allow" in refused["text"]
        assert other.heard == stranger.heard == []
        assert {each["host"] for each in server.events(desk.workspace, "network")} == {ALLOWED, OFF_LIMITS}
