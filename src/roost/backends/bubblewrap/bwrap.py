"""The `bwrap` program, and the arguments that every sandbox shares."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from typing import Self

from roost.backends.mounting.layout import SYSTEM


@dataclass(frozen=True)
class Bwrap:
    path: str
    options: frozenset[str]

    @classmethod
    def find(cls) -> Self | None:
        if (path := shutil.which("bwrap")) is None:
            return None
        try:
            usage = subprocess.run([path, "--help"], capture_output=True, text=True, check=False).stdout
        except OSError:
            return None
        return cls(path, frozenset(word for word in usage.split() if word.startswith("--")))

    def isolated(self) -> list[str]:
        """The command's start: new namespaces, no privileges, and the host's programs."""
        command = [self.path, "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"]
        command += ["--hostname", "roost", "--as-pid-1", "--die-with-parent"]
        command += ["--new-session", "--cap-drop", "ALL"]
        if os.geteuid() != 0:
            command.append("--unshare-user")
        else:  # what the guest needs in order to stop being root; see `identity`
            command += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP"]
        for folder in SYSTEM:
            if os.path.islink(folder):
                command += ["--symlink", os.readlink(folder), folder]
            elif os.path.isdir(folder):
                command += ["--ro-bind", folder, folder]
        return [*command, "--proc", "/proc", "--dev", "/dev"]

    def bind(self, fd: int, path: str, *, writable: bool) -> list[str]:
        option = "--bind" if writable else "--ro-bind"
        if "--bind-fd" in self.options:
            return [f"{option}-fd", str(fd), path]
        return [option, os.readlink(f"/proc/self/fd/{fd}"), path]

    def memory(self, path: str, size_mb: int) -> list[str]:
        size = ["--size", str(size_mb * 2**20)] if "--size" in self.options else []
        return ["--perms", "1777", *size, "--tmpfs", path]


def filled_pipe(content: bytes) -> int:
    """A descriptor to read `content` from, which must fit a pipe."""
    readable, writable = os.pipe()
    os.write(writable, content)
    os.close(writable)
    return readable
