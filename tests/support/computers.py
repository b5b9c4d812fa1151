"""A real `roost connect`, in a process of its own, that dials a server on loopback."""

import os
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from roost.backends.computers.protocol import COPIES
from roost.backends.storage import remove
from tests.support.server import Server, clean_environment
from tests.support.waiting import wait_for


class Machine:
    """It offers `root`. Beside that lies `canary`, which nothing may reach."""

    def __init__(self, url, key, *flags, isolated=True, files=None):
        self.base = Path(tempfile.mkdtemp(prefix="roost-computer-")).resolve()
        self.root, self.canary, self.state = self.base / "root", self.base / "canary", self.base / "state"
        self.url, self.key, self.flags = url, key, flags
        self.root.mkdir()
        self.canary.write_text("outside the root")
        for name, text in (files or {}).items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        self.env = clean_environment(HOME=self.base, ROOST_COMPUTER_KEY=key)
        if not isolated:
            (old := self.base / "bwrap").write_text("#!/bin/sh\nexit 1\n")
            old.chmod(0o755)
            self.env["PATH"] = f"{self.base}:{self.env['PATH']}"
        self.process = None

    def start(self, root=None):
        command = ["connect", self.url, "--root", str(root or self.root), "--state-dir", str(self.state)]
        with open(os.devnull, "rb") as nothing, (self.base / "log").open("wb") as log:
            arguments = ["-m", "roost", *command, *self.flags]
            self.process = Server.nursery.start(arguments, self.env, self.base, (nothing, log, log))
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
        self.process.wait(30)
        assert "Traceback" not in self.log, self.log

    def close(self):
        try:
            self.stop()
        finally:
            remove(self.base)

    @property
    def log(self):
        return (self.base / "log").read_text()

    def copies(self, workspace):
        return list((self.root / COPIES).glob(f"{workspace}*"))

    def descendants(self, name=None):
        found = []
        for each in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                found += [each] * (name in (None, each.name()))
        return found


class Connected(Machine):
    """One that a Roost server knows as `name`."""

    def __init__(self, server, name, *flags, **options):
        self.server, self.name = server, name
        key = server.call("POST", "/computers", json={"name": name})["key"]
        super().__init__(server.url, key, *flags, **options)

    @property
    def listed(self):
        return self.server.call("GET", f"/computers/{self.name}")

    @property
    def home(self):
        """The settings of a workspace that lives on it."""
        return {"backend": "computer", "computer": self.name}

    def start(self, root=None):
        def online():
            assert self.process.poll() is None, self.log
            return self.listed["online"]

        super().start(root)
        wait_for(online, "the computer to connect")
        return self

    def go_offline(self):
        self.stop()
        wait_for(lambda: not self.listed["online"], "the server to miss the computer")
