"""The soak's server, and what it holds of the machine. Other servers may run beside it."""

import ctypes
import hashlib
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from roost.backends import hierarchy
from tests.support.nursery import Nursery
from tests.support.server import Server, clean_environment

SPARES = 2
_SET_CHILD_SUBREAPER = 36


class Holdings(NamedTuple):
    memory_mb: float
    """Resident and anonymous, since the kernel may drop the rest at any time."""
    descriptors: int
    threads: int
    processes: int
    """Beneath the server."""
    sandboxes: int
    orphans: int
    """Processes that no server is above."""
    mounts: int
    cgroups: int
    scratch_folders: int


class Host:
    def __init__(self, data_dir, **variables):
        # So whatever outlives a server becomes this process's child, and is told from those of other servers.
        assert ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
        self.server = Server(data_dir, ROOST_SPARES=SPARES, **variables)
        self.server.nursery = Nursery(
            "server", clean_environment()
        )  # or most of the time would go on imports
        self.server.start()
        [self._nursery] = psutil.Process().children()
        self.kills = 0
        self.up = threading.Event()
        self.up.set()

    def kill_and_start(self, again_after_s=None):
        """With `again_after_s`, the next one is killed too, while it starts and recovers."""
        self.up.clear()
        self.kills += 1
        self.server.kill()
        if again_after_s is not None:
            self.server.launch()
            time.sleep(again_after_s)
            assert self.server.process.poll() is None, "the server did not start after a kill"
            self.kills += 1
            self.server.kill()
        self.server.start_again()
        self.up.set()

    def close(self):
        self.server.stop()
        self.server.nursery.close()

    def holdings(self):
        below = self.server.descendants() if self._running else []
        return Holdings(
            *(self._own() if self._running else (0, 0, 0)),
            processes=len(below),
            sandboxes=len(set(map(_pid_namespace, below)) - {None, _pid_namespace(psutil.Process())}),
            orphans=len(self.orphans()),
            mounts=self._mounts(),
            cgroups=self._cgroups(),
            scratch_folders=len(list(self.server.data.scratch.glob("*"))),
        )

    def orphans(self):
        """Those that have ended are reaped, as init would."""
        living = []
        for child in psutil.Process().children():
            if child != self._nursery and os.waitpid(child.pid, os.WNOHANG) == (0, 0):
                living.append(child)
        return living

    @property
    def _running(self):
        return self.server.process.poll() is None

    def _own(self):
        process = psutil.Process(self.server.process.pid)
        memory = process.memory_info()
        return round((memory.rss - memory.shared) / 2**20, 1), process.num_fds(), process.num_threads()

    def _mounts(self):
        return Path("/proc/self/mountinfo").read_text(errors="replace").count(str(self.server.data_dir))

    def _cgroups(self):
        ours = f"roost-{hashlib.sha256(bytes(self.server.data_dir)).hexdigest()[:8]}-*"
        return len({group.name for parent in hierarchy.find()[0].values() for group in parent.glob(ours)})


def _pid_namespace(process):
    with suppress(OSError):
        return os.readlink(f"/proc/{process.pid}/ns/pid")
    return None
