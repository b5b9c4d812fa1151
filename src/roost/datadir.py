"""The data folder: where things lie in it, and how a client finds the server that holds it.

Every client command imports this, so it stays on the standard library.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from roost.errors import Busy, InvalidConfig

OPERATOR_HEADER = "Roost-Operator-Key"


def default_data_dir() -> Path:
    if chosen := os.environ.get("ROOST_DATA_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "roost"


@dataclass(frozen=True)
class ServerRecord:
    """What a server leaves in its data folder for the clients on its machine."""

    url: str
    pid: int
    token: str
    operator_key: str
    """Proves that a caller can read the data folder, and so may attach any folder of this machine."""
    backend: str
    """For workspaces that name none."""
    background: bool
    """A client command started it: it exits when idle, and on SIGUSR1 unless it is at work."""
    only_a_worker: bool = False
    """It is a cluster's, and serves no client."""


@dataclass(frozen=True)
class DataDir:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "roost.toml"

    @property
    def database(self) -> Path:
        return self.path / "roost.db"

    @property
    def workflows(self) -> Path:
        return self.path / "workflows.db"

    @property
    def copies(self) -> Path:
        return self.path / "copies"

    @property
    def store(self) -> Path:
        return self.path / "store"

    @property
    def volumes(self) -> Path:
        return self.path / "volumes"

    @property
    def scratch(self) -> Path:
        """What exists only while a sandbox runs."""
        return self.path / "scratch"

    @property
    def toolkits(self) -> Path:
        return self.path / "toolkits"

    @property
    def engines(self) -> Path:
        """It has a file for each container engine that has been used."""
        return self.path / "engines"

    @property
    def systems(self) -> Path:
        """It says which containers hold which workspaces' systems."""
        return self.path / "systems"

    @property
    def log(self) -> Path:
        """Where a background server writes."""
        return self.path / "server.log"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's one server. The kernel drops the lock however the process ends."""
        self.create()
        try:
            lock = (self.path / "lock").open("a")
        except OSError as error:
            raise self._unusable(error) from error
        with lock:
            if not _acquire(lock.fileno()):
                record = self.last_server()
                role = "worker" if record and record.only_a_worker else "server"
                holder = f"the {role} at {record.url} (pid {record.pid})" if record else "another server"
                raise Busy(f"{self.path} is in use by {holder}", hint="stop it, or choose another --data-dir")
            (self.path / "server.json").unlink(missing_ok=True)
            yield

    def is_locked(self) -> bool:
        try:
            with (self.path / "lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False

    def announce(self, record: ServerRecord) -> None:
        write_private(self.path / "server.json", json.dumps(asdict(record)))

    def last_server(self) -> ServerRecord | None:
        """The server that last served from here, which may have ended since."""
        try:
            stored = json.loads((self.path / "server.json").read_bytes())
            known = (field.name for field in fields(ServerRecord))
            return ServerRecord(**{name: stored[name] for name in known if name in stored})
        except (OSError, ValueError, TypeError):
            return None

    def running_server(self) -> ServerRecord | None:
        record = self.last_server() if self.is_locked() else None
        return None if record and record.only_a_worker else record

    def has_a_worker(self) -> bool:
        """Whether `roost worker` runs on it."""
        record = self.last_server() if self.is_locked() else None
        return bool(record and record.only_a_worker)

    def secret(self, name: str) -> str:
        """The secret kept under `name`, made on first use. Only the lock's holder may ask."""
        import secrets  # too slow for every client command

        file = self.path / name
        if not (file.exists() and file.read_text("utf-8-sig").strip()):
            write_private(file, secrets.token_hex(24) + "\n")
        return file.read_text("utf-8-sig").strip()

    def owner(self) -> str:
        """For labels on what the server makes elsewhere. That of a copy of the folder is another."""
        import hashlib  # too slow for every client command

        return hashlib.sha256(f"{self.secret('installation')}{self.path}".encode()).hexdigest()[:32]

    def worker_id(self) -> str:
        """Of the worker that has this folder, unless it is given one."""
        return f"worker-{self.owner()[:8]}"

    def _unusable(self, error: OSError) -> InvalidConfig:
        return InvalidConfig(
            f"cannot use {self.path} as the data folder: {error.strerror}",
            hint="choose another with --data-dir or ROOST_DATA_DIR",
        )


def _acquire(lock: int) -> bool:
    # A client that asks `is_locked` holds the lock for an instant, so one refusal proves nothing.
    for _ in range(10):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
        else:
            return True
    return False


def write_private(file: Path, text: str) -> None:
    draft = file.with_name(file.name + ".new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)
