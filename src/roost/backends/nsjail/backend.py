"""A jail that nsjail sets up. The limits and the filter are Roost's own, as with bubblewrap."""

import os
import shutil
from functools import cached_property
from pathlib import Path

import anyio

from roost.backends.base import SandboxPlan
from roost.backends.jails import record
from roost.backends.jails.backend import Descriptors, Jail, Jails
from roost.backends.jails.diagnosis import HostFacts, diagnose, failed, trial, unfit
from roost.backends.jails.limits import Limiter
from roost.backends.nsjail import configuration
from roost.errors import SandboxFailed, Unsupported
from roost.sandbox.link import Link
from roost.schema.sandboxes import BackendReport, Check, report_on


def examine(limiter: Limiter) -> BackendReport:
    isolation = _check()
    return report_on("nsjail", [isolation, limiter.check()] if isolation.status == "ok" else [isolation])


def _check() -> Check:
    if obstacle := unfit("nsjail"):
        return obstacle
    if (nsjail := shutil.which("nsjail")) is None:
        return failed("nsjail is not on PATH", "install nsjail, if you want this backend")
    if not os.path.exists("/proc/thread-self/children"):
        return failed("this kernel does not list a process's children", "use the bubblewrap backend")
    fd = configuration.write(["/bin/sh", "-c", ":"])
    if complaint := trial(configuration.command(nsjail, fd), fd):
        return diagnose(complaint, HostFacts.gather(), "nsjail")
    return Check(name="isolation", status="ok", detail=f"{nsjail} started a sandbox")


class Nsjail(Jails):
    """It is not looked for until it is wanted."""

    name = "nsjail"
    guest_filters = True

    def examine(self) -> BackendReport:
        return self._report

    @cached_property
    def _report(self) -> BackendReport:
        return examine(self._limiter)

    def _vet_root(self, plan: SandboxPlan) -> None:
        raise Unsupported(
            "the nsjail backend cannot honour root",
            hint="leave that out, or give the workspace the bubblewrap backend",
        )

    def _command(self, jail: Jail, fds: Descriptors) -> list[str]:
        fd = configuration.write(
            jail.guest,
            jail.steps,
            capabilities=jail.capabilities,
            inherited=jail.entrances,
            seal_proc=jail.environment.user.uid == 0,
        )
        return configuration.command(shutil.which("nsjail") or "nsjail", fds.given(fd))

    async def _confirm(self, plan: SandboxPlan, jail: Jail, program: int, link: Link) -> None:
        try:
            await anyio.to_thread.run_sync(_look_inside, jail, program)
        except (OSError, ValueError) as error:
            raise SandboxFailed(f"cannot look into nsjail's sandbox: {error}", hint="try again") from error
        await super()._confirm(plan, jail, program, link)


def _look_inside(jail: Jail, nsjail: int) -> None:
    """nsjail mounts by name, so another sandbox could have swapped a shared folder for a link meanwhile."""
    guest = int(Path(f"/proc/{nsjail}/task/{nsjail}/children").read_text())
    record.write(jail.folders.scratch, guest)
    for path, checked in jail.identities.items():
        if not os.path.samestat(checked, os.stat(f"/proc/{guest}/root{path}")):
            raise SandboxFailed(
                f"the folder for {path} was replaced as the sandbox started", hint="try again"
            )
