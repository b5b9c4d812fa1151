"""Giving the sandbox's user all that root has left in some folders. It runs alone in a container, as root."""

from __future__ import annotations

import os
import stat
import sys


def main() -> None:
    uid, gid, *folders = sys.argv[1:]
    for folder in folders:
        _hand_back(folder, int(uid), int(gid))
    sys.stdout.write("done\n")


def _hand_back(top: str, uid: int, gid: int) -> None:
    """It moves from folder to folder, and so has no limit of depth. A new owner ends a set-id bit."""
    levels = [[top]]
    while levels:
        if not levels[-1]:
            levels.pop()
            os.chdir("..")
            continue
        name = levels[-1].pop()
        try:
            status = os.lstat(name)
            if (status.st_uid, status.st_gid) != (uid, gid):  # or each file would look changed
                os.lchown(name, uid, gid)
            if stat.S_ISDIR(status.st_mode):
                names = os.listdir(name)
                os.chdir(name)
                levels.append(names)
        except (FileNotFoundError, NotADirectoryError):  # another sandbox is at work in a volume
            continue
