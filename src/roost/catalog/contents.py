"""What a workspace declares, ready for use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from roost.catalog.actions import Action
from roost.catalog.agents import Agent
from roost.catalog.instructions import Instructions
from roost.catalog.mcp_servers import DeclaredServer
from roost.catalog.models import Alias, ModelDefinition, resolve
from roost.catalog.prompts import Prompts
from roost.catalog.skills import DeclaredSkill
from roost.catalog.sources import ROOST
from roost.masking import mask
from roost.schema.catalog import Problem
from roost.schema.hooks import Hook

MEMORY = "memory/MEMORY.md"
MAX_MEMORY = 20_000


@dataclass(frozen=True)
class Catalog:
    instructions: Instructions | None = None
    memory: str = ""
    memory_path: str = f"{ROOST}/{MEMORY}"
    keeps_memory: bool = True
    auto_compact: bool = True
    default_agent: str | None = None
    """It is not among `agents` if its file is broken or missing."""
    agents: Mapping[str, Agent] = field(default_factory=dict)
    models: Mapping[str, ModelDefinition] = field(default_factory=dict)
    aliases: Mapping[str, Alias] = field(default_factory=dict)
    actions: Mapping[str, Action] = field(default_factory=dict)
    hooks: Sequence[Hook] = ()
    mcp_servers: Mapping[str, DeclaredServer] = field(default_factory=dict)
    skills: Mapping[str, DeclaredSkill] = field(default_factory=dict)
    prompts: Prompts = field(default_factory=Prompts)
    problems: Sequence[Problem] = ()

    def model(self, ref: str) -> ModelDefinition | str:
        """A definition; or for the server to resolve, `provider:name`, `default` or an unknown name."""
        return resolve(ref, self.aliases, self.models)

    def offered(self, agent: Agent | None) -> list[Action]:
        """The actions that a model may call as `agent`."""
        allowed = self.actions if agent is None or agent.actions is None else agent.actions
        return [action for action in self.actions.values() if action.offered and action.name in allowed]

    def compose(
        self,
        agent: Agent | None,
        *,
        model: str,
        base: str,
        environment: str,
        skills: str = "",
        notes: Sequence[str] = (),
    ) -> str:
        """The system prompt. It changes only with the files, so providers can cache it.

        `model` is a ref or `provider:name`, and `base` stands unless `prompts.yaml` has its own.
        """
        segments = {
            "base": base if self.prompts.base is None else self.prompts.base,
            "llm_optimized": self._for_model(model, agent),
            "agent": agent.prompt if agent else "",
            "agent_switches": self._others(
                "Agents that `switch_agent` hands over to", agent.switch if agent else ()
            ),
            "subagents": self._others(
                "Subagents that `delegate` gives tasks to", agent.subagents if agent else ()
            ),
            "skills": skills,
            "actions": _listing(
                "This workspace's actions, which are among your tools",
                ((action.tool_name, action.description) for action in self.offered(agent)),
            ),
            "environment": "\n\n".join([environment + self._on_notes(agent), *notes]),
            "instructions": self._instructions(),
            "memory": self.memory and f"# Your notes, from {self.memory_path}\n\n{self.memory}",
        }
        parts = (segments.get(name, "").strip() for name in self.prompts.order)
        return mask("\n\n".join(filter(None, parts)))  # a command may have saved a secret in the notes

    def _for_model(self, ref: str, agent: Agent | None) -> str:
        model, texts = self.model(ref), self.prompts.for_models
        own = agent.model if agent and agent.model and self.model(agent.model) in (model, "default") else None
        for name in (ref, own, *(name for name in texts if self.model(name) == model)):
            if name and name in texts:
                return texts[name]
        provider = model.partition(":")[0] if isinstance(model, str) else model.provider
        return self.prompts.for_providers.get(provider, "")

    def _others(self, title: str, names: Iterable[str]) -> str:
        return _listing(title, ((name, self.agents[name].description) for name in names))

    def _on_notes(self, agent: Agent | None) -> str:
        can_write = agent is None or agent.tools is None or agent.tools & {"write", "edit", "exec"}
        if not (self.keeps_memory and can_write):
            return ""
        return (
            f"\n- Keep what later sessions should know in {self.memory_path}, briefly. "
            f"Every run is shown its first {MAX_MEMORY:,} characters."
        )

    def _instructions(self) -> str:
        parts = []
        if (found := self.instructions) and found.text:
            parts.append(f"# The project's instructions, from {found.name}\n\n{found.text}")
        if found and found.problem:
            parts.append(f"Note: {found.problem}.")
        return "\n\n".join(parts)


def _listing(title: str, entries: Iterable[tuple[str, str]]) -> str:
    lines = [f"- {name}: {' '.join(text.split())}" if text else f"- {name}" for name, text in entries]
    return "\n".join([f"# {title}\n", *lines]) if lines else ""
