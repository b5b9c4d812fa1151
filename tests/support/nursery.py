"""Starting `roost` without its imports, which are most of a command's time and seconds of a server's."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.support.stand_in import place_order, read_number


class Nursery:
    """A process that has imported what a `kind` in `forking.py` needs, and forks when asked."""

    def __init__(self, kind, env):
        self._kind, self._env = kind, env
        self._folder = None
        self._turn = threading.Lock()

    def start(self, arguments, env, cwd, files):
        """As `python ARGUMENT...` would, with `files` as stdin, stdout and stderr."""
        fds = [each.fileno() for each in files]
        return Fostered(place_order(str(self._open() / "socket"), arguments, env, cwd, fds))

    @property
    def program(self):
        """An executable that takes the place of `roost`, alone in its folder."""
        return self._open() / "bin/roost"

    def close(self):
        if self._folder:
            self._process.communicate()
            shutil.rmtree(self._folder)

    def _open(self):
        with self._turn:
            self._folder = self._folder or self._begin()
        return self._folder

    def _begin(self):
        folder, here = Path(tempfile.mkdtemp(prefix="roost-nursery-")), Path(__file__).parent
        (folder / "bin").mkdir()
        stand_in = shlex.join(map(str, [sys.executable, "-IS", here / "stand_in.py", folder / "socket"]))
        (folder / "bin/roost").write_text(f'#!/bin/sh\nexec {stand_in} "$@"\n')
        (folder / "bin/roost").chmod(0o755)
        with socket.create_server(str(folder / "socket"), family=socket.AF_UNIX) as listener:
            self._process = subprocess.Popen(
                [sys.executable, "-P", here / "forking.py", self._kind, str(listener.fileno())],
                env=self._env,
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )
        return folder


class Fostered:
    """As much of `subprocess.Popen` as the tests use, for a process that is not this one's child."""

    def __init__(self, line):
        self.pid = read_number(line)
        self.returncode = None
        self._line = line
        self._turn = threading.Lock()

    def poll(self):
        with self._turn:
            if self.returncode is None and self._has_word():
                self.returncode = read_number(self._line)
                self._line.close()
        return self.returncode

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("roost", timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _has_word(self):
        try:
            self._line.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        return True
