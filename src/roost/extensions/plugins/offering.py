"""Plugins as an extension. It goes by what is in memory, and so waits for none of them."""

from functools import lru_cache

from roost.extensions.offers import Offer, Scene, absent
from roost.extensions.plugins.knowledge import Knowledge
from roost.extensions.plugins.plugins import Plugins
from roost.schema.catalog import CatalogEntry, Problem

_SETTING = "settings.extensions.plugins"


class Offering:
    def __init__(self, plugins: Plugins, knowledge: Knowledge) -> None:
        self._plugins = plugins
        self._search_tool = lru_cache(knowledge.tool)

    async def offer(self, scene: Scene) -> Offer:
        binding = scene.workspace.settings.extensions.plugins
        problems, usable = absent("plugins", binding, self._plugins.all), []
        for plugin in (each for each in self._plugins.bound_by(scene.workspace) if scene.admits(each.name)):
            state, error = plugin.condition
            if state not in ("disabled", "unconfigured"):
                usable.append(plugin)
            # Why is the admin's to know: it may quote the configuration, or another workspace's data.
            if error or (state == "disabled" and binding != "all"):
                fate = "has failed" if plugin in usable else f"is {state}"
                problems.append(
                    Problem(path=_SETTING, message=f"the plugin {plugin.name} {fate}", level="warning")
                )
        tools = [tool for each in usable for tool in each.tools]
        if bases := tuple(each.name for each in usable if each.record.manifest.knowledge):
            tools.append(self._search_tool(bases))
        entries = [
            CatalogEntry(name=each.name, description=each.record.manifest.description) for each in usable
        ]
        return Offer(tools, plugins=entries, problems=problems)
