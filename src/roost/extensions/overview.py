"""A catalog as callers see it: without prompts, commands, URLs and keys."""

from collections.abc import Iterable

from roost.extensions.offers import Offer, Scene
from roost.schema.catalog import ActionInfo, AgentInfo, HookInfo, ModelInfo, WorkspaceCatalog
from roost.schema.hooks import Hook, HookSource


def overview(scene: Scene, offer: Offer) -> WorkspaceCatalog:
    catalog = scene.catalog
    agents = [
        AgentInfo(
            name=agent.name,
            description=agent.description,
            mode=agent.mode,
            model=agent.model,
            tools=_listed(agent.tools),
            actions=_listed(agent.actions),
            skills=_listed(agent.skills),
            external=_listed(agent.external),
            switch=list(agent.switch),
            subagents=list(agent.subagents),
        )
        for agent in catalog.agents.values()
    ]
    models = [
        ModelInfo(
            name=name,
            description=model.description or f"{model.provider}:{model.name}",
            provider=model.provider,
            context_window=model.context_window,
        )
        for name, model in catalog.models.items()
    ]
    aliases = [
        ModelInfo(name=name, description=f"an alias of {alias.ref}", alias_of=alias.ref)
        for name, alias in catalog.aliases.items()
    ]
    actions = [
        ActionInfo(
            name=action.name,
            description=action.description,
            tool=action.tool_name if action.offered else None,
            direct=action.direct,
            input_schema=action.input.schema,
        )
        for action in catalog.actions.values()
    ]
    return WorkspaceCatalog(
        default_agent=catalog.default_agent,
        agents=agents,
        models=models + aliases,
        skills=list(offer.skills),
        mcp_servers=list(offer.mcp_servers),
        plugins=list(offer.plugins),
        actions=actions,
        hooks=_hooks(catalog.hooks, "workspace") + _hooks(scene.workspace.settings.hooks, "operator"),
        tools=[tool.info for tool in offer.tools],
        problems=[*catalog.problems, *offer.problems],
    )


def _listed(names: frozenset[str] | None) -> list[str] | None:
    return None if names is None else sorted(names)


def _hooks(hooks: Iterable[Hook], source: HookSource) -> list[HookInfo]:
    return [
        HookInfo(
            name=hook.name,
            description=hook.description,
            source=source,
            events=hook.events,
            matcher=hook.matcher,
            handler=hook.handler.type,
        )
        for hook in hooks
    ]
