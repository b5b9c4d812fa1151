"""Starting programs through keepers. Nothing else in the guest may fork: one thread reaps all children."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os

from . import keeper, lineage, threads
from .crew import in_thread
from .faults import Fault
from .lean import LINUX

_SPARE_KEEPERS = 2
_FRESH_KEEPERS = 8
"""How many may die in a row before a command is given up."""


class Keeper:
    def __init__(self, cgroups: list[int], max_processes: int | None, keep_root: bool) -> None:
        self.line, theirs = _socket.socketpair()
        try:
            self.pid = os.fork()
            if self.pid == 0:
                keeper.keep(theirs, cgroups, max_processes, keep_root)
        finally:
            theirs.close()

    def order(self, order: bytes, stdio: tuple[int, int, int]) -> None:
        attached = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, keeper.STDIO.pack(*stdio))
        message = keeper.ORDER.pack(len(order)) + order
        if rest := message[self.line.sendmsg([message], [attached]) :]:
            self.line.sendall(rest)

    def report(self) -> tuple[int, int] | None:
        """The next thing that it has to say; None if it was killed."""
        data = self.line.recv(keeper.REPORT.size, _socket.MSG_WAITALL)
        return keeper.REPORT.unpack(data) if data else None


class Job:
    """A program and all that it starts. One thread calls `advance` until it has `finished`."""

    def __init__(self, keepers: Keepers, its_keeper: Keeper, pid: int) -> None:
        self._keepers = keepers
        self._keeper = its_keeper
        self.pid = pid
        self.fd = its_keeper.line.fileno()
        """Readable when `advance` would not wait."""
        self.status: int | None = None
        """The program's wait status, once it has exited."""
        self.finished = False
        """Nothing of it is left."""
        self._signalling = threads.Lock()

    def advance(self) -> None:
        report = self._keeper.report()
        if report is None:  # as after `kill -9 -1`
            lineage.kill(lambda: lineage.descendants(None, session=self.pid or None))
            self.status = _signal.SIGKILL if self.status is None else self.status
            self.finished = True
            self._keeper.line.close()
            return
        kind, self.status = report
        if kind == keeper.FINISHED:
            self.finished = True
            with self._signalling:  # a sweep that is under way must not meet the keeper's next command
                self._keepers.release(self._keeper)

    def members(self) -> set[int]:
        """Its living processes."""
        if self.finished:
            return set()
        return lineage.descendants(self._keeper.pid, session=None if LINUX else self.pid)

    def signal(self, number: int) -> None:
        # Parents stop first and go on last, or a shell would take its job for suspended.
        with self._signalling:
            lineage.send(sorted(self.members(), reverse=number == _signal.SIGCONT), number)

    def kill(self) -> None:
        with self._signalling:
            lineage.kill(self.members)


class Keepers:
    def __init__(self, cgroups: list[int], max_processes: int | None, keep_root: bool) -> None:
        self._confinement = cgroups, max_processes, keep_root
        self._lock = threads.Lock()
        self._spare = [Keeper(*self._confinement)]
        self._forked = threads.Event()
        self._at_work: set[Keeper] = set()
        """One that is killed stays here, since what it kept may live on."""
        in_thread(self._reap)

    @property
    def are_idle(self) -> bool:
        """Nothing that any of them has started is alive."""
        return not self._at_work

    def start(
        self,
        argv: list[str],
        cwd: str,
        env: dict[str, str],
        stdio: tuple[int, int, int],
        terminal: str | None = None,
        max_file: int | None = None,
        restraint: tuple[bool, list[str]] | None = None,
        root: bool = False,
    ) -> Job:
        """Start the program at `argv[0]` in a session of its own. The caller still has to close `stdio`."""
        order = marshal.dumps((argv, cwd, env, terminal, max_file, restraint, root))
        for _ in range(_SPARE_KEEPERS + _FRESH_KEEPERS):
            chosen = self._take()
            try:
                chosen.order(order, stdio)
                kind, value = chosen.report() or (keeper.STARTED, 0)
            except ConnectionError:  # it was killed while spare, and never read the order
                chosen.line.close()
                continue
            if kind == keeper.STARTED:
                self._at_work.add(chosen)
                return Job(self, chosen, value)
            self.release(chosen)
            raise OSError(value, os.strerror(value), cwd)
        raise Fault("busy", "each process that was to start the command was killed", "try again")

    def release(self, free: Keeper) -> None:
        self._at_work.discard(free)
        with self._lock:
            if len(self._spare) < _SPARE_KEEPERS:
                self._spare.append(free)
            else:
                free.line.close()

    def _take(self) -> Keeper:
        with self._lock:
            if self._spare:
                return self._spare.pop()
            fresh = Keeper(*self._confinement)
        self._forked.set()
        return fresh

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WUNTRACED)
            except ChildProcessError:
                self._forked.wait()
                self._forked.clear()
            else:
                if os.WIFSTOPPED(status) and lineage.command_line(pid) == "roost-keeper":
                    lineage.send([pid], _signal.SIGCONT)
