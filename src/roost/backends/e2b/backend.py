"""One remote sandbox for each copy. Its files go when it goes, and it goes unless it is extended."""

import logging
import secrets
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import anyio

from roost.backends.base import Ability, Condition, Launched, SandboxPlan, guarantees
from roost.backends.e2b.service import Service
from roost.backends.remote.outpost import PATHS, PROXY_PORT, Outpost, Survey
from roost.config import Config
from roost.errors import InvalidConfig, RoostError, Unsupported
from roost.schema.base import now
from roost.schema.limits import Limits, stated
from roost.schema.sandboxes import BackendReport, Check, Paths, report_on

logger = logging.getLogger(__name__)

_NOT_OFFERED = ("read_only", "hidden", "mounts", "root", "desktop")
_GUESTS_OWN_LIMITS = ("disk_mb", "files")
_KILL_S = 10


def examine(config: Config) -> BackendReport:
    """The service is not asked: a server must start while it is down."""
    try:
        detail = f"the template {config.e2b_template} at {Service(config).url}"
        check = Check(name="service", status="ok", detail=detail)
    except InvalidConfig as error:
        check = Check(name="service", status="failed", detail=error.message, fix=error.hint)
    return report_on("e2b", [check])


class E2b:
    name = "e2b"
    abilities: frozenset[Ability] = frozenset()

    def __init__(self, config: Config) -> None:
        self._config = config
        self._service = Service(config)
        self._labels = {"roost_owner": config.data.owner()}
        self._process = secrets.token_hex(8)
        self._outposts: dict[str, Outpost] = {}
        self._survey: Survey | None = None
        self.linger_s = self._silence_s = config.e2b_timeout_s / 10
        self._extend_every_s = config.e2b_timeout_s / 20
        self._time_to_flush_s = config.e2b_timeout_s / 3

    def examine(self) -> BackendReport:
        return examine(self._config)

    def vet(self, plan: SandboxPlan) -> None:
        settings = plan.settings
        asked = ["attach"] * bool(plan.attach) + [name for name in _NOT_OFFERED if getattr(settings, name)]
        asked += [f"limits.{name}" for name in stated(settings.limits) if name not in _GUESTS_OWN_LIMITS]
        if any(each.port == PROXY_PORT for each in settings.network.forward):
            asked.append(f"network.forward on port {PROXY_PORT}")
        if asked:
            raise Unsupported(
                f"the e2b backend cannot honour {', '.join(asked)}",
                hint="leave that out, or give the workspace the bubblewrap backend",
            )

    def paths(self, plan: SandboxPlan) -> Paths:
        return PATHS

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        limits = {
            name: name in _GUESTS_OWN_LIMITS for name in (*Limits.model_fields, "io_mbps_cached_writes")
        }
        return guarantees(True) | {"syscalls": False} | limits

    @asynccontextmanager
    async def launch(self, plan: SandboxPlan) -> AsyncIterator[Launched]:
        assert plan.address
        outpost, expiring = await self._outpost(plan.address), anyio.Event()
        async with (
            outpost.launch(plan, self.name, self.enforced(plan)) as launched,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(self._keep_alive, plan.address, expiring)
            yield replace(launched, expiring=expiring)
            tasks.cancel_scope.cancel()

    def suits(self, address: str, plan: SandboxPlan) -> bool:
        return True

    async def make(self, plan: SandboxPlan) -> str:
        labels = self._labels | {"roost_workspace": plan.workspace_id, "roost_process": self._process}
        machine = await self._service.create(labels)
        try:
            # Only a sandbox in which nothing has run yet may speak for the template.
            self._survey = self._survey or await Survey.of(machine)
            outpost = self._outposts[machine.id] = Outpost(
                machine, self._config, self._silence_s, self._survey
            )
            await outpost.prepare()
        except BaseException:
            await self.destroy(machine.id)
            raise
        return machine.id

    async def find(self, address: str) -> Condition:
        left_s = await self._extend(address)
        try:
            if left_s is None or not await (await self._outpost(address)).is_intact():
                return "gone"
        except RoostError:
            self._outposts.pop(address, None)  # someone may have paused it, and connecting resumes it
            raise
        return "expiring" if left_s < self._time_to_flush_s else "there"

    async def destroy(self, address: str) -> None:
        self._outposts.pop(address, None)
        with anyio.move_on_after(_KILL_S, shield=True):
            try:
                await self._service.kill(address)
            except RoostError as error:
                logger.warning("%s; it is left to expire", error.message)

    async def sweep(self, wanted: Collection[str]) -> None:
        for each in await self._service.list(self._labels):
            if each.sandbox_id not in wanted and each.metadata.get("roost_process") != self._process:
                await self.destroy(each.sandbox_id)

    async def _outpost(self, address: str) -> Outpost:
        if address not in self._outposts:
            machine = await self._service.connect(address)
            self._outposts.setdefault(address, Outpost(machine, self._config, self._silence_s))
        return self._outposts[address]

    async def _extend(self, address: str) -> float | None:
        """How long it then has left; None if it is gone. The service may refuse, or silently grant less."""
        with suppress(RoostError):
            await self._service.extend(address)
        deadline = await self._service.deadline(address, self._labels)
        return (deadline - now()).total_seconds() if deadline else None

    async def _keep_alive(self, address: str, expiring: anyio.Event) -> None:
        ends_at = anyio.current_time() + self._config.e2b_timeout_s
        while True:
            await anyio.sleep(self._extend_every_s)
            with suppress(RoostError), anyio.move_on_after(self._time_to_flush_s / 4):
                if (left_s := await self._extend(address)) is None:
                    return  # its stream tells
                ends_at = anyio.current_time() + left_s
            if ends_at - anyio.current_time() < self._time_to_flush_s:
                expiring.set()
