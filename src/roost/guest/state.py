"""What the guest's operations share."""

from __future__ import annotations

import os
import time

from .faults import Fault
from .keepers import Keepers
from .lean import LINUX
from .quota import Quota
from .table import ProcessTable
from .tree import Tree, beneath
from .warden import Warden

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .lean import Json
    from .tracker import Tracker


class Guest:
    def __init__(self, boot: Json) -> None:
        self.tree = Tree(**boot["tree"])
        self.env: dict[str, str] = boot["env"]
        self._root: Json | None = boot["root"]
        self.keepers = Keepers(**boot["confinement"], keep_root="accounts" in (self._root or ()))
        self.shell = self.which("bash", "sh")
        self.processes = ProcessTable()
        self.quota = Quota(self.tree, **boot["quota"])
        self._tracker: Tracker | None = None
        self.warden = Warden(self.quota, self.processes)
        self._only: Json | None = boot.get("only")

    def admit(self, op: str) -> None:
        """Whoever starts a guest for a worker that it does not trust may allow only some operations."""
        if self._only and op not in self._only["operations"]:
            raise Fault(**self._only["refusal"])

    @property
    def tracker(self) -> Tracker:
        """Not made at the start, which its imports would delay."""
        from .tracker import Tracker

        made = self._tracker or Tracker()
        self._tracker = self._tracker or made
        return self._tracker

    @property
    def is_quiet(self) -> bool:
        """No process can be writing. Root's may have other parents, and only Linux keeps hold of orphans."""
        return LINUX and not self._root and self.keepers.are_idle

    def has_changes(self) -> bool:
        """Whether the next checkpoint is already known to have work."""
        return self._tracker is not None and self._tracker.pending()

    def stamp(self) -> float:
        """The time at which some work has ended. The tracker looks first, or might date its writes later."""
        self.has_changes()
        return time.time()

    def which(self, *names: str) -> str:
        """The first of these programs that the sandbox came with, whatever has been installed in its home."""
        folders = [folder for folder in self.env["PATH"].split(":") if not beneath(folder, self.tree.home)]
        for path in (os.path.join(folder, name) for name in names for folder in folders):
            if os.path.isabs(path) and os.access(path, os.X_OK):
                return path
        raise Fault("unsupported", f"the sandbox has no {names[0]}", "`roost doctor` says how to install it")

    def as_root(self, argv: list[str], env: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        """What a keeper starts as root. Root's variables replace those that `env` has left as they were."""
        if not self._root:
            raise Fault("unsupported", "this sandbox has no root", "that takes the workspace setting `root`")
        its = {
            name: value for name, value in self._root["env"].items() if env.get(name) == self.env.get(name)
        }
        return [*self._root["command"], *argv], {**env, **its}

    def environment(self, *layers: dict[str, str]) -> dict[str, str]:
        """The sandbox's variables with `layers` on top. In a layer's PATH, `$PATH` is the one beneath."""
        env = dict(self.env)
        for layer in layers:
            beneath = env["PATH"]
            env.update(layer)
            if "PATH" in layer:
                parts = layer["PATH"].split(":")
                env["PATH"] = ":".join(beneath if part in ("$PATH", "${PATH}") else part for part in parts)
        if "ROOST_PATH" in env:
            env["ROOST_PATH"] = env["PATH"]
        return env
