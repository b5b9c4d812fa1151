"""The memory of a sandbox that has run a command and now waits."""

import time
from statistics import median

import psutil

from benchmarks.report import Row
from benchmarks.servers import new_server
from tests.support.server import Server

TARGET_MB = 10
SETTLE_S = 0.5


def idle(_: Server) -> list[Row]:
    with new_server(ROOST_SPARES=0) as server:
        samples = [_one_sandbox(server) for _ in range(10)]
    met = median(samples) <= TARGET_MB
    return [Row("Idle sandbox, PSS", "MB", samples, None, f"{TARGET_MB} MB", met)]


def _one_sandbox(server: Server) -> float:
    """Alone on its server, since each further sandbox would take a share of the pages that they all map."""
    workspace = server.create()
    server.sh(workspace, "true")
    time.sleep(SETTLE_S)
    processes = psutil.Process(server.process.pid).children(recursive=True)
    assert processes, "the sandbox's processes are not the server's descendants"
    size = sum(process.memory_full_info().pss for process in processes)
    server.api.delete(f"/workspaces/{workspace}").raise_for_status()
    return size / 1e6
