"""From a plan to a running bubblewrap."""

import os
import platform
import posixpath
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio

from roost.backends import allowance, etc, furnishing, seccomp
from roost.backends.base import Ability, Launched, SandboxPlan, guarantees
from roost.backends.bubblewrap import probe, record, root
from roost.backends.bubblewrap.bwrap import Bwrap, filled_pipe
from roost.backends.bubblewrap.guards import STAGE, Guards
from roost.backends.bubblewrap.identity import IDMAP, Identities
from roost.backends.bubblewrap.limits import Limiter
from roost.backends.cgroups import Group
from roost.backends.child import guest_command, spawn
from roost.backends.etc import TOOLKIT
from roost.backends.mounting import groundwork, mountpoints
from roost.backends.mounting import layout as layouts
from roost.backends.mounting.layout import PATHS, Bind, Layout
from roost.backends.programs import SYSTEM_PATH, in_system
from roost.backends.storage import Folders, Storage, remove
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import SandboxFailed, Unsupported
from roost.schema.mounts import MemoryMount, absolute
from roost.schema.network import PROXY_PORT
from roost.schema.sandboxes import BackendReport, Environment, Paths, User

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")


@dataclass
class _Command:
    """A command line, and the descriptors that it names."""

    words: list[str] = field(default_factory=list)
    fds: list[int] = field(default_factory=list)

    def given(self, fd: int) -> int:
        self.fds.append(fd)
        return fd

    def close(self) -> None:
        while self.fds:
            os.close(self.fds.pop())


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, config: Config, storage: Storage, toolkit: Toolkit) -> None:
        self._config = config
        self._storage = storage
        self._toolkit = toolkit
        self._identities = Identities(config.sandbox_uid)
        self._bwrap = Bwrap.find()
        self._limiter = Limiter(config)
        self._limiter.cgroups.clear()
        self._report = probe.examine(self._bwrap, self._limiter, self._identities.default)
        self._root = next((check for check in self._report.checks if check.name == "root"), None)
        self.abilities: frozenset[Ability] = frozenset(
            ["root"] if self._root and self._root.status == "ok" else []
        )

    def examine(self) -> BackendReport:
        return self._report

    def vet(self, plan: SandboxPlan) -> None:
        bwrap = self._usable()
        layouts.check(plan.settings)
        self._limiter.vet(plan)
        if plan.settings.root:
            self._vet_root(plan)
        if "--size" not in bwrap.options and any(
            isinstance(each, MemoryMount) for each in plan.settings.mounts
        ):
            raise Unsupported(f"{bwrap.path} cannot limit a memory mount's size", hint="it takes version 0.7")

    def paths(self, plan: SandboxPlan) -> Paths:
        return PATHS

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        return guarantees(True) | self._limiter.enforced(plan.attach)

    @asynccontextmanager
    async def launch(self, plan: SandboxPlan) -> AsyncIterator[Launched]:
        folders = self._storage.folders(plan)
        command, group = _Command(), self._limiter.cgroups.group(folders.scratch.name)

        def get_ready() -> tuple[Layout, Environment, list[int]]:
            layout, environment = self._prepare(plan, folders)
            self._compose(command, plan, layout, folders, environment.user)
            group.create(environment.limits, self._limiter.disk(plan.attach))
            return layout, environment, [command.given(fd) for fd in group.entrances()]

        try:
            layout, environment, entrances = await anyio.to_thread.run_sync(get_ready)
            async with spawn(command.words, command.fds) as child:
                command.close()
                hello = self._hello(plan, environment, entrances)
                guard = Guards(layout, folders.scratch).ensure if layout.guards or plan.root else None
                yield Launched(child.stream, environment, hello, child.last_words, guard, meter=group)
        finally:
            command.close()
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(_tidy, folders, group)

    def _vet_root(self, plan: SandboxPlan) -> None:
        if self._root and self._root.status != "ok":
            raise Unsupported(self._root.detail, hint=f"leave it out, or {self._root.fix}")
        if self._identities.user(plan.attach).uid == 0:
            raise Unsupported(
                f"the setting root is not safe with {plan.attach}, whose sandbox runs as the host's uid 0",
                hint="leave it out, or give the folder to another user",
            )

    def _hello(self, plan: SandboxPlan, environment: Environment, entrances: list[int]) -> dict[str, object]:
        return furnishing.hello(
            environment,
            _variables(environment),
            self._config,
            identity=(environment.user.uid, environment.user.gid) if os.geteuid() == 0 else None,
            override_modes=plan.overrides_modes,
            cgroups=entrances,
            max_processes=environment.limits.pids if self._limiter.pids_by_rlimit else None,
            root=root.starter(self._toolkit) if plan.root else None,
        )

    def _usable(self) -> Bwrap:
        if self._bwrap and self._report.usable:
            return self._bwrap
        check = self._report.checks[0]
        raise Unsupported(f"the bubblewrap backend cannot run: {check.detail}", hint=check.fix)

    def _prepare(self, plan: SandboxPlan, folders: Folders) -> tuple[Layout, Environment]:
        """Make all that the sandbox will mount."""
        user = self._identities.user(plan.attach)
        if plan.root:
            self._vet_root(plan)
        layout = layouts.lay_out(plan, folders, self._storage)
        self._add_python(layout)
        if plan.root:
            layouts.open_up(layout)
        if user.uid == 0:  # it owns the host's device files, and could change their modes
            for name in _DEVICES:
                layout.guard(f"/dev/{name}", "read_only")

        groundwork.lay(plan, layout, folders, self._storage, user, self._identities.default)
        environment = Environment(
            backend=self.name,
            cwd=PATHS.workspace,
            paths=PATHS,
            user=user,
            mounts=layout.mounts,
            writable=[mount.path for mount in layout.mounts if mount.writable],
            toolkit=self._toolkit.versions,
            enforced=self.enforced(plan),
            limits=self._limiter.limits(plan),
        )
        furnishing.write_metadata(folders.metadata, environment, plan.attach)
        if plan.root:
            root.furnish(folders.metadata, _variables(environment))
        return layout, environment

    def _add_python(self, layout: Layout) -> None:
        """A Python outside /usr appears at its own path, which its build may have baked in."""
        prefix = self._toolkit.python.prefix
        if in_system(prefix):
            return
        if self._config.data_dir.is_relative_to(prefix):
            raise SandboxFailed(
                f"sandboxes need the Python in {prefix}, and Roost's data folder lies in there too",
                hint="move the data folder, or name another Python in sandbox_python",
            )
        layout.binds.append(Bind(prefix, str(prefix), writable=False, foreign=True))
        layout.describe(str(prefix), "system", "the toolkit's Python", writable=False, kept=False)

    def _compose(
        self, command: _Command, plan: SandboxPlan, layout: Layout, folders: Folders, user: User
    ) -> None:
        bwrap, toolkit = self._usable(), self._toolkit
        words = bwrap.isolated() + ["--cap-add", "CAP_DAC_OVERRIDE"] * plan.overrides_modes
        words += bwrap.memory("/dev/shm", allowance.shared_memory_mb(self._limiter.limits(plan)))
        for path in (STAGE, *layout.sealed) if layout.sealed is not None else ():
            words += ["--perms", "0755", "--dir", path]
        for path in (TOOLKIT, etc.METADATA, "/var/tmp"):
            words += _reachable(path, layout)
        words += ["--ro-bind", str(toolkit.folder), TOOLKIT, "--ro-bind", str(toolkit.folder / "etc"), "/etc"]
        for name in etc.LIVE:
            words += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        words += ["--ro-bind", str(folders.metadata), etc.METADATA, "--symlink", "/tmp", "/var/tmp"]
        # Programs tell by it whether processes can have survived. The host's would say that they had.
        (boot_id := folders.scratch / "boot_id").write_text(f"{uuid.uuid4()}\n")
        boot_id.chmod(0o444)
        words += ["--ro-bind", str(boot_id), "/proc/sys/kernel/random/boot_id"]

        mapped = []
        for bind in sorted(layout.binds, key=lambda bind: bind.path):
            fd = command.given(mountpoints.open_folder(bind.source))
            words += _reachable(bind.path, layout)
            if bind.source != toolkit.python.prefix and self._identities.needs_map(bind, user):
                place = folders.scratch / f"mapped-{fd}"
                place.mkdir()
                mapped.append(f"{fd}={place}")
                words += ["--bind" if bind.writable else "--ro-bind", str(place), bind.path]
            else:
                words += bwrap.bind(fd, bind.path, writable=bind.writable)
        for mount in layout.memory:
            words += _reachable(absolute(mount.path), layout) + bwrap.memory(
                absolute(mount.path), mount.size_mb
            )

        for path in ("/proc", "/dev", "/") if user.uid == 0 else ("/dev", "/"):
            words += ["--remount-ro", path]
        rules = seccomp.for_layout(platform.machine(), layout, root=plan.root)
        words += ["--seccomp", str(command.given(filled_pipe(rules))), "--chdir", "/"]
        words += ["--info-fd", str(command.given(record.create(folders.scratch)))]
        words += guest_command(str(toolkit.python.executable), TOOLKIT)
        command.words = [*IDMAP, str(user.uid), str(user.gid), *mapped, "--", *words] if mapped else words


def _variables(environment: Environment) -> dict[str, str]:
    path = f"{TOOLKIT}/sbin:{SYSTEM_PATH}"
    env = furnishing.variables(environment, toolkit=TOOLKIT, metadata=etc.METADATA, path=path)
    return env | furnishing.proxy_variables(f"http://127.0.0.1:{PROXY_PORT}")


def _reachable(path: str, layout: Layout) -> list[str]:
    """Arguments that make the parents of `path`. Those that bubblewrap makes unasked admit only root."""
    return [] if layout.holder(path) else ["--perms", "0755", "--dir", posixpath.dirname(path)]


def _tidy(folders: Folders, group: Group) -> None:
    record.kill_survivor(folders.scratch)
    group.remove()
    mountpoints.clear(folders.scratch)
    remove(folders.scratch)
