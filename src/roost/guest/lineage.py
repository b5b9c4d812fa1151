"""Finding and ending all that a process started."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import resource
import time

from .lean import LINUX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

_PATIENCE_S = 10
_BRANDS = 2**50


def brand() -> None:
    """Mark all that this process starts, for a kernel without subreapers, such as an older gVisor.

    The mark is a limit that nothing enforces. It is inherited through `setsid`, `exec` and `env -i`.
    """
    resource.setrlimit(resource.RLIMIT_RSS, (_BRANDS + os.getpid(),) * 2)


def _brander(pid: int) -> int | None:
    try:
        return resource.prlimit(pid, resource.RLIMIT_RSS)[1] - _BRANDS
    except OSError:
        return None


def _living() -> dict[int, tuple[int, int]]:
    """Each living process's parent and session."""
    if not LINUX:
        rows = (line.split() for line in _ps("-axo", "pid=,ppid=,pgid=,state=").splitlines())
        # Its `ps` shows no session; a command's shell also leads a group, which serves nearly as well.
        return {int(pid): (int(ppid), int(group)) for pid, ppid, group, state in rows if state[0] != "Z"}
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        fields = proc_file(int(name), "stat").rpartition(b")")[2].split()
        # A process whose first thread has exited shows as a zombie while the others run.
        if fields and (fields[0] != b"Z" or int(fields[17]) > 1):
            found[int(name)] = int(fields[1]), int(fields[3])
    for pid, (parent, session) in found.items() if 1 in (os.getpid(), os.getppid()) else ():
        if parent == 1 and (origin := _brander(pid)) and origin != pid and origin in found:
            found[pid] = origin, session
    return found


def descendants(ancestor: int | None, *, session: int | None = None) -> set[int]:
    """The living descendants of `ancestor`, and the members of `session` with theirs."""
    living = _living()
    children: dict[int | None, list[int]] = {}
    for pid, (parent, _) in living.items():
        children.setdefault(parent, []).append(pid)
    found = set()
    pending = children.get(ancestor, []) + [pid for pid, (_, leader) in living.items() if leader == session]
    while pending:
        if (pid := pending.pop()) not in found:
            found.add(pid)
            pending += children.get(pid, [])
    return found


def send(pids: Iterable[int], signal: int) -> int:
    """Signal each of `pids`, and count those that it reached."""
    reached = 0
    for pid in pids:
        try:
            os.kill(pid, signal)
        except (ProcessLookupError, PermissionError):
            continue
        reached += 1
    return reached


def kill(members: Callable[[], set[int]]) -> None:
    """Kill until `members` finds nobody. All are stopped first, or a fork bomb would refill the room."""
    deadline = time.monotonic() + _PATIENCE_S
    stopped: set[int] = set()
    while send(fresh := members() - stopped, _signal.SIGSTOP) and time.monotonic() < deadline:
        stopped |= fresh
    while send(members(), _signal.SIGKILL) and time.monotonic() < deadline + _PATIENCE_S:
        time.sleep(0.002)


def threads(pid: int) -> int:
    fields = proc_file(pid, "stat").rpartition(b")")[2].split()
    return int(fields[17]) if fields else 1


def is_stopped(pid: int) -> bool:
    if not LINUX:
        return _ps("-o", "state=", "-p", str(pid)).strip().startswith("T")
    return proc_file(pid, "stat").rpartition(b")")[2].split()[:1] in ([b"T"], [b"t"])


def mapped_for_writing(pids: Iterable[int]) -> set[int]:
    """The inodes of the files that they share with their memory."""
    found = set()
    for pid in pids:
        try:
            with open(f"/proc/{pid}/maps", "rb") as maps:
                found |= {
                    int(line.split()[4]) for line in maps if b"w-s " in line[:40] or b"wxs " in line[:40]
                }
        except OSError:
            continue
    return found


def command_line(pid: int) -> str:
    if not LINUX:
        return _ps("-o", "command=", "-p", str(pid)).strip()
    return proc_file(pid, "cmdline").replace(b"\0", b" ").strip().decode(errors="replace")


def proc_file(pid: int, name: str) -> bytes:
    """The start of one of a process's files in /proc; nothing if it has gone."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read(4096)
    except OSError:
        return b""


def open_files(pid: int) -> dict[str, str]:
    """For each of a process's descriptors, its path in /proc and what it names."""
    found = {}
    try:
        for link in [f"/proc/{pid}/fd/{fd}" for fd in os.listdir(f"/proc/{pid}/fd")]:
            try:
                found[link] = os.readlink(link)
            except FileNotFoundError:
                continue
    except OSError:
        pass
    return found


def _ps(*arguments: str) -> str:
    import subprocess

    return subprocess.run(["/bin/ps", *arguments], capture_output=True, text=True, errors="replace").stdout
