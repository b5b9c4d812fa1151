"""A workspace's desktop as an agent and a person use it."""

import base64
import io
import json
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from tests.cli.command import Roost, read_until
from tests.support.needs import need, need_program
from tests.support.waiting import wait_for

FORM = """<meta charset=utf-8><title>Order</title><body style="background: #1e90ff">
<form method=post action=/order>
  <label>Name <input name=name></label> <label>Note <input name=note></label>
  <label>Size <select name=size><option>Small<option value=l>Large</select></label> <button>Send</button>
</form>"""
BLUE = (0x1E, 0x90, 0xFF)
SITE = "http://localhost:8000"

_SERVER = """
import http.server
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_POST(self):
        open("posted", "wb").write(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200); self.send_header("Content-Type", "text/html"); self.end_headers()
        self.wfile.write(b"<h1>Thank you</h1>")
http.server.test(Handler, http.server.ThreadingHTTPServer, port=8000, bind="127.0.0.1")
"""


def need_a_desktop():
    for program in ("Xvnc", "openbox", "chromium", "xdotool", "xclip", "scrot"):
        need_program(program)


def ref_of(snapshot, element):
    """`element` is a role and a name, as in `button "Send"`."""
    found = re.search(rf"{re.escape(element)}.*?\[ref=(\w+)\]", snapshot)
    assert found, snapshot
    return found[1]


def picture(image):
    assert image["media_type"] == "image/png"
    return Image.open(io.BytesIO(base64.b64decode(image["base64"]))).convert("RGB")


class Desk:
    """Its network is off unless a test says otherwise, since a browser may call anywhere."""

    def __init__(self, server, workspace=None, **settings):
        self.server = server
        self.workspace = workspace or server.create(
            settings={"desktop": True, "network": {"mode": "none"}} | settings
        )
        self.path = f"/sandboxes/{self.workspace}/desktop"
        self.seen = ""

    def __enter__(self):
        self.serve()
        return self

    def __exit__(self, *_):
        self.server.api.delete(f"/workspaces/{self.workspace}")

    def serve(self):
        """The workspace's files, at SITE."""
        env = {"S": _SERVER, "PATH": "/usr/local/bin:/usr/bin:$PATH"}
        self.server.run(self.workspace, 'exec python3 -c "$S"', env=env, background=True)
        wait_for(lambda: self.server.call("GET", f"/sandboxes/{self.workspace}/ports")["items"], "the site")

    def status(self):
        return self.server.call("GET", self.path)

    def attempt(self, tool, action, **arguments):
        return self.server.tool(self.workspace, tool, action=action, **arguments)

    def browser(self, action, element=None, **arguments):
        """What a model is told. `element` is looked for in the last snapshot."""
        result = self.attempt(
            "browser", action, **({"ref": self.ref(element)} if element else {}), **arguments
        )
        assert result["ok"], result["text"]
        if "[ref=" in result["text"]:
            self.seen = result["text"]
        return result["text"]

    def computer(self, action, **arguments):
        result = self.attempt("computer", action, **arguments)
        assert result["ok"], result["text"]
        return picture(*result["images"])

    def ref(self, element):
        return ref_of(self.seen, element)

    def open(self, html):
        name = f"{abs(hash(html))}.html"
        self.server.put(self.workspace, name, f"<!doctype html><meta charset=utf-8>{html}".encode())
        return self.browser("navigate", url=f"{SITE}/{name}")

    def evaluate(self, expression):
        return json.loads(self.browser("evaluate", expression=expression).splitlines()[1])

    def becomes(self, expression, value):
        wait_for(lambda: self.evaluate(expression) == value, f"{expression} to be {value!r}")

    def sh(self, command):
        return self.server.sh(self.workspace, command)

    @contextmanager
    def vnc(self):
        """Gives vncdotool, a VNC client, on the socket of `roost desktop vnc`."""
        program = Path(sys.executable).with_name("vncdo")
        need(program.exists(), "vncdotool")
        with tempfile.TemporaryDirectory() as folder, Roost(Path(folder), folder) as roost:
            env = {"ROOST_URL": self.server.url, "ROOST_TOKEN": self.server.token}
            read_until(roost.start("desktop", "vnc", self.workspace, "screen", env=env).stderr, "listening")
            assert not Path(folder, "screen").stat().st_mode & 0o077

            def vncdo(*commands):
                """The screen afterwards. It looks twice, since it misplaces the first rectangle."""
                look = ["capture", f"{folder}/seen.png"]
                command = [program, "--server", f"{folder}/screen", *commands, *look, *look]
                subprocess.run(command, check=True, timeout=60)
                return Image.open(f"{folder}/seen.png").convert("RGB")

            yield vncdo
