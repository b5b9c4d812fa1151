"""A keeper: the process that starts one command at a time, and adopts whatever the command orphans.

A process group misses a child that calls `setsid`, and a double fork hides it from its grandparent. Under a
subreaper neither escapes, so "all that this command started" is simply the keeper's descendants. A keeper
with no descendants left takes the next command, which spares each command a fork of the guest.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import time
from _struct import Struct

from . import kernel, lineage
from .lean import LINUX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

ORDER = Struct("I")
"""The length of the marshalled arguments of `Keepers.start` that follow, with STDIO attached."""
STDIO = Struct("3i")
REPORT = Struct("2i")

STARTED = 1  # with the pid
REFUSED = 2  # with an errno
EXITED = 3  # with the wait status; processes that it started live on
FINISHED = 4  # with the wait status; nothing is left, and the keeper is free

_SIGNALS = _signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP}


def keep(line: _socket.socket, cgroups: list[int], max_processes: int | None) -> NoReturn:
    """Be a keeper until the guest hangs up. Call this right after a fork."""
    try:
        _signal.pthread_sigmask(_signal.SIG_BLOCK, _SIGNALS)
        obstacle = _confine(cgroups, max_processes)
        os.closerange(3, line.fileno())
        os.closerange(line.fileno() + 1, min(os.sysconf("SC_OPEN_MAX"), 2**16))
        kernel.rename(b"roost-keeper")
        if not (adopts := kernel.adopt_orphans()) and LINUX:
            lineage.brand()
        while True:
            try:
                pid = _start(line, obstacle)
            except OSError as error:
                line.sendall(REPORT.pack(REFUSED, error.errno))
                continue
            line.sendall(REPORT.pack(STARTED, pid))
            _attend(line, pid, adopts)
    finally:
        os._exit(0)


def _confine(cgroups: list[int], max_processes: int | None) -> OSError | None:
    """Take on the limits that commands inherit. A keeper that cannot must start none."""
    try:
        for fd in cgroups:
            os.write(fd, b"0")
        if max_processes:
            _limit(resource.RLIMIT_NPROC, max_processes, for_good=True)
    except OSError as error:
        return error
    return None


def _limit(kind: int, value: int | None, *, for_good: bool = False) -> None:
    hard = resource.getrlimit(kind)[1]
    soft = hard if value is None else value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (soft, soft if for_good else hard))


def _start(line: _socket.socket, obstacle: OSError | None) -> int:
    header, attached, _, _ = line.recvmsg(ORDER.size, _socket.CMSG_SPACE(STDIO.size))
    if not header:
        raise EOFError
    stdio = STDIO.unpack(attached[0][2])
    try:
        order = line.recv(ORDER.unpack(header)[0], _socket.MSG_WAITALL)
        argv, cwd, env, terminal, max_file, restraint = marshal.loads(order)
        if obstacle:
            raise obstacle
        _limit(resource.RLIMIT_FSIZE, max_file)
        for fd in stdio:
            os.set_inheritable(fd, False)
        os.chdir(cwd)
        if restraint:
            return _fork(argv, env, stdio, terminal, lambda: _restrain(*restraint))
        try:
            return _spawn(argv, env, stdio, terminal)
        except NotImplementedError:  # a Python that was built for an old libc, as portable ones are
            return _fork(argv, env, stdio, terminal)
    finally:
        os.chdir("/")
        for fd in stdio:
            os.close(fd)


def _spawn(argv: list[str], env: dict[str, str], stdio: tuple[int, ...], terminal: str | None) -> int:
    actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_DUP2, fd, place) for place, fd in enumerate(stdio)]
    if terminal:  # opening it by name is what makes it the new session's controlling terminal
        actions.append((os.POSIX_SPAWN_OPEN, 0, terminal, os.O_RDWR, 0))
    return os.posix_spawn(
        argv[0], argv, env, file_actions=actions, setsid=True, setsigmask=(), setsigdef=_SIGNALS
    )


def _restrain(no_writing: bool, but_beneath: list[str]) -> None:
    from . import landlock

    if not landlock.forbid(landlock.CREATING | landlock.WRITING * no_writing, but_beneath) and no_writing:
        _limit(resource.RLIMIT_FSIZE, 0)


def _fork(
    argv: list[str],
    env: dict[str, str],
    stdio: tuple[int, ...],
    terminal: str | None,
    prepare: Callable[[], None] = lambda: None,
) -> int:
    """The same as `_spawn`, at the cost of copying this process. The child calls `prepare`."""
    failure, report = os.pipe()
    try:
        if (pid := os.fork()) == 0:
            try:
                os.setsid()
                prepare()
                for place, fd in enumerate(stdio):
                    os.dup2(fd, place)
                if terminal:
                    os.dup2(os.open(terminal, os.O_RDWR), 0)
                for number in _SIGNALS:
                    _signal.signal(number, _signal.SIG_DFL)
                _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
                os.execve(argv[0], argv, env)
            except OSError as error:
                os.write(report, bytes([error.errno or 0]))
            finally:
                os._exit(127)
    except OSError:
        os.close(failure)
        raise
    finally:
        os.close(report)
    with open(failure, "rb") as answer:
        if errno := answer.read():
            os.waitpid(pid, 0)
            raise OSError(errno[0], os.strerror(errno[0]))
    return pid


def _attend(line: _socket.socket, pid: int, adopts: bool) -> None:
    while (ended := os.wait())[0] != pid:
        pass
    if _any_left(pid, os.WNOHANG, adopts):
        line.sendall(REPORT.pack(EXITED, ended[1]))
        while _any_left(pid, 0, adopts):
            time.sleep(0.2)
    line.sendall(REPORT.pack(FINISHED, ended[1]))


def _any_left(group: int, wait_flags: int, adopts: bool) -> bool:
    try:
        while os.waitpid(-1, wait_flags)[0]:
            pass
    except ChildProcessError:
        if LINUX:
            return not adopts and bool(lineage.descendants(os.getpid()))
        try:  # no subreapers here, so the process group is all there is to go by
            os.killpg(group, 0)
        except OSError:
            return False
    return True
