import http.client
import json
from contextlib import closing

import pytest

from tests.support.desktop import BLUE
from tests.support.waiting import wait_for

PAD = """<body style="margin: 0; background: #1e90ff; height: 9000px; user-select: none">
<textarea id=t style="display: block; width: 600px; height: 200px"></textarea>
<script>
  seen = [];
  oncontextmenu = () => false;
  for (const kind of ["mousedown", "mouseup", "dblclick"])
    addEventListener(kind, (e) => seen.push([kind, e.button, e.screenX, e.screenY]));
  onmousemove = (e) => (at = [e.screenX, e.screenY]);
</script>"""


@pytest.fixture
def pad(desk):
    desk.open(PAD)
    return desk


def test_the_pointer_goes_where_the_screenshot_shows(pad):
    screen = pad.computer("move", x=900, y=600)
    assert screen.size == (1280, 800)
    assert screen.getpixel((800, 600)) == BLUE
    pad.becomes("window.at || 0", [900, 600])
    pad.computer("click", button="right")
    pad.computer("drag", x=700, y=500, to_x=1000, to_y=700)
    pad.becomes(
        "seen",
        [
            ["mousedown", 2, 900, 600],
            ["mouseup", 2, 900, 600],
            ["mousedown", 0, 700, 500],
            ["mouseup", 0, 1000, 700],
        ],
    )
    pad.computer("click", x=750, y=650, count=2)
    pad.becomes("seen.at(-1)", ["dblclick", 0, 750, 650])
    pad.computer("scroll", direction="down", amount=2)
    pad.becomes("scrollY", 240)


def test_any_text_is_typed_as_it_is(pad):
    pad.computer("click", x=300, y=250)
    many = "".join(map(chr, range(0x4E00, 0x4F00)))
    typed = ""
    for text in ("--help 'a' \"$(id)\" `x` <|~>\nTwo\n", f"é ß Привет 👩‍👧\t{many}\nمرحبا\n", "long " * 200):
        pad.computer("type", text=text)
        pad.becomes("t.value", typed := typed + text)
    pad.computer("keys", keys="CTRL+A Delete a shift+b + ArrowLeft space")
    pad.becomes("t.value", "aB +")


def test_typing_is_seen_through_when_its_caller_leaves(pad):
    """Cut short between a key's press and its release, it would go on repeating that key."""
    pad.computer("click", x=300, y=250)
    text, server = "ab" * 150, pad.server
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as caller:
        body = json.dumps({"action": "type", "text": text})
        caller.request("POST", f"/api/v1/sandboxes/{pad.workspace}/tools/computer", body, headers)
        wait_for(lambda: pad.sh("pgrep -x xdotool; true"), "the typing to begin")
    pad.becomes("t.value", text)
