"""Running a program as the sandbox's root, or as its user again.

Root is uid 0 of a nested user namespace whose only id is the sandbox's user. It has that user's files under
another name, and capabilities over nothing else. This runs in a command's own process, never in the guest.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import errno
import os
import sys

from . import kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_CLONE_NEWUSER = 0x10000000


def main(metadata: str, argv: list[str]) -> NoReturn:
    act_as(metadata, 0, 0)
    execute(argv, variables())


def act_as(metadata: str, uid: int, gid: int) -> None:
    if uid == os.getuid():
        return
    maps = {"setgroups": "deny", "uid_map": f"{uid} {os.getuid()} 1", "gid_map": f"{gid} {os.getgid()} 1"}
    kernel.checked(kernel.libc.unshare(_CLONE_NEWUSER))
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    if uid == 0:
        with open(f"{metadata}/owners.bpf", "rb") as rules:
            kernel.add_filter(rules.read())


def variables() -> dict[str, str]:
    """Those that this process was given. Python adds to `os.environ` as it starts."""
    with open("/proc/self/environ", "rb") as file:
        pairs = (os.fsdecode(each).partition("=") for each in file.read().split(b"\0"))
        return {name: value for name, _, value in pairs if name}


def execute(argv: list[str], env: dict[str, str]) -> NoReturn:
    """Become the program, so that its signals and its exit need no passing on."""
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # a script without `#!`
            os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *argv], env)
        sys.exit(f"sudo: {argv[0]}: {'command not found' if error.errno == errno.ENOENT else error.strerror}")
