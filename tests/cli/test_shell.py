import fcntl
import os
import pty
import re
import signal
import struct
import termios

import pytest

from tests.cli.command import read_until, running
from tests.support.relay import Relay
from tests.support.waiting import wait_for


class Window:
    """A terminal in which `roost shell` runs."""

    def __init__(self, roost, *arguments, env=None):
        ours, self.theirs = pty.openpty()
        self.screen = open(ours, "r+b", buffering=0)  # noqa: SIM115
        self.modes = termios.tcgetattr(self.theirs)
        self.process = roost.start(
            "shell", *arguments, env=env, stdin=self.theirs, stdout=self.theirs, stderr=self.theirs
        )

    def type(self, keys, until):
        self.screen.write(keys.encode())
        return read_until(self.screen, until)

    def resize(self, columns, rows):
        fcntl.ioctl(self.theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.process.send_signal(signal.SIGWINCH)


@pytest.fixture
def window(roost):
    opened = []

    def open_one(*arguments, **options):
        opened.append(Window(roost, *arguments, **options))
        return opened[-1]

    yield open_one
    for each in opened:
        each.screen.close()
        os.close(each.theirs)


def test_a_shell_follows_the_window_and_exits_as_it_does(window, workspace):
    shell = window(workspace)
    shell.type("", until="/workspace$ ")
    shell.type("echo $((6 * 7)) 你好 ~\r", until="42 你好 /home/user")
    shell.resize(111, 33)
    shell.type("until stty size | grep 111; do sleep 0.05; done; exit 3\r", until="33 111")
    assert shell.process.wait(30) == 3
    assert termios.tcgetattr(shell.theirs) == shell.modes


def test_it_can_be_left_and_returned_to(server, window, workspace):
    first = window(workspace, "--", "echo ready; tr a-z A-Z")
    first.type("", until="ready")
    first.type("~", until="")
    first.type("tilde\r", until="~TILDE")
    advice = first.type("~.", until="--process ") + read_until(first.screen, "\n")
    assert first.process.wait(30) == 0
    assert running(server, workspace)

    second = window(workspace, "--process", re.search(r"--process (\w+)", advice)[1])
    assert "ready" in second.type("", until="~TILDE")
    second.type("again\r\x04", until="AGAIN")
    assert second.process.wait(30) == 0


def test_a_broken_connection_resumes_with_no_gap_and_no_repeat(server, window, workspace, sh):
    with Relay(server.url) as relay:
        command = "echo before; until test -e go; do sleep 0.05; done; echo after"
        shell = window(workspace, "--", command, env={"ROOST_URL": relay.url, "ROOST_TOKEN": server.token})
        shell.type("", until="before\r\n")
        relay.cut()
        sh("touch go")
        assert shell.type("", until="after") == "after"
        assert wait_for(lambda: shell.process.poll() == 0)


def test_mistakes_are_one_line(roost, workspace):
    assert "use `roost exec`" in roost.complaint("shell", workspace, status=2)
    status, shown = roost.on_terminal("shell", "no-such-workspace")
    assert (status, shown.count("\n")) == (1, 1)
    assert "no-such-workspace" in shown
