"""From a plan to a running container. The files stay on the worker's disk, and are mounted."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from roost.backends import allowance, furnishing, hierarchy, seccomp
from roost.backends.base import Ability, Launched, SandboxPlan, guarantees
from roost.backends.cgroups import Group
from roost.backends.child import guest_command
from roost.backends.containers import binds, interior
from roost.backends.containers.engine import Container, Engine, Facts
from roost.backends.containers.images import Images
from roost.backends.containers.survey import Survey
from roost.backends.etc import TOOLKIT
from roost.backends.mounting import groundwork, mountpoints
from roost.backends.mounting import layout as layouts
from roost.backends.mounting.layout import PATHS, Bind, Layout
from roost.backends.storage import Folders, Storage, identity, remove
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import RoostError, Unsupported
from roost.schema.limits import Limits
from roost.schema.mounts import HostMount, absolute
from roost.schema.sandboxes import BackendReport, Check, Environment, Paths, User

_GUESTS_OWN_LIMITS = ("disk_mb", "files")
# An engine's limits cover the guest too, and a workspace's are for its commands.
_GUESTS_SHARE = {"memory_mb": 24, "pids": 32}
_RESERVE_THREADS = 8
_TO_OVERRIDE_MODES = ("DAC_OVERRIDE", "SETUID", "SETGID", "SETPCAP")


def examine(engine: Engine) -> BackendReport:
    try:
        return BackendReport.of(engine.name, engine.probe().checks)
    except RoostError as error:
        failure = Check(name="engine", status="failed", detail=error.message, fix=error.hint)
        return BackendReport.of(engine.name, [failure])


@dataclass(frozen=True)
class _Prepared:
    container: Container
    environment: Environment
    hello: dict[str, object]
    anchors: dict[Path, tuple[int, int] | None]


class Containers:
    """The engine is left alone until it is asked for, and may be started after the server."""

    def __init__(self, engine: Engine, config: Config, storage: Storage, toolkit: Toolkit) -> None:
        self.name = engine.name
        self.abilities: frozenset[Ability] = frozenset(["image"])
        self._engine = engine
        self._config = config
        self._storage = storage
        self._toolkit = toolkit
        ids = (config.sandbox_uid,) * 2 if os.geteuid() == 0 else (os.geteuid(), os.getegid())
        self._usual = _user(*ids)
        self._images = Images(engine, config, toolkit, self._usual)
        self._facts: Facts | None = None
        self._used = config.data.engines / self.name
        self._swept = False
        self._sweeping = anyio.Lock(fast_acquire=True)

    def examine(self) -> BackendReport:
        return examine(self._engine)

    def vet(self, plan: SandboxPlan) -> None:
        self._probed()
        self._images.choose(plan.settings.image)
        layouts.check(plan.settings)
        holds = self.enforced(plan)
        asked = [f"limits.{name}" for name in plan.settings.limits.given if not holds[name]]
        if asked := asked + ["root"] * plan.settings.root:
            raise Unsupported(
                f"the {self.name} backend cannot honour {', '.join(asked)}",
                hint="leave that out, or give the workspace the bubblewrap backend",
            )
        allowance.vet_memory_mounts(plan, self._limits(plan))

    def paths(self, plan: SandboxPlan) -> Paths:
        return PATHS

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        held = {*_GUESTS_OWN_LIMITS, *(self._facts.limits if self._facts else ())}
        return guarantees(True) | {
            name: name in held for name in (*Limits.model_fields, "io_mbps_cached_writes")
        }

    @asynccontextmanager
    async def launch(self, plan: SandboxPlan) -> AsyncIterator[Launched]:
        if self._facts is None:
            await anyio.to_thread.run_sync(self._probed)
        await self._sweep()
        usual = Limits().over(self._default_limits(), self.enforced(plan))
        survey = await self._images.get(
            self._images.choose(plan.settings.image), _with_guest(usual), plan.on_progress
        )
        folders = self._storage.folders(plan)
        try:
            prepared = await anyio.to_thread.run_sync(self._prepare, plan, folders, survey)
            async with self._engine.run(prepared.container) as running:
                yield Launched(
                    running.stdio,
                    prepared.environment,
                    prepared.hello,
                    running.last_words,
                    anchors=prepared.anchors,
                    meter=Group(*hierarchy.of_process(running.pid)) if running.pid else None,
                )
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(_tidy, folders)

    def clear(self) -> None:
        """Remove what a killed server has left, now or else before the first launch. This blocks."""
        if self._used.exists():
            with suppress(RoostError):
                anyio.run(self._engine.sweep)
                self._swept = True

    async def _sweep(self) -> None:
        async with self._sweeping:
            if not self._swept:
                self._used.parent.mkdir(exist_ok=True)
                self._used.touch()
                await self._engine.sweep()
                self._swept = True

    def _probed(self) -> Facts:
        if self._facts is None:
            try:
                self._facts = self._engine.probe()
            except RoostError as error:
                raise Unsupported(
                    f"the {self.name} backend cannot run: {error.message}", hint=error.hint
                ) from error
        return self._facts

    def _default_limits(self) -> Limits:
        return allowance.defaults(self._config, self._probed().memory_bytes)

    def _limits(self, plan: SandboxPlan) -> Limits:
        return plan.settings.limits.over(self._default_limits(), self.enforced(plan))

    def _prepare(self, plan: SandboxPlan, folders: Folders, survey: Survey) -> _Prepared:
        assert survey.python
        user = self._user(plan, folders, survey)
        layout = layouts.lay_out(plan, folders, self._storage, in_image=True)
        groundwork.lay(plan, layout, folders, self._storage, user, self._usual)
        _vet_owners(layout, user)
        environment = Environment(
            backend=self.name,
            image=survey.image.name,
            cwd=PATHS.workspace,
            paths=PATHS,
            user=user,
            mounts=layout.mounts,
            writable=[mount.path for mount in layout.mounts if mount.writable],
            toolkit=survey.versions,
            enforced=self.enforced(plan),
            limits=self._limits(plan),
        )
        anchors = {path: identity(path) for path in binds.anchors(layout)}
        starts_as = _user(0, 0) if plan.overrides_modes else user
        container = Container(
            folders.scratch.name,
            survey.image,
            guest_command(survey.python, TOOLKIT),
            starts_as.uid,
            starts_as.gid,
            binds=[
                Bind(self._toolkit.folder, TOOLKIT, writable=False),
                *interior.furnish(folders.metadata, environment, survey, plan.attach),
                Bind(folders.tmp, "/var/tmp", writable=True),
                *binds.of(layout, folders.metadata),
            ],
            capabilities=_TO_OVERRIDE_MODES if plan.overrides_modes else (),
            memory={"/dev/shm": allowance.shared_memory_mb(environment.limits)}
            | {absolute(mount.path): mount.size_mb for mount in layout.memory},
            limits=_with_guest(environment.limits),
        )
        hello = furnishing.hello(
            environment,
            interior.variables(environment, survey),
            self._config,
            identity=(user.uid, user.gid) if plan.overrides_modes else None,
            override_modes=plan.overrides_modes,
            seccomp=self._filter(plan, layout, survey),
            reserve_threads=_RESERVE_THREADS,
        )
        return _Prepared(container, environment, hello, anchors)

    def _user(self, plan: SandboxPlan, folders: Folders, survey: Survey) -> User:
        """The server's user. Under root, the owner of the host's folder that it writes to, if any."""
        if os.geteuid() != 0:
            return _user(*survey.owner)
        written = [
            each.source for each in plan.settings.mounts if isinstance(each, HostMount) and not each.read_only
        ]
        in_use = folders.home if plan.maintenance and folders.home.exists() else None  # by a sandbox, perhaps
        if (decisive := plan.attach or in_use or next(iter(written), None)) is None:
            return self._usual
        owner = os.stat(decisive)
        return _user(owner.st_uid, owner.st_gid or (self._usual.gid if owner.st_uid else 0))

    def _filter(self, plan: SandboxPlan, layout: Layout, survey: Survey) -> bytes:
        """On top of the engine's own, which knows nothing of the host's folders."""
        machine = survey.image.machine
        if machine == self._probed().machine and machine in seccomp.MACHINES:
            return seccomp.for_layout(machine, layout, root=False)
        if layout.shared and not plan.maintenance:
            raise Unsupported(
                f"{layout.shared[0].source} cannot be writable without a system call filter, and Roost has "
                f"none for {survey.image.name}, an image for {machine}",
                hint="use an image for the engine's own kind of machine",
            )
        return b""


def _user(uid: int, gid: int) -> User:
    return User(name="user", uid=uid, gid=gid)


def _with_guest(limits: Limits) -> Limits:
    given = limits.given
    return limits.model_copy(
        update={name: given[name] + more for name, more in _GUESTS_SHARE.items() if name in given}
    )


def _vet_owners(layout: Layout, user: User) -> None:
    for bind in layout.shared if os.geteuid() == 0 else ():
        if bind.source.stat().st_uid != user.uid:
            raise Unsupported(
                f"{bind.source} belongs to another user than the sandbox's (uid {user.uid}), and a container "
                "cannot map owners",
                hint="mount it read-only, give it to that user, or run Roost as its owner",
            )


def _tidy(folders: Folders) -> None:
    mountpoints.clear(folders.scratch)
    remove(folders.scratch)
