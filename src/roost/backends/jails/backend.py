"""From a plan to a running jail, but for the words of the program that sets it up."""

import os
import platform
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import anyio

from roost.backends import allowance, etc, furnishing, playwright, seccomp
from roost.backends.base import Ability, Launched, SandboxPlan, guarantees
from roost.backends.cdi import inspection
from roost.backends.cgroups import Group
from roost.backends.child import guest_command, spawn
from roost.backends.etc import TOOLKIT
from roost.backends.jails import devices, record, root, tree
from roost.backends.jails.guards import Guards
from roost.backends.jails.identity import IDMAP, Identities
from roost.backends.jails.limits import Limiter
from roost.backends.mounting import groundwork, mountpoints
from roost.backends.mounting import layout as layouts
from roost.backends.mounting.layout import PATHS, Bind, Layout
from roost.backends.programs import SYSTEM_PATH, in_system
from roost.backends.storage import Folders, Storage, remove
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import SandboxFailed, Unsupported
from roost.sandbox.link import Link
from roost.schema.mounts import absolute
from roost.schema.network import PROXY_PORT
from roost.schema.sandboxes import BackendReport, Environment, Paths, User


@dataclass
class Descriptors:
    """Those that the program inherits."""

    numbers: list[int] = field(default_factory=list)

    def given(self, fd: int) -> int:
        self.numbers.append(fd)
        return fd

    def close(self) -> None:
        while self.numbers:
            os.close(self.numbers.pop())


@dataclass(frozen=True)
class Jail:
    """What the program is to set up, with its own PID, mount, network, IPC and UTS namespaces."""

    layout: Layout
    folders: Folders
    environment: Environment
    steps: list[tree.Step]
    """Those after `tree.system`."""
    identities: dict[str, os.stat_result]
    """Of the folders that were checked, by their paths in the jail."""
    capabilities: list[str]
    rules: bytes
    """The system call filter."""
    entrances: list[int]
    """To its cgroup, which the guest is to inherit."""
    guest: list[str]


class Jails(ABC):
    name: str
    abilities: frozenset[Ability] = frozenset(["devices", "spares"])
    guest_filters = False
    """The program cannot take the system call filter, and so the guest does."""

    def __init__(self, config: Config, storage: Storage, toolkit: Toolkit, limiter: Limiter) -> None:
        self._config = config
        self._storage = storage
        self._toolkit = toolkit
        self._limiter = limiter
        self._identities = Identities(config.sandbox_uid)

    @abstractmethod
    def examine(self) -> BackendReport:
        """Only the first call may take time."""

    @abstractmethod
    def _vet_root(self, plan: SandboxPlan) -> None: ...

    @abstractmethod
    def _command(self, jail: Jail, fds: Descriptors) -> list[str]: ...

    def vet(self, plan: SandboxPlan) -> None:
        self._require()
        layouts.check(plan.settings)
        self._limiter.vet(plan)
        if plan.settings.root:
            self._vet_root(plan)
        if plan.devices.names:
            devices.fit(plan, self._identities.user(plan.attach))

    def paths(self, plan: SandboxPlan) -> Paths:
        return PATHS

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        return guarantees(True) | self._limiter.enforced(plan.attach)

    @asynccontextmanager
    async def launch(self, plan: SandboxPlan) -> AsyncIterator[Launched]:
        folders = self._storage.folders(plan)
        fds, group = Descriptors(), self._limiter.cgroups.group(folders.scratch.name)

        def get_ready() -> tuple[Jail, list[str], dict[str, object]]:
            self._require()
            if plan.settings.desktop:
                playwright.lend(self._toolkit)
            user = self._identities.user(plan.attach)
            fitting = devices.fit(plan, user)
            jail = self._prepare(plan, folders, user, fitting, group, fds)
            return jail, _mapping(jail) + self._command(jail, fds), self._hello(plan, jail, fitting)

        def reassign(new: SandboxPlan) -> None:
            nonlocal folders
            old, wanted = folders, self._storage.folders(new)
            folders = replace(old, scratch=old.scratch.rename(wanted.scratch))
            old.copy.rename(wanted.copy)

        try:
            jail, command, hello = await anyio.to_thread.run_sync(get_ready)
            async with spawn(command, fds.numbers) as child:
                fds.close()
                guarded = jail.layout.guards or plan.root
                yield Launched(
                    child.stream,
                    jail.environment,
                    hello,
                    child.last_words,
                    Guards(jail.layout, folders.scratch).ensure if guarded else None,
                    meter=group,
                    confirm=partial(self._confirm, plan, jail, child.process.pid),
                    reassign=reassign,
                )
        finally:
            fds.close()
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(_tidy, folders, group)

    def _require(self) -> None:
        if (check := self.examine().checks[0]).status == "failed":
            raise Unsupported(f"the {self.name} backend cannot run: {check.detail}", hint=check.fix)

    async def _confirm(self, plan: SandboxPlan, jail: Jail, program: int, link: Link) -> None:
        """`program` is the process that was started."""
        await inspection.confirm(link, plan.devices.nodes, (), hint="check the device on the host")

    def _prepare(
        self,
        plan: SandboxPlan,
        folders: Folders,
        user: User,
        fitting: devices.Fitting,
        group: Group,
        fds: Descriptors,
    ) -> Jail:
        """Make all that the sandbox will mount."""
        toolkit, layout = self._toolkit, self._lay_out(plan, folders, user)
        groundwork.lay(plan, layout, folders, self._storage, user, self._identities.default)
        environment = Environment(
            backend=self.name,
            devices=list(plan.devices.names),
            cwd=PATHS.workspace,
            paths=PATHS,
            user=user,
            mounts=layout.mounts,
            writable=[mount.path for mount in layout.mounts if mount.writable],
            toolkit=toolkit.versions,
            enforced=self.enforced(plan),
            limits=self._limiter.limits(plan),
        )
        furnishing.write_metadata(folders.metadata, environment, plan.attach)
        if plan.root:
            root.furnish(folders.metadata, _variables(environment) | fitting.env)
        settings = fitting.prepare(toolkit.folder / "etc", folders.scratch, folders.tmp)
        mounts = [
            self._mount(bind, folders, user, fds) for bind in sorted(layout.binds, key=lambda b: b.path)
        ]
        steps = [
            tree.Memory("/dev/shm", allowance.shared_memory_mb(environment.limits)),
            *tree.furniture(toolkit.folder, settings, folders),
            *mounts,
            *(tree.Memory(absolute(mount.path), mount.size_mb) for mount in layout.memory),
            *fitting.steps,
        ]
        group.create(environment.limits, self._limiter.disk(plan.attach))
        return Jail(
            layout,
            folders,
            environment,
            steps,
            {step.path: os.fstat(step.fd) for step in mounts if step.fd},
            ["CAP_DAC_OVERRIDE"] * plan.overrides_modes,
            seccomp.for_layout(platform.machine(), layout, root=plan.root),
            [fds.given(fd) for fd in group.entrances()],
            guest_command(str(toolkit.python.executable), TOOLKIT),
        )

    def _lay_out(self, plan: SandboxPlan, folders: Folders, user: User) -> Layout:
        layout = layouts.lay_out(plan, folders, self._storage)
        self._add_python(layout)
        if plan.root:
            self._vet_root(plan)
            layouts.open_up(layout)
        if user.uid == 0:  # it owns the host's device files, and could change their modes
            for path in (*(f"/dev/{name}" for name in tree.DEVICES), *(n.path for n in plan.devices.nodes)):
                layout.guard(path, "read_only")
        return layout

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

    def _mount(self, bind: Bind, folders: Folders, user: User, fds: Descriptors) -> tree.Mount:
        fd, mapped = fds.given(mountpoints.open_folder(bind.source)), None
        if bind.source != self._toolkit.python.prefix and self._identities.needs_map(bind, user):
            (mapped := folders.scratch / f"mapped-{fd}").mkdir()
        return tree.Mount(bind.source, bind.path, bind.writable, fd=fd, mapped=mapped)

    def _hello(self, plan: SandboxPlan, jail: Jail, fitting: devices.Fitting) -> dict[str, object]:
        environment, user = jail.environment, jail.environment.user
        return furnishing.hello(
            environment,
            _variables(environment) | fitting.env,
            self._config,
            identity=(user.uid, user.gid, *plan.devices.groups) if os.geteuid() == 0 else None,
            override_modes=plan.overrides_modes,
            cgroups=jail.entrances,
            max_processes=environment.limits.pids if self._limiter.pids_by_rlimit else None,
            root=root.starter(self._toolkit) if plan.root else None,
            seccomp=jail.rules if self.guest_filters else b"",
        )


def _mapping(jail: Jail) -> list[str]:
    """What goes before the program's command, if folders are to be shown under another owner."""
    user = jail.environment.user
    folders = [
        f"{step.fd}={step.mapped}" for step in jail.steps if isinstance(step, tree.Mount) and step.mapped
    ]
    return [*IDMAP, str(user.uid), str(user.gid), *folders, "--"] if folders else []


def _variables(environment: Environment) -> dict[str, str]:
    path = f"{TOOLKIT}/sbin:{SYSTEM_PATH}"
    env = furnishing.variables(environment, toolkit=TOOLKIT, metadata=etc.METADATA, path=path)
    return env | furnishing.proxy_variables(f"http://127.0.0.1:{PROXY_PORT}")


def _tidy(folders: Folders, group: Group) -> None:
    record.kill_survivor(folders.scratch)
    group.remove()
    mountpoints.clear(folders.scratch)
    remove(folders.scratch)
