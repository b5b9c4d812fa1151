"""Whether bubblewrap can isolate anything on this host, and if not, why not."""

import os
import platform

from roost.backends import seccomp
from roost.backends.bubblewrap.bwrap import Bwrap, filled_pipe
from roost.backends.jails.diagnosis import HostFacts, diagnose, failed, trial, unfit
from roost.backends.jails.limits import Limiter
from roost.schema.sandboxes import BackendReport, Check, User, report_on


def examine(bwrap: Bwrap | None, limiter: Limiter, user: User) -> BackendReport:
    isolation = _check(bwrap)
    further = [limiter.check(), _check_root(bwrap, user)] if bwrap and isolation.status == "ok" else []
    return report_on("bubblewrap", [isolation, *further])


def _check(bwrap: Bwrap | None) -> Check:
    if obstacle := unfit("bubblewrap"):
        return obstacle
    if bwrap is None:
        return failed("bwrap is not on PATH", "install the package bubblewrap, or run scripts/setup")
    if "--perms" not in bwrap.options:
        return failed(f"{bwrap.path} is older than 0.5", "install a newer bubblewrap")
    if complaint := _trial(bwrap, ["/bin/sh", "-c", ":"]):
        return diagnose(complaint, HostFacts.gather())
    return Check(name="isolation", status="ok", detail=f"{bwrap.path} started a sandbox")


def _check_root(bwrap: Bwrap, user: User) -> Check:
    become = ["setpriv", f"--reuid={user.uid}", f"--regid={user.gid}", "--clear-groups"] * (os.geteuid() == 0)
    nest = ["unshare", "--user", "--map-root-user", "true"]
    complaint = _trial(bwrap, [*become, *nest], root=True) if user.uid else "they run as the host's uid 0"
    if complaint is None:
        return Check(name="root", status="ok", detail="sandboxes with the setting root have sudo")
    return Check(
        name="root",
        status="warning",
        detail=f"sandboxes cannot have the setting root on this host ({complaint})",
        fix="install util-linux, and let programs under bwrap make user namespaces (deploy/apparmor/bwrap)",
    )


def _trial(bwrap: Bwrap, program: list[str], *, root: bool = False) -> str | None:
    rules = filled_pipe(seccomp.program(platform.machine(), root=root))
    return trial([*bwrap.isolated(), "--seccomp", str(rules), *program], rules)
