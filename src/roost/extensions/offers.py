"""What each kind of extension is asked, and what it answers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Protocol, Self

from roost.catalog.catalog import Agent, Catalog
from roost.catalog.shapes import suggestion
from roost.schema.catalog import CatalogEntry, McpServerInfo, Problem, SkillInfo
from roost.schema.extensions import Binding
from roost.schema.workspaces import Workspace
from roost.tools.tool import AnyTool


@dataclass(frozen=True)
class Scene:
    """For whom an offer is made."""

    workspace: Workspace
    """The one whose sandbox is worked in, so it may be a private fork. Its settings are those in force."""
    catalog: Catalog
    agent: Agent | None = None
    tool: str | None = None
    """Only this tool is wanted, so nothing else needs to be started or waited for."""
    may_start: bool = True
    """Whoever asks may execute, so the servers that the workspace's files name can be started."""
    prompted: bool = False
    """Roost writes its system prompt. Any other caller learns only what the tools say of themselves."""

    def admits(self, name: str) -> bool:
        """Whether the agent may use this MCP server or plugin."""
        return self.agent is None or self.agent.external is None or name in self.agent.external


@dataclass(frozen=True)
class Offer:
    tools: Sequence[AnyTool] = ()
    skills: Sequence[SkillInfo] = ()
    mcp_servers: Sequence[McpServerInfo] = ()
    plugins: Sequence[CatalogEntry] = ()
    problems: Sequence[Problem] = ()
    """What is declared or bound, and yet not on offer."""
    notes: Sequence[str] = ()
    """Paragraphs for the system prompt."""

    @classmethod
    def of_all(cls, offers: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(**{name: [each for offer in offers for each in getattr(offer, name)] for name in names})


class Extension(Protocol):
    async def offer(self, scene: Scene) -> Offer:
        """What is declared or bound, as far as the agent may use it, always in the same order.

        A run asks before each step, so when nothing has changed this touches neither the database nor the
        sandbox. It waits briefly for what has just been started, and does not raise: what is broken is among
        the problems.
        """


def absent(kind: str, binding: Binding, available: Collection[str]) -> list[Problem]:
    """`kind` is a field of the `extensions` setting. A name in it may be installed later, or be a slip."""
    return [
        Problem(
            path=f"settings.extensions.{kind}",
            message=f"the server has no {name}{suggestion(name, available)}",
        )
        for name in ([] if binding == "all" else binding)
        if name not in available
    ]
