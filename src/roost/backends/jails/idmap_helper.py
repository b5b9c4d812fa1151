"""A program of its own, for a root server: it shows folders under another owner, then becomes the jailer.

    idmap_helper.py UID GID [FD=FOLDER ...] -- [COMMAND ...]

Each descriptor's folder appears at FOLDER with its owner's files belonging to UID and GID; what they write
there is stored as that owner's. The mounts exist only in a mount namespace that this program makes. Without
a command it exits, having shown whether the kernel and the file systems can do this.
"""

import ctypes
import os
import struct
import sys

_libc = ctypes.CDLL(None, use_errno=True)

_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442  # the same on every architecture
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_AT_FDCWD, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x1000, 0x8000
_OPEN_TREE_CLONE, _MOVE_MOUNT_F_EMPTY_PATH, _MOUNT_ATTR_IDMAP = 1, 4, 0x100000
_RECURSIVE, _SLAVE = 16384, 1 << 19


def main() -> None:
    uid, gid, *rest = sys.argv[1:]
    folders, command = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    trees = {}
    for fd, _, place in (folder.partition("=") for folder in folders):
        trees[place] = _mapped(int(fd), uid, gid)
        os.close(int(fd))
    if not command:
        return
    _checked(_libc.unshare(_CLONE_NEWNS))
    _checked(_libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _SLAVE), None))
    for place, tree in trees.items():
        _checked(
            _libc.syscall(_MOVE_MOUNT, tree, b"", _AT_FDCWD, os.fsencode(place), _MOVE_MOUNT_F_EMPTY_PATH)
        )
    os.execve(command[0], command, {})


def _mapped(folder: int, uid: str, gid: str) -> int:
    owner = os.fstat(folder)
    whole = _AT_EMPTY_PATH | _AT_RECURSIVE
    tree = _checked(_libc.syscall(_OPEN_TREE, folder, b"", whole | _OPEN_TREE_CLONE | os.O_CLOEXEC))
    namespace = _user_namespace(f"{owner.st_uid} {uid} 1", f"{owner.st_gid} {gid} 1")
    attributes = struct.pack("4Q", _MOUNT_ATTR_IDMAP, 0, 0, namespace)
    _checked(_libc.syscall(_MOUNT_SETATTR, tree, b"", whole, attributes, ctypes.c_size_t(len(attributes))))
    return tree


def _user_namespace(uid_map: str, gid_map: str) -> int:
    """The kernel takes a mapping only as a user namespace, and makes one only around a process."""
    if (pid := os.fork()) == 0:
        if _libc.unshare(_CLONE_NEWUSER) == 0:
            os.kill(os.getpid(), 19)  # SIGSTOP
        os._exit(1)
    if not os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1]):
        sys.exit("user namespaces are not available")
    try:
        for name, mapping in (("uid_map", uid_map), ("gid_map", gid_map)):
            with open(f"/proc/{pid}/{name}", "w") as file:
                file.write(mapping)
        return os.open(f"/proc/{pid}/ns/user", os.O_RDONLY)
    finally:
        os.kill(pid, 9)
        os.waitpid(pid, 0)


def _checked(result: int) -> int:
    if result < 0:
        sys.exit(f"cannot map the folder's owner: {os.strerror(ctypes.get_errno())}")
    return result


if __name__ == "__main__":
    main()
