"""Runs in a sandbox, between the worker and one kernel. Lines of JSON come on stdin and leave on stdout.

The kernel's own stdout and stderr are pipes to here. So what Python, C and child processes write keeps its
order, a slow client slows the writer, and all of it is at hand when a cell ends.
"""

from __future__ import annotations

import codecs
import importlib.util
import json
import os
import secrets
import select
import shlex
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

Json = dict[str, Any]

TICK_S = 0.05
INTERRUPT_AGAIN_S = 2
PIPE_BYTES = 2**20
FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
    "e2b/chart": "chart",
}
END: Json = {"type": "end"}


def spawn(arguments: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """In a group of its own, for an interrupt to reach its children too."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # an ignored signal would be inherited
    return subprocess.Popen(
        arguments,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        **options,
    )


class Python:
    def __init__(self, folder: Path, source: str) -> None:
        if not importlib.util.find_spec("ipykernel"):
            write(encode({"type": "no_ipykernel"}))
            sys.exit(1)
        # Python looks there only if it exists at the start, and `pip install` in a cell would make it later.
        with suppress(OSError):
            os.makedirs(site.getusersitepackages(), exist_ok=True)
        key, address = secrets.token_hex(16), str(folder / "s")
        ports = {f"{name}_port": n for n, name in enumerate(("shell", "iopub", "stdin", "control", "hb"), 1)}
        (folder / "kernel.json").write_text(
            json.dumps({"transport": "ipc", "ip": address, "key": key, **ports})
        )
        (folder / "launch.py").write_text(source, encoding="utf-8")
        self.process = spawn(
            [sys.executable, str(folder / "launch.py"), "-f", str(folder / "kernel.json")],
            env={**os.environ, "PYTHONUNBUFFERED": "1"},
        )

        import zmq
        from jupyter_client.session import Session

        self._session, context = Session(key=key.encode()), zmq.Context.instance()
        self._shell, self._iopub = context.socket(zmq.DEALER), context.socket(zmq.SUB)
        self._iopub.rcvhwm = 0  # or a flood of results could push out the message that ends the cell
        self._iopub.subscribe(b"")
        for name, socket in (("shell", self._shell), ("iopub", self._iopub)):
            socket.reconnect_ivl = 20
            socket.connect(f"ipc://{address}-{ports[name + '_port']}")
        self.fd: int = self._iopub.fd
        self._cell: str | None = None

    def is_ready(self) -> bool:
        """What it publishes before the subscription has reached it is lost, so ask until an answer shows."""
        self._session.send(self._shell, "kernel_info_request", {})
        return any(each["parent_header"] for each in self._received(self._iopub))

    def run(self, code: str, env: dict[str, str]) -> None:
        request = {"code": code, "silent": False, "allow_stdin": False, "stop_on_error": False}
        sent = self._session.send(self._shell, "execute_request", request, metadata={"env": env})
        self._cell = sent["header"]["msg_id"]

    def events(self) -> Iterator[Json]:
        for _ in self._received(self._shell):
            pass
        for message in self._received(self._iopub):
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != self._cell:
                continue
            if kind == "execute_input":
                yield {"type": "number_of_executions", "execution_count": content["execution_count"]}
            elif kind in ("execute_result", "display_data", "update_display_data"):
                yield result(content["data"], is_main=kind == "execute_result")
            elif kind == "error":
                yield error(content["ename"], content["evalue"], "\n".join(content["traceback"]))
            elif kind == "status" and content["execution_state"] == "idle":
                yield END

    def _received(self, socket: Any) -> Iterator[Json]:
        while (message := self._session.recv(socket)[1]) is not None:
            yield message


class Bash:
    """One shell, which sources each cell."""

    LOOP = """
        trap 'return 130 2>/dev/null' INT
        while IFS= read -r -d '' -u {cells} _roost_cell; do
            eval "$_roost_cell {cells}<&- {statuses}>&-" && _roost_status=0 || _roost_status=$?
            echo "$_roost_status" >&{statuses}
        done
    """

    def __init__(self, folder: Path) -> None:
        (cells, sink), (self.fd, statuses) = os.pipe(), os.pipe()
        loop = self.LOOP.format(cells=cells, statuses=statuses)
        self.process = spawn(["bash", "-c", loop], pass_fds=(cells, statuses))
        self._cells, self._file = os.fdopen(sink, "wb"), folder / "cell"
        self._count, self._announced = 0, True
        os.set_blocking(self.fd, False)

    def is_ready(self) -> bool:
        return True

    def run(self, code: str, env: dict[str, str]) -> None:
        self._file.write_text(code, encoding="utf-8")
        words = [f"{name}={shlex.quote(env[name])}" for name in env if name.isascii() and name.isidentifier()]
        self._cells.write(" ".join([*words, ".", shlex.quote(str(self._file)), "\0"]).encode())
        self._cells.flush()
        self._count, self._announced = self._count + 1, False

    def events(self) -> Iterator[Json]:
        if not self._announced:
            self._announced = True
            yield {"type": "number_of_executions", "execution_count": self._count}
        with suppress(BlockingIOError):
            if status := int(os.read(self.fd, 16)):
                yield error("ExitStatus", str(status), "")
            yield END


def result(bundle: Json, *, is_main: bool) -> Json:
    known = {name: bundle.pop(kind) for kind, name in FORMATS.items() if kind in bundle}
    text = known.get("text")
    if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        known["text"] = text[1:-1]  # E2B shows a string without its quotes
    return {"type": "result", **known, "extra": bundle, "is_main_result": is_main}


def error(name: str, value: str, traceback: str) -> Json:
    return {"type": "error", "name": name, "value": value[:100_000], "traceback": traceback[-500_000:]}


def encode(event: Json) -> bytes:
    return json.dumps(event, ensure_ascii=False).encode(errors="replace") + b"\n"


def write(line: bytes) -> None:
    while line:
        line = line[os.write(1, line) :]


class Bridge:
    def __init__(self, kernel: Python | Bash, folder: Path, max_line: int) -> None:
        self._kernel, self._folder, self._max_line = kernel, folder, max_line
        self._pipes = {"stdout": kernel.process.stdout.fileno(), "stderr": kernel.process.stderr.fileno()}
        self._decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in self._pipes}
        self._texts = dict.fromkeys(self._pipes, "")
        for fd in self._pipes.values():
            os.set_blocking(fd, False)
        self._requests = bytearray()
        self._busy = self._begun = False
        self._interrupt_at: float | None = None
        self._flushed_at = 0.0

    def serve(self) -> NoReturn:
        while not self._kernel.is_ready():
            self._die_with_the_kernel()
            time.sleep(TICK_S)
        write(encode({"type": "ready"}))
        while True:
            watched = [0, self._kernel.fd, *self._pipes.values()]
            readable = select.select(watched, [], [], TICK_S if self._busy else 1)[0]
            self._die_with_the_kernel()
            self._gather()
            if 0 in readable:
                self._take_requests()
            for event in self._kernel.events():
                self._pass_on(event)
                if self._interrupt_at is None and select.select([0], [], [], 0)[0]:
                    self._take_requests()  # a flood of results must not keep an interrupt waiting
                self._interrupt_if_due()
            if time.monotonic() > self._flushed_at + TICK_S:
                self._flush(whole_lines=bool(readable))
            self._interrupt_if_due()

    def _take_requests(self) -> None:
        if not (data := os.read(0, PIPE_BYTES)):
            sys.exit(0)
        *lines, self._requests = (self._requests + data).split(b"\n")
        for request in map(json.loads, lines):
            if request["type"] == "run":
                self._flush()
                self._busy = True
                write(encode({"type": "accepted"}))
                self._kernel.run(request["code"], request["env"])
            elif self._busy:
                self._interrupt_at = time.monotonic() + TICK_S

    def _interrupt_if_due(self) -> None:
        """Again and again, since a kernel ignores the signal until the cell's code runs."""
        if self._begun and self._interrupt_at and self._interrupt_at < time.monotonic():
            self._interrupt_at = time.monotonic() + INTERRUPT_AGAIN_S
            with suppress(ProcessLookupError):
                os.killpg(self._kernel.process.pid, signal.SIGINT)

    def _pass_on(self, event: Json) -> None:
        if event["type"] == "number_of_executions":
            self._begun = True
        else:
            self._gather()
            self._flush()
        self._tell(event)
        if event is END:
            self._busy, self._begun, self._interrupt_at = False, False, None

    def _gather(self) -> None:
        for name, fd in list(self._pipes.items()):
            with suppress(BlockingIOError):
                if not (data := os.read(fd, PIPE_BYTES)):
                    del self._pipes[name]
                self._texts[name] += self._decoders[name].decode(data)
        if max(map(len, self._texts.values())) > PIPE_BYTES:
            self._flush()

    def _flush(self, *, whole_lines: bool = False) -> None:
        """`print` writes a line in pieces, which callers expect to get as one."""
        for name, text in self._texts.items():
            cut = max(text.rfind("\n"), text.rfind("\r")) + 1 if whole_lines else len(text)
            self._texts[name] = text[cut:]
            if cut:
                self._tell({"type": name, "text": text[:cut]})
                self._flushed_at = time.monotonic()

    def _tell(self, event: Json) -> None:
        if not self._busy:  # what threads and children write between cells has no reader
            return
        while len(line := encode(event)) > self._max_line:
            largest = max(event, key=lambda name: len(json.dumps(event[name])))
            del event[largest]
            self._tell({"type": "stderr", "text": f"A result's {largest} was too large, and is left out.\n"})
        write(line)

    def _die_with_the_kernel(self) -> None:
        """And in the same way, which the worker then explains as it would a command's end."""
        if (status := self._kernel.process.poll()) is None:
            return
        self._gather()
        sys.stderr.write(self._texts["stderr"])
        sys.stderr.flush()
        self._flush()
        shutil.rmtree(self._folder, ignore_errors=True)
        if status < 0:
            with suppress(OSError):
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status)


def main() -> None:
    language, max_line = sys.argv[1:]
    source = os.environ.pop("ROOST_KERNEL")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    # A socket's path has to be short, which TMPDIR need not be.
    with tempfile.TemporaryDirectory(prefix=".kernel-", dir="/tmp") as name:
        folder = Path(name)
        kernel = Python(folder, source) if language == "python" else Bash(folder)
        Bridge(kernel, folder, int(max_line)).serve()


if __name__ == "__main__":
    main()
