"""The toolkit image, built for real. That downloads packages, so only `scripts/test toolkit` runs this."""

import os
import re
import select
import socket
from urllib.parse import urlsplit

import pytest

from tests.support.engines import CACHE, Docker
from tests.support.sites import Contained, without_bubblewrap

BASE = "localhost/base"
TOOLS = ["python", "pip", "uv", "node", "npm", "git", "rg", "ssh"]


def pass_on(client, *_):
    """Enough of a proxy for apt and pip, which reach this machine's own package sources through it."""
    head = client.recv(65536)
    method, target, _ = head.decode().split(" ", 2)
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    with socket.create_connection((url.hostname, url.port or 80)) as origin:
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            origin.sendall(head)
        while data := (ready := select.select([client, origin], [], [])[0][0]).recv(65536):
            (origin if ready is client else client).sendall(data)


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
            assert {event["task"] for event in server.events(workspace, "progress")} == {"build"}
            server.sh(workspace, "python -m venv v && v/bin/pip --version")
            server.sh(second := server.create(), "true")
            assert server.events(second, "progress") == []
        finally:
            server.close()
