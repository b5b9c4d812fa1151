"""The real `roost` command, run as a user runs it."""

import json
import os
import pty
import signal
import subprocess
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from roost.datadir import DataDir
from tests.support.server import ROOST, clean_environment
from tests.support.waiting import wait_for


class Roost:
    nursery = None
    """What a command is forked from if only its end matters. One that is `start`ed starts from cold."""

    def __init__(self, data_dir, cwd):
        self.data = DataDir(data_dir)
        self.cwd = cwd
        # Any free port, so that a server which a test starts never takes the developer's.
        self.env = clean_environment(ROOST_DATA_DIR=data_dir, ROOST_PORT=0)
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            with process:
                process.kill()

    def start(self, *arguments, env=None, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, through=(), program=ROOST):
        process = subprocess.Popen(
            [*through, *program, *arguments],
            env=self.env | (env or {}),
            cwd=self.cwd,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            # A shell starts a background job, as the tests may be, with SIGINT ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._started.append(process)
        return process

    def run(self, *arguments, input=None, env=None):
        """Its exit code, stdout and stderr."""
        stdin = DEVNULL if input is None else PIPE
        return finish(self.start(*arguments, env=env, stdin=stdin, program=[self.nursery.program]), input)

    def out(self, *arguments, **options):
        """The output of a command that must succeed."""
        status, stdout, stderr = self.run(*arguments, **options)
        assert status == 0, stderr
        return stdout

    def json(self, *arguments, **options):
        return json.loads(self.out(*arguments, "--json", **options))

    def complaint(self, *arguments, status=1, **options):
        """The one line with which a command must fail."""
        actual, stdout, stderr = self.run(*arguments, **options)
        assert (actual, stdout) == (status, ""), stderr
        assert stderr.startswith("roost: "), stderr
        assert stderr.count("\n") == 1, stderr
        return stderr

    def on_terminal(self, *arguments, typed=b""):
        """Its exit code, and all that it wrote to a terminal."""
        ours, theirs = pty.openpty()
        process = self.start(*arguments, env={"TERM": "xterm"}, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        with suppress(OSError):  # how Linux says that the other side has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
        os.close(ours)
        return process.wait(), shown.decode()

    def end_server(self):
        if record := self.data.running_server():
            os.kill(record.pid, signal.SIGTERM)
        wait_for(lambda: not self.data.is_locked(), "the server to exit")


def finish(process, input=None):
    stdout, stderr = (
        text.decode(errors="surrogateescape") for text in process.communicate(input, timeout=120)
    )
    assert "Traceback" not in stderr, stderr
    return process.returncode, stdout, stderr


def read_until(stream, marker):
    seen = b""
    while marker.encode() not in seen:
        chunk = stream.read(1)
        assert chunk, f"the output ended without {marker!r}: {seen}"
        seen += chunk
    return seen.decode()


def running(server, workspace):
    """The commands that are alive in a sandbox."""
    processes = server.api.get(f"/sandboxes/{workspace}/processes").json()["items"]
    return [process["command"] for process in processes if process["running"]]
