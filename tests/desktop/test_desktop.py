import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import anyio
import psutil
import pytest
from PIL import ImageChops
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from roost import Client, Conflict, NotFound
from roost.desktop import audience
from roost.desktop.programs import CDP_PORT, VNC_PORT
from tests.support import e2b
from tests.support.chat import Chat
from tests.support.desktop import BLUE, FORM, SITE, Desk, need_a_desktop, picture, ref_of
from tests.support.model import call
from tests.support.server import error_of
from tests.support.waiting import wait_for


def viewer(desk):
    """As a page connects."""
    url = f"ws{desk.server.url.removeprefix('http')}/api/v1{desk.path}/vnc"
    return connect(url, subprotocols=["roost", f"bearer.{desk.server.token}"], proxy=None)


def test_a_run_fills_in_a_form_while_a_person_watches_and_types_over_vnc(server_for, model):
    need_a_desktop()
    persons_turn, typed = threading.Event(), threading.Event()

    def on(element, action, **arguments):
        def reply(request):
            return call("browser", action=action, ref=ref_of(chat.told()[-1], element), **arguments)

        return reply

    def after_the_person(request):
        persons_turn.set()
        assert typed.wait(120)
        return call("browser", action="snapshot")

    model.script(
        call("browser", action="navigate", url=f"{SITE}/form.html"),
        on('textbox "Name"', "type", text="张三"),
        on('combobox "Size"', "select", values=["Large"]),
        on('textbox "Note"', "click"),
        after_the_person,
        on('button "Send"', "click"),
        "Ordered.",
    )
    with Desk(server_for("chat")) as desk:
        desk.server.put(desk.workspace, "form.html", FORM.encode())
        run = (chat := Chat(desk.server, desk.workspace)).send("Order one")
        with desk.vnc() as vncdo:
            assert persons_turn.wait(120)

            def same_screen():  # but for the pointer and the blinking caret
                theirs = vncdo()
                differing = (
                    ImageChops.difference(theirs, desk.computer("screenshot")).convert("L").histogram()[1:]
                )
                return theirs.getpixel((600, 600)) == BLUE and sum(differing) < 500

            wait_for(same_screen, "the viewer to see what the agent sees")
            vncdo("type", "from a person")
            desk.becomes("document.forms[0].note.value", "from a person")
            typed.set()
            assert chat.wait(run)["output"] == "Ordered."
        assert "Thank you" in chat.told()[-1]
        assert parse_qs(desk.sh("cat posted")) == {"name": ["张三"], "note": ["from a person"], "size": ["l"]}


@pytest.mark.slow
def test_old_screenshots_leave_the_prompt_and_calls_pass_approval(server_for, model):
    need_a_desktop()
    rules = [
        {"tool": "computer", "match": "click", "decision": "ask"},
        {"tool": "browser", "decision": "deny"},
    ]
    with Desk(server_for("chat"), approval={"rules": rules}) as desk:
        looks = [call("computer", action="screenshot")] * 9
        model.script(
            *looks, call("browser", action="tabs"), call("computer", action="click", x=1, y=700), "Done."
        )
        run = (chat := Chat(desk.server, desk.workspace)).send("Look")
        chat.decide(*chat.pending())
        chat.wait(run)
    assert [str(each.body).count("data:image/png") for each in model.requests] == [
        0,
        1,
        2,
        3,
        4,
        5,
        3,
        4,
        5,
        3,
        3,
        4,
    ]
    assert str(model.requests[-1].body).count("[image no longer shown]") == 6
    assert "rule for browser is deny" in str(model.requests[-1])


def test_a_person_who_takes_control_holds_the_agents_input_but_not_its_eyes(desk, client):
    desk.open("<title>0</title><body onclick='document.title++' style='height: 100vh'><button>Count</button>")
    desktop, ref = client.sandbox(desk.workspace).desktop, desk.ref('button "Count"')

    def started():
        return len(desk.server.events(desk.workspace, "tool.started"))

    before = started()
    desktop.take_control()
    with ThreadPoolExecutor() as pool:
        try:
            held = [
                pool.submit(desk.attempt, "browser", "click", ref=ref),
                pool.submit(desk.attempt, "computer", "click", x=600, y=600),
            ]
            wait_for(lambda: started() == before + 2)
            assert desktop.info().controlled_since
            assert picture(*desk.attempt("computer", "screenshot")["images"])
            assert "A person has control now" in (seen := desk.browser("wait", timeout_s=1))
            assert ": 0 - " in seen
            assert not any(each.done() for each in held)
        finally:
            desktop.hand_back()
        assert all("A person had control" in each.result()["text"] for each in held)
    desk.becomes("document.title", "2")
    assert [each["by"] for each in desk.server.events(desk.workspace, "desktop.controlled")] == [
        "person",
        "agent",
    ]


@pytest.mark.anyio
async def test_control_that_nobody_watches_over_lapses(monkeypatch):
    monkeypatch.setattr(audience, "ABANDONED_S", 0.01)
    people = audience.Audience("w", lambda event: None)
    people.take_control()
    with people.admit(None, ""), anyio.move_on_after(0.1):
        async with people.agents_turn():
            pytest.fail("a viewer is there")
    async with people.agents_turn() as held:
        assert held
        assert people.controlled_since is None


def test_viewers_are_listed_and_closed(desk, client):
    desktop = client.sandbox(desk.workspace).desktop
    with viewer(desk) as first, desktop.vnc() as second:
        assert first.recv().startswith(b"RFB ")
        assert next(rest := iter(second)).startswith(b"RFB ")
        one, other = desktop.info().viewers
        desktop.close_viewers(one.id)
        with pytest.raises(ConnectionClosed) as closed:
            first.recv()
        assert closed.value.rcvd.code == 4000
        assert desktop.info().viewers == [other]
        with pytest.raises(NotFound):
            desktop.close_viewers(one.id)
        desktop.close_viewers()
        assert list(rest) == desktop.info().viewers == []


def test_its_ports_are_open_neither_on_the_host_nor_to_previews(desk, client):
    desk.browser("tabs")
    sandbox = client.sandbox(desk.workspace)
    assert not {each.laddr.port for each in psutil.net_connections("tcp")} & {VNC_PORT, CDP_PORT}
    assert [each.port for each in sandbox.ports()] == [8000]
    preview = sandbox.preview(CDP_PORT)
    headers = {"Host": preview.url.split("/")[2], "Roost-Preview-Token": preview.token}
    error_of(desk.server.api.get(f"{desk.server.url}/json/list", headers=headers), 403, "forbidden")


@pytest.mark.parametrize("program", ["chromium", "openbox", "Xvnc", "MainThread|node.*"])
@pytest.mark.slow
def test_a_program_that_dies_is_started_again(desk, program):
    def failures():
        return desk.server.events(desk.workspace, "desktop.failed")

    desk.open(FORM)
    before = len(failures())
    desk.sh(f"pkill -KILL -x '{program}'")
    if "node" not in program:
        assert "ended with exit code" in wait_for(lambda: failures()[before:])[0]["reason"]
    wait_for(lambda: desk.status()["state"] == "running" and desk.attempt("browser", "tabs")["ok"])
    desk.open(FORM)
    wait_for(lambda: desk.computer("screenshot").getpixel((1200, 700)) == BLUE)


@pytest.mark.slow
def test_logins_outlive_the_sandbox_and_its_copy_whatever_the_workspaces_variables(server):
    need_a_desktop()
    env = {
        "PATH": "/nowhere",
        "HOME": "/workspace/other",
        "http_proxy": "http://127.0.0.1:9",
        "TZ": "Asia/Tokyo",
    }
    with Desk(server, env=env) as desk:
        assert desk.status()["state"] == "stopped"
        assert not server.events(desk.workspace, "desktop")
        desk.open("<script>document.cookie = 'brief=1'; document.cookie = 'long=2; max-age=9999'</script>")
        desk.evaluate("localStorage.token = 'kept'")
        server.evict(desk.workspace)
        desk.serve()
        assert "about:blank" in desk.browser("tabs")
        desk.open("")
        assert desk.evaluate("[document.cookie, localStorage.token]") == ["brief=1; long=2", "kept"]
        assert desk.evaluate("new Date().getTimezoneOffset()") == -9 * 60
        desk.sh("test ! -e other")
        assert not server.events(desk.workspace, "desktop.failed")


@pytest.mark.slow
def test_a_paused_desktop_says_so_and_saves_its_logins_when_stopped(server):
    need_a_desktop()
    workspace = e2b.call(server, "POST", "/sandboxes", json={"templateID": "base"}).json()["sandboxID"]
    server.change(workspace, desktop=True, network={"mode": "none"})
    with Desk(server, workspace) as desk:
        desk.open("<script>document.cookie = 'login=1'</script>")
        assert e2b.call(server, "POST", f"/sandboxes/{workspace}/pause").is_success
        assert "the sandbox is paused" in desk.attempt("browser", "tabs")["text"]
        server.evict(workspace)
        desk.serve()
        desk.open("")
        assert desk.evaluate("document.cookie") == "login=1"


def test_without_the_setting_there_are_no_tools_and_the_prerequisites_are_told(start_server):
    need_a_desktop()
    server = start_server()  # one that has never had a desktop
    with Client(server.url, server.token) as client:
        sandbox = client.sandbox(server.create())
        assert not {"browser", "computer"} & {tool.name for tool in sandbox.tools()}
        with pytest.raises(Conflict, match="desktop=true"):
            sandbox.desktop.start()
        status = sandbox.desktop.info()
    assert status.state == "off"
    assert {each.name for each in status.prerequisites} >= {
        "toolkit",
        "Xvnc",
        "browser",
        "fonts",
        "Chinese fonts",
    }
    assert {each.status for each in status.prerequisites} == {"ok"}


@pytest.mark.slow
def test_what_an_image_lacks_is_named_with_its_fix(site):
    with Desk(site("docker")) as desk:
        found = {each["name"]: each for each in desk.status()["prerequisites"]}
        assert found["Xvnc"]["status"] == "failed"
        assert "apt-get install fonts-wqy-microhei` to the image" in found["Chinese fonts"]["fix"]
        assert "Playwright is not found" in found["toolkit"]["detail"]
        assert (
            "apt-get install tigervnc-standalone-server openbox chromium"
            in desk.attempt("browser", "tabs")["text"]
        )


def test_a_browser_that_cannot_start_says_why(server):
    need_a_desktop()
    with Desk(server) as desk:
        desk.sh("mkdir -p ~/.config/roost && touch ~/.config/roost/browser")
        assert "the browser ended with exit code 1" in desk.attempt("browser", "tabs")["text"]
        assert "Not a directory" in desk.status()["error"]
        assert desk.computer("screenshot").size == (1280, 800)


@pytest.mark.slow
def test_a_backend_that_would_open_its_ports_to_others_refuses_it(site):
    refusal = site("host").refusal(settings={"desktop": True})
    assert "cannot honour desktop" in refusal.text
