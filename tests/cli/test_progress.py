import os
import pty
import threading
import time
from contextlib import contextmanager
from subprocess import PIPE

import pytest

from tests.cli.command import read_until
from tests.support.relay import Relay


@pytest.fixture
def screen():
    """What a terminal shows, and the terminal."""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as shown, open(theirs, "wb") as terminal:
        yield shown, terminal


@contextmanager
def exporting(server, workspace, put):
    """An export that is read slowly is work that lasts for as long as the test needs."""
    put("big", os.urandom(40_000_000))
    with server.api.stream("GET", f"/workspaces/{workspace}/export") as response:
        pieces = response.iter_bytes(2**16)
        while not server.status(workspace)["progress"]:
            next(pieces)
            time.sleep(0.01)
        yield


def test_a_command_that_waits_shows_how_far_the_server_has_come(roost, server, workspace, put, screen):
    shown, terminal = screen
    with exporting(server, workspace, put):
        process = roost.start(
            "ws", "import", workspace, "-", env={"TERM": "xterm"}, stdin=PIPE, stderr=terminal
        )
        assert "exporting" in read_until(shown, " of 40.0 MB")
    process.kill()


def test_exec_shows_it_too_while_its_command_has_not_started(roost, server, workspace, put, screen):
    class Holding(Relay):
        def passed_on(self, chunk):
            if chunk.startswith(b"POST"):
                seen.wait(60)
            return chunk

    shown, terminal = screen
    seen = threading.Event()
    with exporting(server, workspace, put), Holding(server.url) as relay:
        env = {"TERM": "xterm", "ROOST_URL": relay.url, "ROOST_TOKEN": server.token}
        process = roost.start("exec", workspace, "true", env=env, stderr=terminal)
        assert "exporting" in read_until(shown, " of 40.0 MB")
        seen.set()
    process.kill()


def test_a_slow_stop_shows_a_bar_that_is_erased(roost, sh, workspace, run):
    run("trap 'sleep 1.2; exit' TERM; touch ready; while :; do sleep 0.1; done", background=True)
    sh("until [ -e ready ]; do sleep 0.01; done")
    status, shown = roost.on_terminal("ws", "stop", workspace)
    assert (status, "stopping" in shown) == (0, True)
    assert shown.endswith("\x1b[2Kstopped\r\n")
