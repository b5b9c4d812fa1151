"""A real PostgreSQL, on a loopback address of its own."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.needs import need
from tests.support.waiting import wait_for

NOBODY = 65534
UNPACKED = Path(__file__).resolve().parents[2] / ".cache/postgresql"


def program(name, unpacked=UNPACKED):
    """From what `scripts/setup` has unpacked, or else from the machine's."""
    for root in (unpacked, Path("/")):
        if debians := sorted(root.glob("usr/lib/postgresql/*/bin"), key=lambda each: int(each.parent.name)):
            return need(shutil.which(name, path=debians[-1]), f"PostgreSQL's {name}")
    return need(shutil.which(name), f"PostgreSQL's {name}")


class Postgres:
    def __init__(self, *, durable=False):
        # Not under pytest's temporary folder, which only its owner can enter.
        self._folder = Path(tempfile.mkdtemp(prefix="roost-postgres-"))
        self._user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        if self._user:
            os.chown(self._folder, NOBODY, NOBODY)
        self._unpacked = UNPACKED
        if self._user and UNPACKED.exists():  # the checkout may lie where nobody else can enter, as in /root
            self._unpacked = shutil.copytree(UNPACKED, self._folder / "programs", symlinks=True)
            subprocess.run(["chmod", "-R", "a+rX", self._unpacked], check=True)
        self._address = "127.2." + ".".join(str(1 + secrets.randbelow(250)) for _ in range(2))
        with socket.create_server((self._address, 0)) as free:
            self._port = free.getsockname()[1]
        self._settings = {
            "listen_addresses": self._address,
            "port": self._port,
            "unix_socket_directories": "",
        }
        self._settings |= {"max_connections": 300, "fsync": "on" if durable else "off"}

    def __enter__(self):
        options = ["--no-sync", "--username=roost", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
        command = [program("initdb", self._unpacked), *options, self._folder / "data"]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True, **self._user)
        (self._folder / "data/pg_hba.conf").write_text("host all all 127.0.0.0/8 trust\n")
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [program("postgres", self._unpacked), "-D", self._folder / "data", *settings],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._user,
            )
        wait_for(self._is_ready, "PostgreSQL to be ready", timeout=90)
        return self

    def stop(self):
        """As in a crash: its next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(60)

    def url(self, name="postgres"):
        return f"postgresql://roost@{self._address}:{self._port}/{name}"

    def new_database(self, options=""):
        """Its URL."""
        ask(self.url(), f"CREATE DATABASE {(name := 'test_' + secrets.token_hex(6))} {options}")
        return self.url(name)

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            return ask(self.url(), "SELECT 1")
        except psycopg.OperationalError:
            return False


def ask(url, statement, *parameters):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None
