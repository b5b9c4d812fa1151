"""Which tools a caller has: the built-in ones, and those that the workspace adds."""

from roost.catalog.catalog import Agent, Catalog, read_catalog
from roost.extensions.actions import action_tool
from roost.tools.builtin import BUILTIN
from roost.tools.calls import Kit
from roost.tools.tool import AnyTool
from roost.worker.worker import Worker


def tools_of(catalog: Catalog, agent: Agent | None) -> list[AnyTool]:
    builtin = [tool for tool in BUILTIN if agent is None or agent.tools is None or tool.name in agent.tools]
    return [*builtin, *map(action_tool, catalog.offered(agent))]


async def read_kit(worker: Worker, ref: str) -> Kit:
    """For a caller from outside, who is none of the workspace's agents. This starts the sandbox."""
    async with worker.use(ref) as sandbox:
        catalog = await read_catalog(sandbox)
    return Kit.of(sandbox.id, tools_of(catalog, None), catalog.hooks)
