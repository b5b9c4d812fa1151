"""A command on a terminal that is its own, so that Ctrl-C is a key there."""

import os
import pty
import re
import select
import termios

from tests.support.waiting import PATIENCE_S

_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|\r")


class Screen:
    def __init__(self, roost, *arguments):
        self._ours, self._theirs = pty.openpty()
        termios.tcsetwinsize(self._theirs, (24, 80))
        self.raw = b""
        self._seen = 0
        env = {"TERM": "xterm", "XDG_STATE_HOME": str(roost.cwd / "state"), "PROMPT_TOOLKIT_NO_CPR": "1"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs)
        self.process = roost.start(*arguments, env=env, through=("setsid", "--ctty"), **streams)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._ours)
        os.close(self._theirs)
        assert b"Traceback" not in self.raw, self.raw.decode()

    def type(self, keys, until):
        """What is shown from the last call's `until` up to this one's, without colours."""
        os.write(self._ours, keys.encode())
        while until not in (shown := _SEQUENCE.sub("", self.raw.decode(errors="ignore"))[self._seen :]):
            assert select.select([self._ours], [], [], PATIENCE_S)[0], f"no {until!r} in {shown}"
            self.raw += os.read(self._ours, 65536)
        shown = shown[: shown.index(until) + len(until)]
        self._seen += len(shown)
        return shown

    def say(self, line, until):
        """Enter a line at the chat's prompt, and wait for the next prompt too."""
        return self.type(f"{line}\r", until) + self.type("", "you>")
