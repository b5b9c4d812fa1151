"""Real root, in a container whose system is writable. No other sandbox imports this.

No program can gain privileges, so `sudo` asks the keeper of its own command, which has kept them. What the
keeper starts is among that command's processes, and so is listed, frozen and ended with them.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import marshal
import os
import sys
from _struct import Struct

from . import kernel, lineage, root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from .lean import Json

    Account = tuple[str, int, int]

_NUMBER = Struct("i")
_FDS = Struct("4i")
"""Stdio, and the current folder."""
_PEER = Struct("3i")
_BELL = _signal.SIGUSR1
_GUEST = 1
_ROOTS = {"passwd": b"root:x:0:0::/root:/bin/sh", "group": b"root:x:0:"}
_PASSED_ON = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "WINCH", "TSTP", "CONT")


def move_in(boot: Json) -> None:
    """Make the system a place for the sandbox's user, and become that user. The guest calls this as root."""
    os.makedirs("/root", 0o700, exist_ok=True)
    os.chmod(boot["tree"]["tmp"], 0o1777)  # apt and many servers work as users of their own
    for mount in boot["tree"]["mounts"]:
        if mount["kind"] == "memory":
            os.chown(mount["path"], *boot["identity"])
    for name, line in boot["root"]["accounts"].items():
        _enrol(name, line.encode())
    kernel.become_but_keep_root(*boot["identity"])


def _enrol(name: str, ours: bytes) -> None:
    """Ours comes first in that file of /etc, in case the image has another name for its id."""
    with open(f"/etc/{name}", "a+b") as file:
        file.seek(0)
        lines = file.read().splitlines()
    if ours not in lines:
        others = [each for each in lines if each.split(b":")[0] != ours.split(b":")[0]]
        with open(f"{file.name}.roost", "wb") as draft:
            draft.write(b"\n".join([ours, *(others or [_ROOTS[name]]), b""]))
        os.chmod(draft.name, 0o644)
        os.replace(draft.name, file.name)


def run(account: Account, folder: str | None, argv: list[str], env: dict[str, str]) -> NoReturn:
    """End as the program does. This is `sudo`'s side."""
    if os.getuid() in (0, account[1]):
        _execute(account, folder, argv, env)
    signals = {getattr(_signal, f"SIG{name}") for name in _PASSED_ON}
    signals = {each for each in signals if _signal.getsignal(each) != _signal.SIG_IGN}  # as under nohup
    _signal.pthread_sigmask(_signal.SIG_BLOCK, signals)
    try:
        line = _order(marshal.dumps((account, folder, argv, env, os.umask(0) | 0o022)))
        _thread.start_new_thread(_pass_on, (line, signals))
        answer = line.recv(_NUMBER.size, _socket.MSG_WAITALL)
    except PermissionError:
        sys.exit("sudo: only user and root may use it")
    except OSError as error:
        sys.exit(f"sudo: the sandbox did not start the command: {error.strerror}")
    status = _NUMBER.unpack(answer)[0] if answer else _signal.SIGKILL
    if os.WIFSIGNALED(status):
        if (number := os.WTERMSIG(status)) != _signal.SIGKILL:
            _signal.signal(number, _signal.SIG_DFL)
            _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [number])
        _signal.raise_signal(number)
    os._exit(os.WEXITSTATUS(status))


def _order(order: bytes) -> _socket.socket:
    while (spare := os.open(os.devnull, os.O_RDWR)) < 3:  # in place of stdio that is closed
        pass
    os.close(spare)
    keeper, line = lineage.own_keeper(), _socket.socket(_socket.AF_UNIX)
    line.connect(_address(keeper))
    os.kill(keeper, _BELL)
    fds = _FDS.pack(0, 1, 2, os.open("/proc/self/cwd", os.O_PATH))
    line.sendmsg([_NUMBER.pack(len(order))], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fds)])
    line.sendall(order)
    return line


def _pass_on(line: _socket.socket, signals: set[int]) -> None:
    while True:
        caught = _signal.sigwaitinfo(signals)
        if caught.si_pid == _GUEST:  # it signals each of a command's processes itself
            continue
        suspends = caught.si_signo == _signal.SIGTSTP  # which a session without a terminal would ignore
        try:
            line.send(bytes([_signal.SIGSTOP if suspends else caught.si_signo]))
        except OSError:
            return
        if suspends:
            os.kill(os.getpid(), _signal.SIGSTOP)


class Desk:
    """A keeper's side. It needs no thread: the keeper has all signals blocked, and `sudo` rings with one."""

    def __init__(self) -> None:
        self._listener = _socket.socket(_socket.AF_UNIX)
        self._listener.bind(_address(os.getpid()))
        self._listener.listen(1024)
        self._listener.setblocking(False)
        self.restrain: Callable[[], None] = lambda: None
        """What the current command is under, and so root too."""

    def waitpid(self, pid: int, flags: int) -> tuple[int, int]:
        """`os.waitpid`, serving meanwhile."""
        while True:
            self._serve()
            if (ended := os.waitpid(pid, os.WNOHANG))[0] or flags:
                return ended
            _signal.sigwait([_signal.SIGCHLD, _BELL])

    def _serve(self) -> None:
        while True:
            try:
                fd = self._listener._accept()[0]  # type: ignore[attr-defined]
            except OSError:
                return
            line = _socket.socket(fileno=fd)
            try:
                if os.fork() == 0:
                    _attend(line, self.restrain)
            except OSError:  # at the limit of processes; `sudo` finds its line reset
                pass
            finally:
                line.close()


def _attend(line: _socket.socket, restrain: Callable[[], None]) -> NoReturn:
    """Start one program, signal it as `sudo` says, and report its end."""
    try:
        os.closerange(3, line.fileno())
        os.closerange(line.fileno() + 1, 1024)
        kernel.rename(b"roost-sudo")
        line.setblocking(True)
        _, uid, _ = _PEER.unpack(line.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, _PEER.size))
        if uid != os.getuid():
            raise PermissionError
        header, attached, _, _ = line.recvmsg(_NUMBER.size, _socket.CMSG_SPACE(_FDS.size))
        fds = _FDS.unpack(attached[0][2])
        order = line.recv(_NUMBER.unpack(header)[0], _socket.MSG_WAITALL)
        if (pid := os.fork()) == 0:
            _start(fds, order, restrain)
        for fd in fds:
            os.close(fd)
        running = [pid]
        _thread.start_new_thread(_obey, (line, running))
        status = os.waitpid(pid, 0)[1]
        running.clear()  # what it has left behind may outlive `sudo`
        line.sendall(_NUMBER.pack(status))
    finally:
        os._exit(0)


def _obey(line: _socket.socket, running: list[int]) -> None:
    number = 0
    while number != _signal.SIGKILL:
        try:
            number = line.recv(1)[0]
        except (OSError, IndexError):  # `sudo` was killed
            number = _signal.SIGKILL
        for pid in running[:]:
            if not lineage.send([-pid], number):  # it has yet to lead a group
                lineage.send([pid], number)


def _start(fds: tuple[int, ...], order: bytes, restrain: Callable[[], None]) -> NoReturn:
    try:
        account, folder, argv, env, umask = marshal.loads(order)
        os.setsid()
        for place, fd in enumerate(fds[:3]):
            os.dup2(fd, place)
        restrain()
        kernel.become_root()
        os.fchdir(fds[3])
        os.closerange(3, 1024)
        os.umask(umask)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
        _execute(account, folder, argv, env)
    except (SystemExit, OSError) as failure:
        os.write(2, os.fsencode(f"{failure}\n"))
    finally:
        os._exit(1)


def _execute(account: Account, folder: str | None, argv: list[str], env: dict[str, str]) -> NoReturn:
    name, uid, gid = account
    try:
        if uid != os.getuid():
            os.initgroups(name, gid)
            os.setgid(gid)
            os.setuid(uid)
        if folder:
            os.chdir(folder)
    except OSError as error:
        sys.exit(f"sudo: cannot run as {name}: {error}")
    root.execute(argv, env)


def _address(keeper: int) -> bytes:
    return b"\0roost-sudo-%d" % keeper
