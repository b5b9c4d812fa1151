"""Workspaces that live on a computer. Each copy is a folder beneath its root."""

import math
import secrets
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from roost.backends.base import Ability, Condition, Launched, SandboxPlan
from roost.backends.computers.line import Line
from roost.backends.computers.protocol import COPIES, Launch, Tend
from roost.backends.computers.registry import Address, Computers
from roost.backends.host import NOTHING_ENFORCED, needing_isolation
from roost.backends.mounting import layout
from roost.errors import ComputerOffline, InvalidRequest, Unsupported
from roost.schema.computers import Terms
from roost.schema.limits import stated
from roost.schema.sandboxes import BackendReport, Paths, report_on

_NOT_OFFERED = ("mounts", "root")
_OR_ABANDON = "if it is gone for good, `roost computer abandon WS` goes on from the last checkpoint"


class OnComputers:
    name = "computer"
    abilities: frozenset[Ability] = frozenset()
    linger_s = math.inf

    def __init__(self, computers: Computers) -> None:
        self._computers = computers
        self._paths: dict[str, Paths] = {}
        """Of the running sandboxes. Without isolation, they differ from one to the next."""

    def examine(self) -> BackendReport:
        return report_on(self.name, [])

    def vet(self, plan: SandboxPlan) -> None:
        """By the terms that the computer last stated. A launch does it again."""
        settings = plan.settings
        if (name := settings.computer) is None:
            raise InvalidRequest("the backend computer needs the setting computer", hint="name one in it")
        if name not in self._computers:
            raise InvalidRequest(
                f"the server has no computer {name}", hint=f"`roost computer add {name}`; {_OR_ABANDON}"
            )
        layout.check(settings)
        asked = ["attach"] * bool(plan.attach) + [each for each in _NOT_OFFERED if getattr(settings, each)]
        if terms := self._terms(plan):
            _check_room(name, terms)
            lacking = [f"limits.{each}" for each in stated(settings.limits) if not terms.enforced[each]]
            asked += lacking if terms.isolated else needing_isolation(settings)
        if asked:
            raise Unsupported(
                f"the computer {name} cannot honour {', '.join(dict.fromkeys(asked))}",
                hint="leave that out, or give the workspace another backend",
            )

    def paths(self, plan: SandboxPlan) -> Paths:
        return self._paths.get(plan.workspace_id, layout.PATHS)

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        return terms.enforced if (terms := self._terms(plan)) else NOTHING_ENFORCED

    @asynccontextmanager
    async def launch(self, plan: SandboxPlan) -> AsyncIterator[Launched]:
        assert plan.address
        address, settings = Address.parse(plan.address), plan.settings
        line = await self._line_to(address)
        if plan.maintenance:
            task = Launch(folder=address.folder, purpose="skills" if plan.focus else "maintenance")
            async with line.launch(task) as launched:
                yield launched
            return
        self.vet(plan)
        task = Launch(
            folder=address.folder,
            purpose="work",
            limits=settings.limits,
            read_only=settings.read_only,
            hidden=settings.hidden,
        )
        async with line.launch(task) as launched:
            self._paths[plan.workspace_id] = launched.environment.paths
            try:
                yield launched
            finally:
                del self._paths[plan.workspace_id]

    def suits(self, address: str, plan: SandboxPlan) -> bool:
        return Address.parse(address).computer == plan.settings.computer

    async def make(self, plan: SandboxPlan) -> str:
        assert plan.settings.computer
        line = await self._computers.line(plan.settings.computer)
        _check_room(line.name, line.terms)
        # A copy that was abandoned keeps its folder.
        address = Address(line.name, line.mark or "", f"{plan.workspace_id}x{secrets.token_hex(4)}")
        await line.tend(Tend(type="make", folder=address.folder))
        return str(address)

    async def find(self, address: str) -> Condition:
        line = await self._line_to(place := Address.parse(address))
        return "gone" if (await line.tend(Tend(type="find", folder=place.folder))).gone else "there"

    async def destroy(self, address: str) -> None:
        await self._computers.discard(Address.parse(address))

    async def sweep(self, wanted: Collection[str]) -> None:
        """A crash can leave only an empty one, and any other without a record may hold unsaved work."""

    def _terms(self, plan: SandboxPlan) -> Terms | None:
        name = plan.settings.computer
        return self._computers.get(name).terms if name and name in self._computers else None

    async def _line_to(self, address: Address) -> Line:
        try:
            line = await self._computers.line(address.computer)
        except ComputerOffline as error:
            raise ComputerOffline(error.message, hint=f"{error.hint}; {_OR_ABANDON}") from error
        if line.mark != address.mark:
            raise ComputerOffline(
                f"the computer {line.name} now offers {line.terms.root}, without the folder {COPIES} in "
                "which the workspace's files are",
                hint=f"connect it with the root and the flags that it had; {_OR_ABANDON}",
            )
        return line


def _check_room(name: str, terms: Terms) -> None:
    if terms.read_only or terms.commands == "refused":
        raise Unsupported(
            f"no workspace can live on the computer {name}, which "
            + ("is read-only" if terms.read_only else "has no isolation and refuses commands"),
            hint="bind it with the setting computers, or connect it with other flags",
        )
