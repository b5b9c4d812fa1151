"""From the paths that callers write to paths in the sandbox."""

from __future__ import annotations

import os
import stat

from .faults import Fault

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .lean import Json

KERNEL_FILES = [
    f"/proc/{name}"
    for name in ("cpuinfo", "loadavg", "meminfo", "sys/kernel/random/boot_id", "uptime", "version")
]
"""Those of /proc that may be read. None belongs to a process, and each has an end."""


def beneath(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies in it. Both are absolute and normal."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Tree:
    def __init__(
        self, root: str, home: str, tmp: str, skills: str, mounts: list[Json], confined: bool
    ) -> None:
        self.root = root
        self.home = home
        self.tmp = tmp
        self.skills = skills
        self.mounts = mounts
        # Without a mount namespace the host is all around, and only these checks keep a path off it.
        self._confined = confined

    def locate(self, path: str) -> str:
        """The absolute, normal form of a caller's path."""
        if path == "~" or path.startswith("~/"):
            path = self.home + path[1:]
        if os.path.isabs(path):
            located = self._from_usual_place("/" + os.path.normpath(path).lstrip("/"))
        elif os.path.normpath(path).split("/")[0] == "..":
            raise Fault(
                "invalid_path",
                f"{path} climbs out of {self.root}",
                "a relative path stays in the workspace; name anything else by its absolute path",
            )
        else:
            located = os.path.normpath(os.path.join(self.root, path))
        return _unspelt(located) if "\\x" in located else located

    def resolve(self, located: str, *, follow: bool = True) -> str:
        """Where `located` really is. Unless `follow`, a symlink at its end stands for itself."""
        folder, name = os.path.split(located)
        real = os.path.realpath(located) if follow else os.path.join(os.path.realpath(folder), name)
        if self._confined and not self._is_ours(real):
            raise Fault(
                "invalid_path",
                f"{located} leads outside the workspace, its home and its temporary folder",
                f"on this backend, files must lie beneath {self.root}",
            )
        if real.startswith("/proc/") and real not in KERNEL_FILES:  # `self` would be the guest
            raise Fault("invalid_path", f"{located} is the kernel's, not a file", "read it with a command")
        mount = self.mount_of(real)
        if follow and mount and mount["kind"] == "hidden":
            raise hidden(located)
        return real

    def in_sight(self, path: str) -> bool:
        """Whether a hint may speak of what lies at `path`."""
        return not self._confined or self._is_ours(os.path.realpath(path))

    def mount_of(self, real: str) -> Json | None:
        """The innermost mount that holds `real`."""
        holding = [mount for mount in self.mounts if beneath(real, mount["path"])]
        return max(holding, key=lambda mount: len(mount["path"]), default=None)

    def warning(self, real: str) -> str | None:
        """What to tell someone who has written to `real`."""
        mount = self.mount_of(real)
        if mount and mount["kept"]:
            return None
        return f"{real} will not be kept once the sandbox stops; write under {self.root} to keep a file"

    def _is_ours(self, real: str) -> bool:
        return any(beneath(real, folder) for folder in (self.root, self.home, self.tmp, self.skills))

    def _from_usual_place(self, path: str) -> str:
        if self._confined and not self._is_ours(path):
            for usual, actual in (("/workspace", self.root), ("/home/user", self.home), ("/tmp", self.tmp)):
                if beneath(path, usual):
                    return actual + path[len(usual) :]
        return path


def hidden(path: str) -> Fault:
    return Fault("permission_denied", f"{path} is hidden by the workspace's settings", "do without it")


def _unspelt(path: str) -> str:
    """Undo `lean.shown` in each part of `path` that exists only with its raw bytes."""
    import re

    result = "/"
    for name in path.split("/"):
        raw = re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), name)
        literal, meant = os.path.join(result, name), os.path.join(result, raw)
        result = meant if os.path.lexists(meant) and not os.path.lexists(literal) else literal
    return result


def etag(status: os.stat_result) -> str:
    return f"{status.st_ino:x}-{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"


_TYPES = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}
_YEAR_9999 = 253_402_300_799


def moment(timestamp: float) -> float:
    """The nearest that a `datetime` can hold."""
    return max(-(2**31), min(timestamp, _YEAR_9999))


def entry(path: str, status: os.stat_result) -> Json:
    """A `FileEntry`."""
    kind = _TYPES.get(stat.S_IFMT(status.st_mode), "other")
    return {
        "name": os.path.basename(path),
        "path": path,
        "type": kind,
        "size": status.st_size,
        "mode": stat.S_IMODE(status.st_mode),
        "modified_at": moment(status.st_mtime),
        "etag": etag(status),
        "target": os.readlink(path) if kind == "symlink" else None,
    }
