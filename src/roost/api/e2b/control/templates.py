"""Templates. Each is a runtime, or a workspace's snapshot."""

from typing import NamedTuple

from roost.api.services import Services
from roost.workspaces.layers import Layer


class Template(NamedTuple):
    id: str
    runtime: str
    settings: Layer
    """Those that a sandbox of it begins with."""


async def resolve(server: Services, ref: str) -> Template:
    """Raises NotFound."""
    runtime = await server.runtimes.get(ref)
    equipped = await server.packages.equip(runtime)
    return Template(runtime.name, equipped.name, equipped.settings)
