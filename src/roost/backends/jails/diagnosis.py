"""Why this host cannot have jails."""

import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from roost.backends import seccomp
from roost.schema.sandboxes import Check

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


def unfit(backend: str) -> Check | None:
    """What rules them out before anything is tried."""
    if sys.platform != "linux":
        return failed(
            f"{backend} needs Linux, and this is {platform.system()}",
            f"start Docker, which Roost then uses; {_OR_HOST}",
        )
    if platform.machine() not in seccomp.MACHINES:
        return failed(f"Roost has no system call filter for {platform.machine()}", _OR_HOST)
    return None


def trial(command: Sequence[str], fd: int) -> str | None:
    """The command's complaint, if it fails. It inherits `fd`, which is then closed."""
    try:
        done = subprocess.run(command, pass_fds=[fd], capture_output=True, timeout=30, env={}, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    finally:
        os.close(fd)
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip() or f"it exited with {done.returncode}"


def diagnose(complaint: str, host: HostFacts, program: str = "bwrap") -> Check:
    """The likely cause of the program's `complaint`, and the narrowest fix."""
    if host.wsl1:
        return failed(
            f"WSL 1 has no namespaces ({complaint})", "convert it with `wsl --set-version DISTRO 2`"
        )
    if host.in_container:
        return failed(
            f"Roost is in a container that forbids new namespaces or mounts ({complaint})",
            "run that container as a user other than root, with `--security-opt seccomp=unconfined "
            f"--security-opt apparmor=unconfined --security-opt systempaths=unconfined`; {_OR_HOST} "
            "but the container's",
        )
    if host.apparmor_restricts and not host.root:
        return failed(
            f"AppArmor keeps {program} from using user namespaces, as on Ubuntu 24.04 ({complaint})",
            "allow that for bwrap alone: run scripts/setup, or copy deploy/apparmor/bwrap to /etc/apparmor.d "
            "and load it with `sudo apparmor_parser -r /etc/apparmor.d/bwrap`"
            if program == "bwrap"
            else f"give {program} a profile like deploy/apparmor/bwrap",
        )
    if host.user_namespaces_off and not host.root:
        value = 1 if host.user_namespaces_off.startswith("kernel.") else 10000
        return failed(
            f"this kernel gives ordinary users no user namespaces ({complaint})",
            f"`sudo sysctl {host.user_namespaces_off}={value}`, or run Roost as root",
        )
    return failed(
        f"{program} cannot start a sandbox ({complaint})",
        f"a chroot, a sandbox or a service's restrictions around Roost may forbid namespaces; {_OR_HOST}",
    )


def failed(detail: str, fix: str) -> Check:
    return Check(name="isolation", status="failed", detail=detail, fix=fix)


def _sysctl(name: str) -> str | None:
    try:
        return Path("/proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return None
