"""A jail in bubblewrap's words."""

import posixpath

from roost.backends.base import SandboxPlan
from roost.backends.bubblewrap import probe
from roost.backends.bubblewrap.bwrap import Bwrap, filled_pipe
from roost.backends.jails import record
from roost.backends.jails.backend import Descriptors, Jail, Jails
from roost.backends.jails.guards import STAGE
from roost.backends.jails.limits import Limiter
from roost.backends.mounting.layout import SYSTEM
from roost.backends.storage import Storage
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import Unsupported
from roost.guest.tree import beneath
from roost.schema.mounts import MemoryMount
from roost.schema.sandboxes import BackendReport


class Bubblewrap(Jails):
    name = "bubblewrap"

    def __init__(self, config: Config, storage: Storage, toolkit: Toolkit, limiter: Limiter) -> None:
        super().__init__(config, storage, toolkit, limiter)
        self._bwrap = Bwrap.find()
        self._report = probe.examine(self._bwrap, limiter, self._identities.default)
        self._root = next((check for check in self._report.checks if check.name == "root"), None)
        if self._root and self._root.status == "ok":
            self.abilities |= {"root"}

    def examine(self) -> BackendReport:
        return self._report

    def vet(self, plan: SandboxPlan) -> None:
        super().vet(plan)
        assert self._bwrap
        if "--size" not in self._bwrap.options and any(
            isinstance(each, MemoryMount) for each in plan.settings.mounts
        ):
            raise Unsupported(
                f"{self._bwrap.path} cannot limit a memory mount's size", hint="it takes version 0.7"
            )

    def _vet_root(self, plan: SandboxPlan) -> None:
        if self._root and self._root.status != "ok":
            raise Unsupported(self._root.detail, hint=f"leave it out, or {self._root.fix}")
        if self._identities.user(plan.attach).uid == 0:
            raise Unsupported(
                f"the setting root is not safe with {plan.attach}, whose sandbox runs as the host's uid 0",
                hint="leave it out, or give the folder to another user",
            )

    def _command(self, jail: Jail, fds: Descriptors) -> list[str]:
        assert self._bwrap
        words, sealed = self._bwrap.isolated(jail.capabilities), jail.layout.sealed
        for path in (STAGE, *sealed) if sealed is not None else ():
            words += _folder(path)
        for step in jail.steps:
            if not _has_parents(step.path, jail):
                words += _folder(posixpath.dirname(step.path))
            words += self._bwrap.take(step)
        for path in ("/proc", "/dev", "/") if jail.environment.user.uid == 0 else ("/dev", "/"):
            words += ["--remount-ro", path]
        words += ["--seccomp", str(fds.given(filled_pipe(jail.rules))), "--chdir", "/"]
        return [*words, "--info-fd", str(fds.given(record.create(jail.folders.scratch))), *jail.guest]


def _has_parents(path: str, jail: Jail) -> bool:
    if posixpath.dirname(path) in ("/", "/dev") or jail.layout.holder(path):
        return True
    return any(beneath(path, top) for top in ("/etc", "/proc", *SYSTEM))


def _folder(path: str) -> list[str]:
    """Those that bubblewrap makes unasked admit only root."""
    return ["--perms", "0755", "--dir", path]
