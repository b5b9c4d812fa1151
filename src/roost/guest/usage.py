"""How much of the disk a sandbox's own files take."""

from __future__ import annotations

import os
import stat

from . import lineage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .channels import Channel
    from .lean import Json
    from .state import Guest
    from .tree import Tree

_WALKED = ("workspace", "home", "tmp", "private", "s3")
OWN = (*_WALKED, "root")
"""The kinds of mount that count. The files of a `root` one lie in the home."""


def report(guest: Guest, channel: Channel) -> Json:
    size, files = measure(guest.tree)
    return {
        "disk_mb": round(size / 2**20, 1),
        "files": files,
        "free_disk_mb": max(guest.quota.free(), 0) // 2**20,
    }


def measure(tree: Tree) -> tuple[int, int]:
    """Bytes on disk, and entries. A file counts once however many names it has."""
    pending = [mount["path"] for mount in tree.mounts if mount["kind"] in _WALKED]
    devices = {os.stat(folder).st_dev for folder in pending}
    apart = {mount["path"] for mount in tree.mounts if mount["kind"] in OWN or not mount["in_workspace"]}
    shared = {(each.st_dev, each.st_ino): each.st_blocks for each in _deleted() if each.st_dev in devices}
    blocks = files = 0
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.path in apart or not (status := _status(entry.path, follow=False)):
                        continue
                    files += 1
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(entry.path)
                    elif status.st_nlink > 1:
                        shared[status.st_dev, status.st_ino] = status.st_blocks
                        continue
                    blocks += status.st_blocks
        except OSError:
            continue
    return 512 * (blocks + sum(shared.values())), files


def _deleted() -> list[os.stat_result]:
    """Files that have no name, and take space for as long as a command holds them."""
    held = (link for pid in lineage.descendants(os.getpid()) for link in lineage.open_files(pid).items())
    found = (_status(link, follow=True) for link, name in held if name.endswith(" (deleted)"))
    return [status for status in found if status and not status.st_nlink]


def _status(path: str, *, follow: bool) -> os.stat_result | None:
    try:
        return os.stat(path, follow_symlinks=follow)
    except OSError:
        return None
