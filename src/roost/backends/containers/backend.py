"""From a plan to a running container. The files stay on the worker's disk, and are mounted."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import anyio

from roost.backends import allowance, hierarchy
from roost.backends.base import Ability, Launched, SandboxPlan, System
from roost.backends.cdi import inspection
from roost.backends.cdi.edits import Edits
from roost.backends.cgroups import Group
from roost.backends.containers import limits, owners, root
from roost.backends.containers.engine import Engine, Facts, Running, Shipping
from roost.backends.containers.handback import Handback
from roost.backends.containers.images import Images
from roost.backends.containers.preparing import Prepared, Preparer
from roost.backends.containers.survey import Survey
from roost.backends.containers.systems import Systems
from roost.backends.mounting import layout as layouts
from roost.backends.mounting import mountpoints
from roost.backends.mounting.layout import PATHS
from roost.backends.storage import Folders, Storage, remove
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import RoostError, Unavailable, Unsupported
from roost.sandbox.link import Link
from roost.schema.limits import Limits, stated
from roost.schema.sandboxes import BackendReport, Check, Paths, report_on


def examine(engine: Engine) -> BackendReport:
    try:
        return report_on(engine.name, engine.probe().checks)
    except RoostError as error:
        failure = Check(name="engine", status="failed", detail=error.message, fix=error.hint)
        return report_on(engine.name, [failure])


class Containers:
    """The engine is left alone until it is asked for, and may be started after the server."""

    def __init__(self, engine: Engine, config: Config, storage: Storage, toolkit: Toolkit) -> None:
        self.name = engine.name
        self.abilities: frozenset[Ability] = frozenset({"image", *engine.offers})
        if isinstance(engine, Shipping):
            self.abilities |= {"system"}
        self._engine = engine
        self._config = config
        self._storage = storage
        self._preparer = Preparer(self.name, config, storage, toolkit.folder)
        self._images = Images(engine, config, toolkit, owners.usual(config))
        notes = config.data.systems / self.name
        self._systems = Systems(engine, notes / "kept")
        self._handback = Handback(engine, notes / "owed", toolkit.folder, self._survey)
        self._facts: Facts | None = None
        self._used = config.data.engines / self.name
        self._swept = False
        self._sweeping = anyio.Lock(fast_acquire=True)

    def examine(self) -> BackendReport:
        return examine(self._engine)

    def vet(self, plan: SandboxPlan) -> None:
        facts = self._probed()
        self._images.choose(plan.settings)
        layouts.check(plan.settings)
        for path in plan.devices.paths:
            layouts.check_device(path, plan)
        holds = self.enforced(plan)
        asked = [f"limits.{name}" for name in stated(plan.settings.limits) if not holds[name]]
        if plan.root and "root" not in self.abilities:
            asked.append("root")
        if asked:
            raise Unsupported(
                f"the {self.name} backend cannot honour {', '.join(asked)}",
                hint="leave that out, or give the workspace another backend",
            )
        allowance.vet_memory_mounts(plan, limits.for_commands(plan.settings.limits, self._config, facts))
        if plan.root:
            root.vet(plan)

    def paths(self, plan: SandboxPlan) -> Paths:
        return PATHS

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        return limits.enforced(self._facts)

    @asynccontextmanager
    async def launch(self, plan: SandboxPlan) -> AsyncIterator[Launched]:
        if self._facts is None:
            await anyio.to_thread.run_sync(self._probed)
        await self._sweep()
        await self._handback.pay(plan.workspace_id)
        survey = await self._survey(self._images.choose(plan.settings), plan)
        folders = self._storage.folders(plan)
        try:
            async with AsyncExitStack() as stack:
                prepared, running = await self._start(stack, plan, folders, survey)
                yield Launched(
                    running.stdio,
                    prepared.environment,
                    prepared.hello,
                    running.last_words,
                    anchors=prepared.anchors,
                    meter=Group(*hierarchy.of_process(running.pid)) if running.pid else None,
                    confirm=partial(_confirm, plan.devices),
                )
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(_tidy, folders)

    def image(self, plan: SandboxPlan) -> str:
        """The toolkit image's own name changes with Roost's version, which must not cost a system."""
        return plan.settings.image or self._config.image or "the toolkit image"

    @asynccontextmanager
    async def export_system(self, plan: SandboxPlan) -> AsyncIterator[System]:
        await self._sweep()
        async with self._systems.export(plan.workspace_id, self.image(plan)) as system:
            yield system

    async def discard_system(self, workspace_id: str) -> bool:
        if (error := await self._handback.pay(workspace_id)) and os.geteuid() != 0:
            raise Unavailable(f"root's files cannot be taken back: {error.message}", hint=error.hint)
        return await self._systems.discard(workspace_id)

    def clear(self) -> None:
        """Remove what a killed server has left, now or else before the first launch. This blocks."""
        if self._used.exists():
            with suppress(RoostError):
                anyio.run(self._clear)

    async def _sweep(self) -> None:
        async with self._sweeping:
            if not self._swept:
                self._used.parent.mkdir(exist_ok=True)
                self._used.touch()
                await self._clear()

    async def _clear(self) -> None:
        await self._engine.sweep(self._systems.names)
        self._swept = True
        await self._handback.pay_all()

    async def _survey(self, image: str, plan: SandboxPlan | None = None) -> Survey:
        facts = self._facts or await anyio.to_thread.run_sync(self._probed)
        usual = limits.with_guest(limits.for_commands(Limits(), self._config, facts))
        return await self._images.get(image, usual, plan)

    async def _start(
        self, stack: AsyncExitStack, plan: SandboxPlan, folders: Folders, survey: Survey
    ) -> tuple[Prepared, Running]:
        if not plan.root:
            prepared = await self._prepare(plan, survey, folders.scratch.name)
            return prepared, await stack.enter_async_context(self._engine.run(prepared.container))
        async with self._systems.starting(plan, self.image(plan), survey) as kept:
            prepared = await self._prepare(plan, kept.survey, kept.name)
            container, user = prepared.container, prepared.environment.user
            await stack.enter_async_context(
                self._handback.owing(plan.workspace_id, container, survey.image.name, user)
            )
            return prepared, await stack.enter_async_context(self._engine.run(container))

    async def _prepare(self, plan: SandboxPlan, survey: Survey, name: str) -> Prepared:
        at_work = plan.workspace_id in self._handback.at_work
        return await anyio.to_thread.run_sync(
            lambda: self._preparer.prepare(plan, self._probed(), survey, name, root_at_work=at_work)
        )

    def _probed(self) -> Facts:
        if self._facts is None:
            try:
                self._facts = self._engine.probe()
            except RoostError as error:
                raise Unsupported(
                    f"the {self.name} backend cannot run: {error.message}",
                    hint=error.hint or "choose another backend",
                ) from error
        return self._facts


async def _confirm(devices: Edits, link: Link) -> None:
    hint = "the engine ignored the request: see that it supports CDI, and reads the specs in cdi_dirs"
    await inspection.confirm(link, devices.nodes, [each.container_path for each in devices.mounts], hint=hint)


def _tidy(folders: Folders) -> None:
    mountpoints.clear(folders.scratch)
    remove(folders.scratch)
