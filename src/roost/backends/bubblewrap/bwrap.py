"""The `bwrap` program, and the arguments that every sandbox shares."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, assert_never

from roost.backends.jails import tree
from roost.backends.jails.identity import starting_capabilities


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

    def isolated(self, capabilities: Sequence[str] = ()) -> list[str]:
        """The command's start: new namespaces, no privileges but these, and the host's programs."""
        command = [self.path, "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"]
        command += ["--hostname", "roost", "--as-pid-1", "--die-with-parent"]
        command += ["--new-session", "--cap-drop", "ALL"] + ["--unshare-user"] * (os.geteuid() != 0)
        for capability in (*starting_capabilities(), *capabilities):
            command += ["--cap-add", capability]
        for step in tree.system():
            command += self.take(step)
        return [*command, "--proc", "/proc", "--dev", "/dev"]

    def take(self, step: tree.Step) -> list[str]:
        match step:
            case tree.Link():
                return ["--symlink", step.target, step.path]
            case tree.Memory():
                size = ["--size", str(step.size_mb * 2**20)] if "--size" in self.options else []
                return ["--perms", "1777", *size, "--tmpfs", step.path]
            case tree.Mount(devices=True):  # `--remount-ro` would turn the device off
                return ["--dev-bind", str(step.source), step.path]
            case tree.Mount():
                option = "--bind" if step.writable else "--ro-bind"
                if step.fd and not step.mapped and "--bind-fd" in self.options:
                    return [f"{option}-fd", str(step.fd), step.path]
                return [option, str(step.mapped or step.source), step.path]
            case _:
                assert_never(step)


def filled_pipe(content: bytes) -> int:
    """A descriptor to read `content` from, which must fit a pipe."""
    readable, writable = os.pipe()
    os.write(writable, content)
    os.close(writable)
    return readable
