"""Whether bubblewrap can isolate anything on this host, and if not, why not."""

import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from roost.backends import seccomp
from roost.backends.bubblewrap.bwrap import Bwrap, filled_pipe
from roost.backends.bubblewrap.limits import Limiter
from roost.schema.sandboxes import BackendReport, Check, User

_OR_HOST = "`--backend host` runs without any isolation"


@dataclass(frozen=True)
class HostFacts:
    root: bool
    in_container: bool
    apparmor_restricts: bool
    user_namespaces_off: str | None
    """The kernel setting that forbids them."""
    wsl1: bool

    @classmethod
    def gather(cls) -> Self:
        switches = ("user.max_user_namespaces", "kernel.unprivileged_userns_clone")
        return cls(
            root=os.geteuid() == 0,
            in_container=any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))
            or "KUBERNETES_SERVICE_HOST" in os.environ,
            apparmor_restricts=_sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1",
            user_namespaces_off=next((name for name in switches if _sysctl(name) == "0"), None),
            wsl1=platform.release().endswith("-Microsoft"),
        )


def examine(bwrap: Bwrap | None, limiter: Limiter, user: User) -> BackendReport:
    isolation = _check(bwrap)
    further = [limiter.check(), _check_root(bwrap, user)] if bwrap and isolation.status == "ok" else []
    return BackendReport.of("bubblewrap", [isolation, *further])


def _check(bwrap: Bwrap | None) -> Check:
    if sys.platform != "linux":
        return _failed(
            f"bubblewrap needs Linux, and this is {platform.system()}",
            f"start Docker, which Roost then uses; {_OR_HOST}",
        )
    if platform.machine() not in seccomp.MACHINES:
        return _failed(f"Roost has no system call filter for {platform.machine()}", _OR_HOST)
    if bwrap is None:
        return _failed("bwrap is not on PATH", "install the package bubblewrap, or run scripts/setup")
    if "--perms" not in bwrap.options:
        return _failed(f"{bwrap.path} is older than 0.5", "install a newer bubblewrap")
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
    try:
        command = [*bwrap.isolated(), "--seccomp", str(rules), *program]
        done = subprocess.run(command, pass_fds=[rules], capture_output=True, timeout=30, env={}, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    finally:
        os.close(rules)
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip() or f"bwrap exited with {done.returncode}"


def diagnose(complaint: str, host: HostFacts) -> Check:
    """The likely cause of bubblewrap's `complaint`, and the narrowest fix."""
    if host.wsl1:
        return _failed(
            f"WSL 1 has no namespaces ({complaint})", "convert it with `wsl --set-version DISTRO 2`"
        )
    if host.in_container:
        return _failed(
            f"Roost is in a container that forbids new namespaces or mounts ({complaint})",
            "run that container as a user other than root, with `--security-opt seccomp=unconfined "
            f"--security-opt apparmor=unconfined --security-opt systempaths=unconfined`; {_OR_HOST} "
            "but the container's",
        )
    if host.apparmor_restricts and not host.root:
        return _failed(
            f"AppArmor keeps bwrap from using user namespaces, as on Ubuntu 24.04 ({complaint})",
            "allow that for bwrap alone: run scripts/setup, or copy deploy/apparmor/bwrap to /etc/apparmor.d "
            "and load it with `sudo apparmor_parser -r /etc/apparmor.d/bwrap`",
        )
    if host.user_namespaces_off and not host.root:
        value = 1 if host.user_namespaces_off.startswith("kernel.") else 10000
        return _failed(
            f"this kernel gives ordinary users no user namespaces ({complaint})",
            f"`sudo sysctl {host.user_namespaces_off}={value}`, or run Roost as root",
        )
    return _failed(
        f"bwrap cannot start a sandbox ({complaint})",
        f"a chroot, a sandbox or a service's restrictions around Roost may forbid namespaces; {_OR_HOST}",
    )


def _failed(detail: str, fix: str) -> Check:
    return Check(name="isolation", status="failed", detail=detail, fix=fix)


def _sysctl(name: str) -> str | None:
    try:
        return Path("/proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return None
