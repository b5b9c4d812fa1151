"""The toolkit image, built for real. That downloads packages, so only `scripts/test toolkit` runs this."""

import ctypes
import os
import re
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.support.engines import CACHE, Docker
from tests.support.origins import Listening
from tests.support.sites import Contained

BASE = "localhost/base"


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


def listening_beside(engine):
    def inside():
        with open(f"/proc/{engine.pid}/ns/net") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        return Listening(pass_on, "127.0.0.1")

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(inside).result()


@pytest.mark.timeout(1800)
def test_it_is_built_on_first_use_and_has_the_tools():
    engine = Docker.shared()
    engine.add_image(BASE, (CACHE / "images/base.tar").read_bytes())
    with listening_beside(engine) as proxy:
        settings = {"IMAGE": "", "TOOLKIT_BASE": BASE, "UPSTREAM_PROXY": f"http://{proxy.place}"}
        settings["EXTRA_CAS"] = os.environ.get("SSL_CERT_FILE", "")
        server = Contained("docker", **{f"ROOST_{name}": value for name, value in settings.items()}).start()
        try:
            server.api.timeout = 1700
            workspace = server.create()
            found = server.sh(workspace, "command -v python pip uv node npm git rg ssh").split()
            assert [path for path in found if path.startswith("/opt/")] == []
            assert all(server.call("GET", f"/sandboxes/{workspace}/environment")["toolkit"].values())
            assert re.fullmatch(r"localhost/roost-toolkit:\w+", server.status(workspace)["image"])
            assert {event["task"] for event in server.events(workspace, "progress")} == {"build"}
            server.sh(workspace, "python -m venv v && v/bin/pip --version")
            server.sh(second := server.create(), "true")
            assert server.events(second, "progress") == []
        finally:
            server.close()
