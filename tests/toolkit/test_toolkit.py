"""The toolkit image, built for real. That downloads packages, so only `scripts/test toolkit` runs this."""

import os
import re

import pytest

from tests.support.builds import BASE, pass_on
from tests.support.desktop import BLUE, FORM, Desk
from tests.support.engines import CACHE, Docker
from tests.support.sites import Contained, without_bubblewrap

TOOLS = ["python", "pip", "uv", "node", "npm", "git", "rg", "ssh"]


@pytest.mark.timeout(1800)
def test_without_bubblewrap_docker_is_chosen_and_builds_the_image_on_first_use(tmp_path):
    engine = Docker.shared()
    engine.add_image(BASE, (CACHE / "images/base.tar").read_bytes())
    with engine.listening(pass_on) as proxy:
        settings = {
            "BACKEND": "",
            "IMAGE": "",
            "TOOLKIT_BASE": BASE,
            "UPSTREAM_PROXY": f"http://{proxy.place}",
        }
        settings["EXTRA_CAS"] = os.environ.get("SSL_CERT_FILE", "")
        variables = {f"ROOST_{name}": value for name, value in settings.items()}
        server = Contained("docker", **variables, PATH=without_bubblewrap(tmp_path)).start()
        try:
            assert "Sandboxes will be Docker's containers" in server.log
            server.api.timeout = 1700
            workspace = server.create()
            found = server.sh(workspace, f"command -v {' '.join(TOOLS)}")
            assert [
                path.rpartition("/")[2] for path in found.split() if not path.startswith("/opt/")
            ] == TOOLS
            assert all(server.call("GET", f"/sandboxes/{workspace}/environment")["toolkit"].values())
            assert re.fullmatch(r"localhost/roost-toolkit:\w+", server.status(workspace)["image"])
            assert {event["task"] for event in server.events(workspace, "task.progress")} == {"build"}
            server.sh(workspace, "python -m venv v && v/bin/pip --version")
            server.sh(second := server.create(), "true")
            assert server.events(second, "task.progress") == []
            use_the_desktop_variant(server)
        finally:
            server.close()


def use_the_desktop_variant(server):
    with Desk(server) as desk, desk.vnc() as vncdo:
        assert re.fullmatch(r"localhost/roost-toolkit-desktop:\w+", server.status(desk.workspace)["image"])
        assert {each["status"] for each in desk.status()["prerequisites"]} == {"ok"}
        desk.open(FORM)
        desk.browser("click", 'textbox "Name"')
        desk.computer("type", text="张三")
        assert vncdo("type", "!").getpixel((600, 600)) == BLUE
        desk.becomes("document.forms[0].elements.name.value", "张三!")
        assert "Thank you" in desk.browser("click", 'button "Send"')
