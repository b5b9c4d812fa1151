"""Which tools a caller has: the built-in ones, the workspace's actions, and what extensions offer."""

from collections.abc import Sequence
from dataclasses import replace

from roost.catalog.catalog import read_catalog
from roost.errors import McpServerError
from roost.extensions.actions import action_tool
from roost.extensions.offers import Extension, Offer, Scene
from roost.schema.catalog import Problem
from roost.tools.aiming import builtin_tools
from roost.tools.builtin import DESKTOP
from roost.tools.calls import Kit
from roost.tools.tool import AnyTool
from roost.worker.worker import Worker

MAX_TOOLS = 256
"""Every request to a model carries them all."""


class Kits:
    def __init__(self, worker: Worker, extensions: Sequence[Extension]) -> None:
        self._worker = worker
        self._extensions = extensions

    async def offer(self, scene: Scene) -> Offer:
        """All that there is. Where two tools have one name, the first keeps it."""
        own = Offer(_own_tools(scene))
        if any(tool.name == scene.tool for tool in own.tools):
            return own
        return _capped(Offer.of_all([own, *[await each.offer(scene) for each in self._extensions]]))

    async def survey(
        self, ref: str, *, tool: str | None = None, may_start: bool = True
    ) -> tuple[Scene, Offer]:
        """For a caller from outside, who is none of the workspace's agents. This starts the sandbox."""
        async with self._worker.use(ref) as sandbox:
            catalog = await read_catalog(sandbox)
            scene = Scene(await self._worker.workspace(sandbox.id), catalog, tool=tool, may_start=may_start)
            return scene, await self.offer(scene)

    async def read(self, ref: str, *, tool: str | None = None, may_start: bool = True) -> Kit:
        """The kit of such a caller; or with `tool`, as much of it as that call needs."""
        scene, offer = await self.survey(ref, tool=tool, may_start=may_start)
        if tool and all(each.name != tool for each in offer.tools):
            _explain_absence(tool, offer)
        return Kit.of(scene.workspace.id, offer.tools, scene.catalog.hooks)


def _own_tools(scene: Scene) -> list[AnyTool]:
    agent, settings = scene.agent, scene.workspace.settings
    every = [*builtin_tools(tuple(settings.computers)), *(DESKTOP if settings.desktop else ())]
    builtin = [tool for tool in every if agent is None or agent.tools is None or tool.name in agent.tools]
    return [*builtin, *map(action_tool, scene.catalog.offered(agent))]


def _capped(offer: Offer) -> Offer:
    if len(offer.tools) <= MAX_TOOLS:
        return offer
    message = (
        f"only the first {MAX_TOOLS} of {len(offer.tools)} tools are offered, so none from "
        f"{offer.tools[MAX_TOOLS].name} on; bind fewer MCP servers, or choose their tools with `include`"
    )
    problem = Problem(path="tools", message=message, level="warning")
    return replace(offer, tools=offer.tools[:MAX_TOOLS], problems=[*offer.problems, problem])


def _explain_absence(tool: str, offer: Offer) -> None:
    """Only the server whose tool this would be is on offer."""
    for server in (each for each in offer.mcp_servers if each.error):
        said = f"\nThe end of its stderr:\n{server.stderr.strip()}" if server.stderr.strip() else ""
        raise McpServerError(
            f"the MCP server {server.name} has failed: {server.error}{said}",
            hint="`roost mcp-server status` shows how it fares",
        )
