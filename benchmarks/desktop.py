"""How long a desktop takes to come up, in a new workspace whose sandbox has yet to start."""

import time

from benchmarks.report import Row
from roost import Client
from tests.support.server import Server

ROUNDS = 10
WITHIN_MS = 3000


def desktop(server: Server) -> list[Row]:
    with Client(server.url, server.token) as client:
        display, browser, memory = map(
            list, zip(*[_round(server, client) for _ in range(ROUNDS)], strict=True)
        )
    return [
        Row("A new desktop's first frame over VNC", "ms", display, None, "3 s", max(display) <= WITHIN_MS),
        Row("A new desktop's first `browser` call", "ms", browser, None, "none", True),
        Row("A desktop with its browser and driver, PSS", "MB", memory, None, "none", True),
    ]


def _round(server: Server, client: Client) -> tuple[float, float, float]:
    workspace = server.create(settings={"desktop": True, "network": {"mode": "none"}})
    began = time.perf_counter()
    with client.sandbox(workspace).desktop.vnc() as vnc:
        _await_a_frame(vnc)
    display_s = time.perf_counter() - began
    assert server.tool(workspace, "browser", action="snapshot")["ok"]
    browser_s = time.perf_counter() - began
    memory = sum(each.memory_full_info().pss for each in server.descendants())
    server.api.delete(f"/workspaces/{workspace}").raise_for_status()
    return display_s * 1000, browser_s * 1000, memory / 10**6


def _await_a_frame(vnc) -> None:
    """RFC 6143: the version, no authentication, a shared session, and all pixels as they are."""
    heard = iter(vnc)
    for answer in (b"RFB 003.008\n", b"\1", b"\1"):
        next(heard)
        vnc.write(answer)
    size = next(heard)[:4]
    vnc.write(b"\3\0\0\0\0\0" + size)
    missing = int.from_bytes(size[:2]) * int.from_bytes(size[2:]) * 4
    while missing > 0:
        missing -= len(next(heard))
