"""From a plan to the description of its container, with all in place on the host that this mounts."""

from dataclasses import dataclass
from pathlib import Path

from roost.backends import allowance, furnishing, seccomp
from roost.backends.base import SandboxPlan
from roost.backends.child import guest_command
from roost.backends.containers import binds, interior, limits, owners, root
from roost.backends.containers.engine import Container, Facts
from roost.backends.containers.survey import Survey
from roost.backends.etc import TOOLKIT
from roost.backends.mounting import groundwork
from roost.backends.mounting import layout as layouts
from roost.backends.mounting.layout import PATHS, Bind, Layout
from roost.backends.storage import Storage, identity
from roost.config import Config
from roost.errors import Unsupported
from roost.schema.mounts import absolute
from roost.schema.sandboxes import Environment

_TO_OVERRIDE_MODES = ("DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "SETPCAP")


@dataclass(frozen=True)
class Prepared:
    container: Container
    environment: Environment
    hello: dict[str, object]
    anchors: dict[Path, tuple[int, int] | None]


@dataclass(frozen=True)
class Preparer:
    backend: str
    config: Config
    storage: Storage
    toolkit: Path

    def prepare(
        self, plan: SandboxPlan, facts: Facts, survey: Survey, name: str, *, root_at_work: bool
    ) -> Prepared:
        """This blocks."""
        assert survey.python
        folders, usual = self.storage.folders(plan), owners.usual(self.config)
        user = owners.choose(plan, folders, survey, usual, root_at_work=root_at_work)
        layout = layouts.lay_out(plan, folders, self.storage, in_image=True)
        groundwork.lay(plan, layout, folders, self.storage, user, usual)
        owners.vet(layout, user)
        if plan.root:
            root.open_up(layout)
        environment = Environment(
            backend=self.backend,
            image=survey.image.name,
            devices=list(plan.devices.names),
            cwd=PATHS.workspace,
            paths=PATHS,
            user=user,
            mounts=layout.mounts,
            writable=[mount.path for mount in layout.mounts if mount.writable],
            toolkit=survey.versions,
            enforced=limits.enforced(facts),
            limits=limits.for_commands(plan.settings.limits, self.config, facts),
            lasting=plan.root,
        )
        anchors = {path: identity(path) for path in binds.anchors(layout)}
        capabilities = root.CAPABILITIES if plan.root else _TO_OVERRIDE_MODES if plan.overrides_modes else ()
        uid, gid = (0, 0) if capabilities else (user.uid, user.gid)
        container = Container(
            name,
            survey.image,
            guest_command(survey.python, TOOLKIT),
            uid,
            gid,
            binds=[
                Bind(self.toolkit, TOOLKIT, writable=False),
                *interior.furnish(folders.metadata, environment, survey, plan.attach),
                Bind(folders.tmp, "/var/tmp", writable=True),
                *binds.of(layout, folders.metadata),
            ],
            capabilities=capabilities,
            memory={"/dev/shm": allowance.shared_memory_mb(environment.limits)}
            | {absolute(mount.path): mount.size_mb for mount in layout.memory},
            owner=(user.uid, user.gid),
            limits=limits.with_guest(environment.limits),
            lasting=plan.root,
            devices=plan.devices,
        )
        env = {**interior.variables(environment, survey), **plan.devices.env}
        hello = furnishing.hello(
            environment,
            env,
            self.config,
            identity=(user.uid, user.gid, *plan.devices.groups) if capabilities else None,
            root=root.furnish(folders.metadata, environment, survey, env) if plan.root else None,
            override_modes=plan.overrides_modes,
            seccomp=_filter(plan, layout, survey, facts),
            reserve_threads=limits.RESERVE_THREADS,
        )
        return Prepared(container, environment, hello, anchors)


def _filter(plan: SandboxPlan, layout: Layout, survey: Survey, facts: Facts) -> bytes:
    """On top of the engine's own, which knows nothing of the host's folders."""
    machine = survey.image.machine
    if machine == facts.machine and machine in seccomp.MACHINES:
        # Packages have set-id files. All that root shares is volumes, and it hands those back.
        return seccomp.program(machine) if plan.root else seccomp.for_layout(machine, layout, root=False)
    if layout.shared and not plan.maintenance:
        raise Unsupported(
            f"{layout.shared[0].source} cannot be writable without a system call filter, and Roost has "
            f"none for {survey.image.name}, an image for {machine}",
            hint="use an image for the engine's own kind of machine",
        )
    return b""
