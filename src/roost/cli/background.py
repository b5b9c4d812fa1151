"""The server that client commands start for themselves when none is running."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from roost.cli import terminal
from roost.datadir import DataDir, ServerRecord
from roost.errors import InvalidConfig, ServerUnreachable

if TYPE_CHECKING:
    from roost.config import Config

_START_OR_STOP_S = 90
_YIELD_S = 3
_USE_ITS_SERVERS = "set ROOST_URL to one of the cluster's servers, and ROOST_TOKEN"


def ensure(data: DataDir, *, port: int | None = None) -> ServerRecord:
    """The folder's server, started now if need be; then on `port` rather than on the configured one."""
    if record := _serving(data):
        return record
    with _turn(data):
        # A server that is starting or stopping holds the folder without answering.
        _wait(lambda: _serving(data) or data.has_a_worker() or not data.is_locked(), _START_OR_STOP_S)
        if data.has_a_worker():
            raise ServerUnreachable(f"a worker runs on {data.path}, and no server", hint=_USE_ITS_SERVERS)
        return _serving(data) or _start(data, port)


def retire(data: DataDir) -> bool:
    """Ask the folder's background server to exit, and say whether it did. One that is at work stays."""
    record = data.running_server()
    if record is None or not record.background:
        return False
    with suppress(ProcessLookupError):
        os.kill(record.pid, signal.SIGUSR1)

    def gone() -> bool:
        return data.running_server() != record

    return _wait(lambda: gone() or not _listens(record), _YIELD_S) and _wait(gone, _START_OR_STOP_S)


def has_model_of(data: DataDir, record: ServerRecord, config: "Config") -> bool:
    """Whether the background server was started with the model, address and key that `config` would use."""
    try:
        return (data.path / "server.model").read_text() == _model_stamp(record.pid, config)
    except OSError:
        return False


def _start(data: DataDir, port: int | None) -> ServerRecord:
    from roost.config import load_config

    config = load_config()
    if config.database_url:  # it would take on others' workspaces, and then leave when idle
        raise ServerUnreachable(
            "the settings name a cluster, for which no server starts by itself", hint=_USE_ITS_SERVERS
        )
    port = port or config.port
    if sys.stderr.isatty():
        terminal.note(f"starting a server in the background; it logs to {data.log}")
    with data.log.open("ab") as log:
        begin = log.tell()
        command = [sys.executable, "-m", "roost", "serve", "--background"]
        server = subprocess.Popen(
            [
                *command,
                f"--data-dir={config.data_dir}",
                f"--port={port if _is_free(config.host, port) else 0}",
            ],
            # The current folder may be a project in which an agent has written a `roost.py` for `-m` to find.
            cwd=config.data_dir,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (data.path / "server.model").write_text(_model_stamp(server.pid, config))
    if not _wait(lambda: _serving(data) or server.poll() is not None, _START_OR_STOP_S):
        server.kill()
        raise ServerUnreachable(f"the server did not start in {_START_OR_STOP_S} s", hint=f"see {data.log}")
    if record := _serving(data):
        if record.backend != config.backend:
            terminal.note(
                f"{config.backend} cannot run here, so sandboxes use {record.backend}; see `roost doctor`"
            )
        return record
    raise ServerUnreachable(f"the server could not start: {_last_words(data, begin)}")


def _last_words(data: DataDir, begin: int) -> str:
    with data.log.open("rb") as log:
        log.seek(begin)
        last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    if last.startswith("roost: "):
        return last.removeprefix("roost: ")
    return f"{last or 'it ended without a word'} (see {data.log})"


def _model_stamp(pid: int, config: "Config") -> str:
    from hashlib import sha256

    provider = (config.model or "").partition(":")[0].partition("-")[0].upper()
    credentials = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.endswith("_API_KEY") or name.startswith((f"{provider}_BASE_URL", "AWS_"))
    )
    key = config.model_key and config.model_key.get_secret_value()
    return sha256(ascii((pid, config.model, config.model_url, key, credentials)).encode()).hexdigest()


@contextmanager
def _turn(data: DataDir) -> Iterator[None]:
    """Of the commands that find no server, one at a time may start it."""
    data.create()
    try:
        with (data.path / "start.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise InvalidConfig(
            f"cannot start a server on {data.path}: {error.strerror}", hint="check ROOST_DATA_DIR"
        ) from error


def _serving(data: DataDir) -> ServerRecord | None:
    record = data.running_server()
    return record if record and _listens(record) else None


def _listens(record: ServerRecord) -> bool:
    url = urlsplit(record.url)
    try:
        socket.create_connection((url.hostname, url.port or 80), timeout=5).close()
    except OSError:
        return False
    return True


def _is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError:
        return False
    return True


def _wait(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
