"""A program of its own: it enters a sandbox's mount namespace and mounts over the paths to protect.

It reads its order on stdin, and prints the sandbox's mount table once a pass has found nothing to do. Paths
resolve in the sandbox's tree, and all that it can do to one is to make it less accessible.
"""

import ctypes
import fcntl
import json
import os
import stat
import sys

_libc = ctypes.CDLL(None, use_errno=True)

_RDONLY, _REMOUNT, _BIND, _RECURSIVE, _RELATIME = 1, 32, 4096, 16384, 1 << 21
_SAME_IN_BOTH = 2 | 4 | 8 | 1024 | 2048  # nosuid, nodev, noexec, noatime, nodiratime
_ST_RELATIME = 4096
_NS_GET_USERNS = 0xB701
_MAX_PASSES = 10
_MAX_LINKS = 20


def main() -> None:
    order = json.load(sys.stdin)
    proc = os.open("/proc", os.O_PATH)
    namespace = os.open(f"/proc/{order['pid']}/ns/mnt", os.O_RDONLY)
    if order["namespace"] not in (None, os.fstat(namespace).st_ino):
        sys.exit("the sandbox has ended")
    if os.geteuid() != 0:
        _checked(_libc.setns(fcntl.ioctl(namespace, _NS_GET_USERNS), 0))
    _checked(_libc.setns(namespace, 0))
    os.fchdir(
        proc
    )  # the sandbox's own /proc does not show this process, and descriptors are named through it

    # What is to stay writable goes first: a new mount is as read-only as the one that it is cut from.
    guards = sorted(order["guards"], key=lambda guard: (guard[1] != "pinned", -guard[0].count("/")))
    for _ in range(_MAX_PASSES):
        before = _read(f"{order['pid']}/mountinfo")
        for path, rule in guards:
            _protect(path, rule, order["covers"])
        if _read(f"{order['pid']}/mountinfo") == before:
            sys.stdout.buffer.write(before)
            return
    sys.exit("they keep changing")


def _protect(path: str, rule: str, covers: str, links: int = 0) -> None:
    """Make each step of `path` a mount point, which cannot be replaced, and apply `rule` to its end."""
    reached = "/"
    parts = path.strip("/").split("/")
    for index, name in enumerate(parts, 1):
        parent, reached = reached, os.path.join(reached, name)
        try:
            status = os.lstat(reached)
            is_link, is_end = stat.S_ISLNK(status.st_mode), index == len(parts)
            if is_end and rule == "hidden" and not is_link:
                cover = f"{covers}/{'.folder' if stat.S_ISDIR(status.st_mode) else '.file'}"
                if not os.path.samestat(status, os.stat(cover)):
                    _mount(cover, reached, _BIND)
            elif _mount_id(reached) == _mount_id(parent) and not _read_only(parent):
                _mount(reached, reached, _BIND | _RECURSIVE)
            if is_link:
                onward = os.path.normpath(os.path.join(parent, os.readlink(reached), *parts[index:]))
                if links < _MAX_LINKS and onward.split("/")[1] not in ("", "proc", "dev"):
                    _protect(onward, rule, covers, links + 1)
                return
            if is_end and rule == "read_only" and not _read_only(reached):
                flags = os.statvfs(reached).f_flag
                kept = flags & _SAME_IN_BOTH | (_RELATIME if flags & _ST_RELATIME else 0)
                _mount(reached, reached, _REMOUNT | _BIND | _RDONLY | kept)
        except (FileNotFoundError, NotADirectoryError):
            return


def _read_only(path: str) -> bool:
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def _mount(source: str, target: str, flags: int) -> None:
    fds = [os.open(path, os.O_PATH | os.O_NOFOLLOW) for path in (source, target)]
    try:
        _checked(_libc.mount(*(b"self/fd/%d" % fd for fd in fds), None, ctypes.c_ulong(flags), None), target)
    finally:
        for fd in fds:
            os.close(fd)


def _mount_id(path: str) -> bytes:
    fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        return _read(f"self/fdinfo/{fd}").partition(b"mnt_id:")[2].split()[0]
    finally:
        os.close(fd)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _checked(result: int, path: str | None = None) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)


if __name__ == "__main__":
    main()
