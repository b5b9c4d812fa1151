"""Which limits hold on this machine, and by what means."""

import os
import platform
import re
from pathlib import Path

from roost.backends import allowance
from roost.backends.base import SandboxPlan
from roost.backends.cgroups import Cgroups, disk_of
from roost.config import Config
from roost.errors import Unsupported
from roost.schema.limits import Limits, laid_over, stated
from roost.schema.sandboxes import Check

_DELEGATE = "give Roost a cgroup of its own: `systemd-run --user --scope -p Delegate=yes roost serve`"


class Limiter:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.cgroups = Cgroups(config)
        self._defaults = allowance.defaults(config, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        # Since 5.14 each user namespace has its own count for RLIMIT_NPROC.
        release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
        self.pids_by_rlimit = not self.cgroups.enforces("pids") and os.geteuid() != 0 and release >= (5, 14)

    def disk(self, attach: Path | None) -> str | None:
        return disk_of(attach or self._config.data_dir)

    def enforced(self, attach: Path | None) -> dict[str, bool]:
        holds = {name: self.cgroups.enforces(name) for name in Limits.model_fields} | {
            "disk_mb": True,
            "files": True,
        }
        holds["pids"] |= self.pids_by_rlimit
        holds["io_mbps"] = holds["io_mbps"] and self.disk(attach) is not None
        # Version 1 does not know whose the pages are that the kernel writes back.
        return holds | {"io_mbps_cached_writes": holds["io_mbps"] and self.cgroups.unified}

    def limits(self, plan: SandboxPlan) -> Limits:
        return laid_over(plan.settings.limits, self._defaults, self.enforced(plan.attach))

    def vet(self, plan: SandboxPlan) -> None:
        if not (stated(plan.settings.limits) or plan.settings.mounts):  # then the disk need not be looked up
            return
        holds = self.enforced(plan.attach)
        if missing := [name for name in stated(plan.settings.limits) if not holds[name]]:
            no_disk = missing == ["io_mbps"] and self.cgroups.enforces("io_mbps")
            raise Unsupported(
                f"this host cannot enforce {', '.join(f'limits.{name}' for name in missing)}: "
                + ("its file system lies on no single disk" if no_disk else "the server has no such cgroup"),
                hint="leave that out" if no_disk else f"leave that out, or {_DELEGATE}",
            )
        allowance.vet_memory_mounts(plan, self.limits(plan))

    def check(self) -> Check:
        holds = self.enforced(None)
        wanted = ["cpus", "memory_mb", "pids", *stated(self._config.default_limits)]
        if missing := [name for name in holds if name in wanted and not holds[name]]:
            detail = f"limits on {', '.join(missing)} cannot be enforced here"
            return Check(name="limits", status="warning", detail=detail, fix=_DELEGATE)
        names = ", ".join(name for name in Limits.model_fields if holds[name])
        return Check(name="limits", status="ok", detail=f"{names}, with cgroups v{1 + self.cgroups.unified}")
