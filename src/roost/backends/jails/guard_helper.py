"""A program of its own: it enters a sandbox's mount namespace and mounts over the paths to protect.

It reads its order on stdin, and prints the sandbox's mount table once a pass has found nothing to do. Paths
resolve in the sandbox's tree, and all that it can do to one is to make it less accessible. A graft is the
exception: it comes before any command has run, and follows no link.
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
_DETACH = 2
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}
_USUAL_FOLDERS = ("root", "code")
_MAX_PASSES = 10
_MAX_LINKS = 20


def main() -> None:
    order = json.load(sys.stdin)
    sys.meta_path.clear()  # from here on, even a traceback's import would be looked up in the sandbox's tree
    proc = os.open("/proc", os.O_PATH)
    namespace = os.open(f"/proc/{order['pid']}/ns/mnt", os.O_RDONLY)
    if order["namespace"] not in (None, os.fstat(namespace).st_ino):
        sys.exit("the sandbox has ended")
    if os.geteuid() != 0:
        _checked(_libc.setns(fcntl.ioctl(namespace, _NS_GET_USERNS), 0))
    _checked(_libc.setns(namespace, 0))
    # The sandbox's own /proc does not show this process, and descriptors are named through it.
    os.fchdir(proc)
    if order["graft"]:
        os.umask(0o022)
        _graft(**order["graft"])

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


def _graft(layer: str, stage: str, sealed: list[str], programs: str | None) -> None:
    """Make the folder `layer` the root, with all that the present one has mounted on places in it.

    A mount point cannot be renamed or removed, by whatever path, so no command can swap a part of the system.
    """
    home, name = os.path.split(layer)
    stored = _place(_open(home), name)
    _bind(stored, _open(stage))
    _bind(stored, stored)
    new = _open(stage)
    own_programs = new
    for name in programs.split("/")[1:] if programs else ():  # before the host's /usr covers it
        own_programs = _place(own_programs, name)
    _carry_over("/", new, stage, sealed)
    if programs:
        _bind(own_programs, _open(stage + programs))
        merged = _open(stage + programs)
        for name in os.listdir(programs):
            _cover(merged, name, f"{programs}/{name}")
    for name in _USUAL_FOLDERS:
        if not os.path.lexists(f"{stage}/{name}"):
            _place(new, name)

    proc = _open(".")
    os.fchdir(new)
    _checked(_libc.syscall(ctypes.c_long(_PIVOT_ROOT[os.uname().machine]), b".", b"."))
    _checked(_libc.umount2(b".", _DETACH))
    os.fchdir(proc)


def _carry_over(folder: str, new: int, stage: str, sealed: list[str]) -> None:
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        if path == stage:
            continue
        if path in sealed or os.path.islink(path) or _mount_id(path) != _mount_id("/"):
            _cover(new, name, path)
        else:  # only the way to other mounts, as /opt is, and so open to more
            place = _place(new, name)
            _bind(place, place)
            _carry_over(path, _open(name, new), stage, sealed)


def _cover(parent: int, name: str, source: str) -> None:
    fds = _open(source), _place(parent, name, like=source)
    _bind(*fds, _RECURSIVE)
    for fd in fds:
        os.close(fd)


def _place(parent: int, name: str, like: str = "/") -> int:
    """Open `name`, made to be the same kind of file as `like`. Another kind is moved out of the way."""
    kind = stat.S_IFMT(os.lstat(like).st_mode)
    try:
        found = stat.S_IFMT(os.lstat(name, dir_fd=parent).st_mode)
    except FileNotFoundError:
        found = None
    if found != kind:
        if found:
            os.rename(name, f"{name}.displaced-{os.urandom(4).hex()}", src_dir_fd=parent, dst_dir_fd=parent)
        if kind == stat.S_IFDIR:
            os.mkdir(name, 0o755, dir_fd=parent)
        elif kind == stat.S_IFLNK:
            os.symlink(os.readlink(like), name, dir_fd=parent)
        else:
            os.mknod(name, 0o644, dir_fd=parent)
        owner = os.fstat(parent)
        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
    fd = _open(name, parent)
    mode = os.fstat(fd).st_mode
    if stat.S_ISDIR(mode) and mode & 0o700 != 0o700:  # or `chmod 0 /` would last beyond a restart
        os.chmod(f"self/fd/{fd}", stat.S_IMODE(mode) | 0o700)
    return fd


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
    fds = _open(source), _open(target)
    try:
        _checked(_libc.mount(*(b"self/fd/%d" % fd for fd in fds), None, ctypes.c_ulong(flags), None), target)
    finally:
        for fd in fds:
            os.close(fd)


def _open(path: str, parent: int | None = None) -> int:
    return os.open(path, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)


def _bind(source: int, target: int, flags: int = 0) -> None:
    paths = (b"self/fd/%d" % fd for fd in (source, target))
    _checked(_libc.mount(*paths, None, ctypes.c_ulong(_BIND | flags), None))


def _mount_id(path: str) -> bytes:
    fd = _open(path)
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
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
