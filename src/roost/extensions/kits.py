"""Which tools a caller has: the built-in ones, the workspace's actions, and what extensions offer."""

from collections.abc import Sequence

import anyio

from roost.catalog.catalog import Agent, Catalog, read_catalog
from roost.extensions.actions import action_tool
from roost.extensions.offers import Extension, Offer, Scene
from roost.tools.builtin import BUILTIN
from roost.tools.calls import Kit
from roost.tools.tool import AnyTool
from roost.worker.worker import Worker

PATIENCE_S = 10
"""How long a list of tools waits for servers that are starting."""


class Kits:
    def __init__(self, worker: Worker, extensions: Sequence[Extension]) -> None:
        self._worker = worker
        self._extensions = extensions

    async def offer(self, scene: Scene) -> Offer:
        """All that there is. Where two tools have one name, the first keeps it."""
        own = Offer(_own_tools(scene.catalog, scene.agent))
        if any(tool.name == scene.tool for tool in own.tools):
            return own
        if not scene.wait_s:
            return Offer.of_all([own, *[await each.offer(scene) for each in self._extensions]])
        offers = [Offer()] * len(self._extensions)

        async def ask(place: int, extension: Extension) -> None:
            offers[place] = await extension.offer(scene)

        async with anyio.create_task_group() as tasks:
            for place, extension in enumerate(self._extensions):
                tasks.start_soon(ask, place, extension)
        return Offer.of_all([own, *offers])

    async def survey(
        self, ref: str, *, tool: str | None = None, wait_s: float = PATIENCE_S
    ) -> tuple[Scene, Offer]:
        """For a caller from outside, who is none of the workspace's agents. This starts the sandbox."""
        async with self._worker.use(ref) as sandbox:
            catalog = await read_catalog(sandbox)
            scene = Scene(await self._worker.workspace(sandbox.id), catalog, tool=tool, wait_s=wait_s)
            return scene, await self.offer(scene)

    async def read(self, ref: str, *, tool: str | None = None) -> Kit:
        """The kit of such a caller; or with `tool`, as much of it as that call needs."""
        scene, offer = await self.survey(ref, tool=tool)
        return Kit.of(scene.workspace.id, offer.tools, scene.catalog.hooks)


def _own_tools(catalog: Catalog, agent: Agent | None) -> list[AnyTool]:
    builtin = [tool for tool in BUILTIN if agent is None or agent.tools is None or tool.name in agent.tools]
    return [*builtin, *map(action_tool, catalog.offered(agent))]
