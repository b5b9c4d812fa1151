"""In a cluster, plugins run on the steward alone. This is what they need of the other processes."""

from typing import Protocol

from pydantic import JsonValue

from roost.schema.base import Model


class PluginCall(Model):
    plugin: str
    tool: str
    arguments: dict[str, JsonValue]
    sandbox_id: str
    """The caller's."""


class Peers(Protocol):
    async def call(self, call: PluginCall) -> bytes:
        """Have the steward serve it, once at most. Gives the result as JSON, or raises what was raised."""

    async def spread(self) -> None:
        """Return once every worker has reread the plugins' records."""
