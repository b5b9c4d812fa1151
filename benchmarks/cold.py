"""A new workspace and its first command, beside bare bubblewrap starting Python."""

import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.report import Row, latency
from benchmarks.servers import new_server
from benchmarks.timing import interleave, milliseconds
from roost.backends.programs import find_programs
from roost.config import Config
from tests.support.server import Server

# Lets the kernel finish tearing the last sandbox down, so that the other side does not pay for it.
SETTLE_S = 0.1
FLOOR_SCRIPT = "import json, os, selectors, socket, subprocess; print('ready', flush=True)"


def cold(_: Server) -> list[Row]:
    bare = partial(_bare, _bare_command())
    with new_server(ROOST_SPARES=0) as server:
        samples, floor = interleave(partial(_roost, server), bare, rounds=50, warm_up=3)
    return [latency("New workspace with no spare, beside bubblewrap", samples, floor, within=2)]


def _roost(server: Server) -> float:
    def first_command() -> None:
        workspace = server.create()
        afterwards.callback(lambda: server.api.delete(f"/workspaces/{workspace}").raise_for_status())
        server.sh(workspace, "true")

    time.sleep(SETTLE_S)
    with ExitStack() as afterwards:
        return milliseconds(first_command)


def _bare_command() -> list[str | Path]:
    python = find_programs(Config(sandbox_python=None)).python  # the one that Roost chooses for the guest
    visible = {"/usr", "/lib", "/lib64", str(python.prefix)}
    return [
        *("bwrap", "--unshare-all", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
        *(word for path in sorted(visible) for word in ("--ro-bind-try", path, path)),
        *(python.executable, "-I", "-S", "-c", FLOOR_SCRIPT),
    ]


def _bare(command: list[str | Path]) -> float:
    def first_line() -> None:
        sandbox = afterwards.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        assert sandbox.stdout.readline() == b"ready\n"

    time.sleep(SETTLE_S)
    with ExitStack() as afterwards:
        return milliseconds(first_line)
