"""Servers to measure."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roost.config import Config
from tests.support.server import Server

# Not the system's temporary folder, which is often in memory and would make every write free.
SCRATCH = Path(__file__).parents[1] / ".cache"
SPARES = Config.model_fields["spares"].default


@contextmanager
def new_server(**variables: object) -> Iterator[Server]:
    SCRATCH.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=SCRATCH) as folder:
        server = Server(Path(folder, "data"), **{"ROOST_SPARES": SPARES} | variables).start()
        try:
            server.api.timeout = 900
            yield server
        finally:
            server.stop()


def memory_mib(pid: int, field: str) -> float:
    """VmRSS is the resident size now. VmHWM is its peak, kept by the kernel, so no spike goes unseen."""
    return int(re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
