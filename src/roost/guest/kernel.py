"""What the guest asks of Linux that `os` does not offer. Elsewhere these do what they can, or nothing."""

from __future__ import annotations

import ctypes
import os
from _struct import pack

from .lean import LINUX

libc = ctypes.CDLL(None, use_errno=True)

_SET_PDEATHSIG, _SET_DUMPABLE, _SET_NAME, _CAPBSET_DROP, _SET_CHILD_SUBREAPER = 1, 4, 15, 24, 36
_SET_KEEPCAPS, _SET_NO_NEW_PRIVS = 8, 38
_SET_SECCOMP, _FILTER, _INSTRUCTION_SIZE = 22, 2, 8
_DAC_OVERRIDE = 1 << 1
_CAPABILITIES_V3 = 0x20080522


def checked(result: int) -> int:
    """The result of a call into `libc`, or its error."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _prctl(option: int, value: int | bytes) -> None:
    if LINUX:
        checked(libc.prctl(option, value if isinstance(value, bytes) else ctypes.c_ulong(value), 0, 0, 0))


def become(uid: int, gid: int, *, override_modes: bool) -> None:
    """Take this identity, and give up for good every capability, but perhaps the one that ignores modes."""
    capability = 0
    while libc.prctl(_CAPBSET_DROP, ctypes.c_ulong(capability), 0, 0, 0) == 0:
        capability += 1
    os.setgroups([])
    os.setgid(gid)
    _prctl(_SET_KEEPCAPS, override_modes)
    os.setuid(uid)
    kept = _DAC_OVERRIDE * override_modes
    checked(libc.capset((ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)(kept, kept)))
    _prctl(_SET_PDEATHSIG, 9)  # a change of user clears it


def be_dispensable() -> None:
    """When the whole machine runs out of memory, a sandbox's processes are to go before the server."""
    try:
        with open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
            score.write(b"500")
    except OSError:
        pass


def forbid_tracing() -> None:
    """Commands run as the same user, and could otherwise read this process's memory and descriptors."""
    _prctl(_SET_DUMPABLE, 0)


def forgo_privileges() -> None:
    _prctl(_SET_NO_NEW_PRIVS, 1)


def add_filter(rules: bytes) -> None:
    """A seccomp filter, for this thread and all that it starts."""
    forgo_privileges()
    code = ctypes.create_string_buffer(rules)
    program = pack("HP", len(rules) // _INSTRUCTION_SIZE, ctypes.addressof(code))
    checked(libc.prctl(_SET_SECCOMP, ctypes.c_ulong(_FILTER), program, 0, 0))


def adopt_orphans() -> bool:
    """Whether that could be done."""
    return LINUX and libc.prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0) == 0


def rename(title: bytes) -> None:
    """Show as `title` in process lists, so that an agent's `pkill -f python` passes this process by."""
    if not LINUX:
        return
    _prctl(_SET_NAME, title)
    with open("/proc/self/stat", "rb") as stat:
        fields = stat.read().rpartition(b")")[2].split()
    start, end = int(fields[45]), int(fields[46])
    if end - start > len(title):
        ctypes.memmove(start, title.ljust(end - start, b"\0"), end - start)


def sync_file_system(folder: str) -> None:
    if not LINUX:
        os.sync()
        return
    fd = os.open(folder, os.O_RDONLY)
    try:
        checked(libc.syncfs(fd))
    finally:
        os.close(fd)
