"""Which agent is at work, and what follows from that: its model, its prompt, its tools and its limits."""

import difflib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from roost.catalog.catalog import Agent, Catalog, Policy
from roost.engine import prompt
from roost.engine.models.model import Model, Models
from roost.errors import InvalidRequest
from roost.extensions.kits import Kits
from roost.extensions.offers import Offer, Scene
from roost.extensions.skills.listing import listing
from roost.schema.sandboxes import Environment
from roost.schema.sessions import RunLimits, Session
from roost.schema.workspaces import Workspace
from roost.tools.calls import Kit
from roost.tools.tool import AnyTool

_USUAL_NAME = "default"


@dataclass(frozen=True)
class Role:
    agent: Agent | None
    model: Model
    prompt: str
    kit: Kit

    @property
    def name(self) -> str | None:
        return self.agent.name if self.agent else None

    @cached_property
    def policy(self) -> Policy:
        return self.agent.policy if self.agent else Policy()

    @cached_property
    def limits(self) -> RunLimits:
        policy = self.policy
        return RunLimits.model_construct(
            max_steps=policy.max_steps, timeout_s=policy.run_timeout_seconds, max_tokens=policy.max_tokens
        )


@dataclass(frozen=True)
class Stage:
    """What a run found when it began, or was resumed."""

    session: Session
    catalog: Catalog
    environment: Environment


class Roles:
    """Those of one run. Its catalog stays as it was, while what is bound, or has started, can change."""

    def __init__(
        self,
        stage: Stage,
        models: Models,
        kits: Kits,
        directives: Callable[[Agent | None], Sequence[AnyTool]],
        warn: Callable[[str], Awaitable[None]],
    ) -> None:
        self._stage = stage
        self._models = models
        self._kits = kits
        self._directives = directives
        self._warn = warn
        self._known: dict[str | None, tuple[Offer, Role]] = {}
        self._told: set[str] = set()

    async def of(self, switched_to: str | None, workspace: Workspace) -> Role:
        session, catalog = self._stage.session, self._stage.catalog
        agent = find_agent(catalog, switched_to or session.agent, delegated=bool(session.parent_run_id))
        known = self._known.get(switched_to)
        offer = await self._kits.offer(Scene(workspace, catalog, agent, prompted=True))
        if known and known[0] == offer:
            return known[1]
        for problem in map(str, offer.problems):
            if problem not in self._told and not session.parent_run_id:
                self._told.add(problem)
                await self._warn(problem)
        role = await self._cast(agent, offer, workspace)
        self._known[switched_to] = offer, role
        return role

    async def _cast(self, agent: Agent | None, offer: Offer, workspace: Workspace) -> Role:
        session, catalog = self._stage.session, self._stage.catalog
        ref = session.model or (agent.model if agent else None)
        model = await self._models.of(ref, catalog, workspace)
        environment = prompt.describe(self._stage.environment, workspace, session.scope)
        text = catalog.compose(
            agent,
            model=ref or model.name,
            base=prompt.BASE,
            environment=environment,
            skills=listing(offer.skills),
            notes=offer.notes,
        )
        tools = [*offer.tools, *self._directives(agent)]
        return Role(agent, model, text, Kit.of(workspace.id, tools, catalog.hooks))


def find_agent(catalog: Catalog, name: str | None, *, delegated: bool) -> Agent | None:
    """None is the plain agent. That never stands in for one whose file is broken: it could do more."""
    name = name or catalog.default_agent or (_USUAL_NAME if _USUAL_NAME in catalog.agents else None)
    if name is None:
        return None
    if (agent := catalog.agents.get(name)) is None:
        raise InvalidRequest(f"the workspace has no usable agent {name!r}", hint=_why_not(catalog, name))
    if agent.mode == ("primary" if delegated else "subagent"):
        what = "be given a task" if delegated else "lead a session"
        raise InvalidRequest(
            f"the agent {name} has the mode {agent.mode}, so it cannot {what}",
            hint="with the mode all, it can do both",
        )
    return agent


def _why_not(catalog: Catalog, name: str) -> str:
    for problem in catalog.problems:
        if problem.level == "error" and problem.path.lower().endswith(f"/agents/{name}.md".lower()):
            return f"{problem.path}: {problem.message}"
    if near := difflib.get_close_matches(name.lower(), catalog.agents, n=1):
        return f"did you mean {near[0]}?"
    return f"it has {', '.join(catalog.agents)}" if catalog.agents else "declare one in .roost/agents/NAME.md"
