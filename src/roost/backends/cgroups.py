"""Limits on CPU, memory, processes and disk rate, through cgroups of either version.

Each sandbox has one group, which its commands are in and its guest is not: at a limit the guest still
answers, and can end whatever is to blame. The guest is handed open files through which its keepers join.
"""

import hashlib
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from roost.backends import hierarchy
from roost.backends.base import Strain
from roost.config import Config
from roost.schema.limits import Limits, ResourceUsage

_MB = 2**20
_PERIOD_US = 100_000
_CONTROLLERS = {"cpus": "cpu", "memory_mb": "memory", "pids": "pids", "io_mbps": "io"}
_JOIN = "import os, sys; os.setuid(int(sys.argv[1])); [os.write(int(fd), b'0') for fd in sys.argv[2:]]"


@dataclass(frozen=True)
class Group:
    folders: dict[str, Path]
    """By controller. In version 2 they are all the same."""
    unified: bool

    def create(self, limits: Limits, disk: str | None) -> None:
        for folder in set(self.folders.values()):
            folder.mkdir(exist_ok=True)
        for controller, name, value in self.settings(limits, disk):
            file = self.folders[controller] / name
            if file.exists() or "sw" not in name:  # a kernel may keep no account of swap
                file.write_text(str(value))

    def entrances(self) -> list[int]:
        """Descriptors to which a process writes `0` to join. For one thread, `tasks` is much the quicker."""
        name = "cgroup.procs" if self.unified else "tasks"
        return [os.open(folder / name, os.O_WRONLY) for folder in set(self.folders.values())]

    def remove(self) -> None:
        """The kernel takes a moment to let go of processes that have just died."""
        deadline = time.monotonic() + 5
        for folder in set(self.folders.values()):
            while folder.exists() and time.monotonic() < deadline:
                try:
                    folder.rmdir()
                except OSError:
                    time.sleep(0.005)

    def strain(self) -> Strain:
        memory_events = "memory.events" if self.unified else "memory.oom_control"
        return Strain(
            memory_kills=self._read("memory", memory_events, "oom_kill") or 0,
            refused_forks=self._read("pids", "pids.events", "max") or 0,
        )

    def usage(self) -> ResourceUsage:
        if self.unified:
            memory, cpu, per_s = (
                self._read("memory", "memory.current"),
                self._read("cpu", "cpu.stat", "usage_usec"),
                1e6,
            )
        else:
            memory, cpu, per_s = (
                self._read("memory", "memory.usage_in_bytes"),
                self._read("cpuacct", "cpuacct.usage"),
                1e9,
            )
        return ResourceUsage(
            cpu_s=cpu and round(cpu / per_s, 3),
            memory_mb=memory and round(memory / _MB, 1),
            pids=self._read("pids", "pids.current"),
        )

    def settings(self, limits: Limits, disk: str | None) -> list[tuple[str, str, object]]:
        found: list[tuple[str, str, object]] = []
        if limits.pids and "pids" in self.folders:
            found.append(("pids", "pids.max", limits.pids))
        if limits.memory_mb:
            size = limits.memory_mb * _MB
            both = {"limit_in_bytes": size, "memsw.limit_in_bytes": size, "swappiness": 0}
            files = {"max": size, "swap.max": 0} if self.unified else both
            found += [("memory", f"memory.{name}", value) for name, value in files.items()]
        if limits.cpus:
            share = round(limits.cpus * _PERIOD_US)
            found.append(
                ("cpu", "cpu.max", f"{share} {_PERIOD_US}")
                if self.unified
                else ("cpu", "cpu.cfs_quota_us", share)
            )
        if limits.io_mbps:
            rate = limits.io_mbps * _MB
            if self.unified:
                found.append(("io", "io.max", f"{disk} rbps={rate} wbps={rate}"))
            else:
                found += [
                    ("io", f"blkio.throttle.{way}_bps_device", f"{disk} {rate}") for way in ("read", "write")
                ]
        return found

    def _read(self, controller: str, name: str, key: str | None = None) -> int | None:
        try:  # without a file object, which would double the cost of a look that follows every command
            fd = os.open(f"{self.folders[controller]}/{name}", os.O_RDONLY)
            try:
                words = os.read(fd, 4096).decode().split()
            finally:
                os.close(fd)
            return int(words[words.index(key) + 1 if key else 0])
        except (KeyError, OSError, ValueError):
            return None


class Cgroups:
    """The groups of one data folder's sandboxes. Making this blocks."""

    def __init__(self, config: Config) -> None:
        self._prefix = f"roost-{hashlib.sha256(bytes(config.data_dir)).hexdigest()[:8]}-"
        self._parents, self.unified = hierarchy.find()
        self._offered = self._try(config.sandbox_uid if os.geteuid() == 0 else os.geteuid())
        if not self._offered:
            self._parents = {}

    def enforces(self, limit: str) -> bool:
        return limit in self._offered

    def group(self, workspace_id: str) -> Group:
        name = self._prefix + workspace_id
        return Group(
            {controller: parent / name for controller, parent in self._parents.items()}, self.unified
        )

    def clear(self) -> None:
        """Remove those that a killed server has left."""
        left = {
            folder.name for parent in self._parents.values() for folder in parent.glob(f"{self._prefix}*")
        }
        for name in left:
            self.group(name.removeprefix(self._prefix)).remove()

    def _try(self, uid: int) -> set[str]:
        """The limits that hold. Kernels differ in who may join a group, and in what a controller can do."""
        trial, entrances = self.group(f"trial{os.getpid()}"), []
        try:
            trial.create(Limits(), None)
            entrances = trial.entrances()
            joining = [sys.executable, "-I", "-S", "-c", _JOIN, str(uid), *map(str, entrances)]
            subprocess.run(joining, pass_fds=entrances, capture_output=True, check=True)
            return {
                limit
                for limit, controller in _CONTROLLERS.items()
                if controller in trial.folders and _can(trial, limit)
            }
        except (OSError, subprocess.CalledProcessError):
            return set()
        finally:
            for fd in entrances:
                os.close(fd)
            trial.remove()


def _can(group: Group, limit: str) -> bool:
    controller, name, _ = group.settings(Limits.model_validate({limit: 16}), None)[0]
    return (group.folders[controller] / name).exists()


def disk_of(folder: Path) -> str | None:
    """The number of the whole disk that holds `folder`, or would; None on a file system that names none."""
    with suppress(OSError):
        device = next(each for each in (folder, *folder.parents) if each.exists()).stat().st_dev
        block = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve(strict=True)
        return ((block.parent if (block / "partition").exists() else block) / "dev").read_text().strip()
    return None
