"""`agents/NAME.md`: front matter that says what an agent may do, and then its prompt."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field, field_validator

from roost.catalog import front_matter
from roost.catalog.documents import Broken, load
from roost.catalog.instructions import MAX_CHARACTERS
from roost.catalog.models import Temperature
from roost.catalog.names import HARNESS_TOOLS, TOOLS, tools_named
from roost.catalog.shapes import Description, Lower, Names, Report, Shape, suggestion
from roost.schema.catalog import AgentMode

_Count = Annotated[int, Field(ge=1, le=10**12)]
_Seconds = Annotated[float, Field(gt=0, le=30 * 86400)]
_STRAY = re.compile(r"^(?:tools|policy|mode)[ \t]*[:=]", re.M)
_LIST_THEM = "list the tools that it may use under tools.native"


class Policy(Shape):
    max_steps: _Count | None = None
    max_tokens: _Count | None = None
    run_timeout_seconds: _Seconds | None = None
    tool_timeout_seconds: _Seconds | None = None
    parallel_tool_calls: bool | None = None
    max_concurrent_subagents: _Count | None = None


@dataclass(frozen=True)
class Agent:
    name: str
    description: str = ""
    prompt: str = ""
    mode: AgentMode = "primary"
    model: str | None = None
    """For `Catalog.model`."""
    temperature: float | None = None
    """Its own, or else that of its model's alias."""
    system_reminder: str | None = None
    tools: frozenset[str] | None = None
    """Built-in tools, by Roost's names. None is all."""
    actions: frozenset[str] | None = None
    skills: frozenset[str] | None = None
    external: frozenset[str] | None = None
    """MCP servers and plugins."""
    switch: tuple[str, ...] = ()
    subagents: tuple[str, ...] = ()
    policy: Policy = field(default_factory=Policy)


class _Tools(Shape):
    guarding = ("native", "actions", "skills", "external")
    mistaken = dict.fromkeys((*TOOLS, *HARNESS_TOOLS.values()), _LIST_THEM)

    native: Names | None = None
    actions: Names | None = None
    skills: Names | None = None
    external: Names | None = None

    @field_validator("native", "actions", "skills", "external", mode="before")
    @classmethod
    def _blank_is_none_of_them(cls, value: Any) -> Any:
        return [] if value is None else value


class _Model(Shape):
    tolerated = ("top_p", "max_tokens")

    alias: str | None = None
    model_ref: str | None = None
    temperature: Temperature | None = None


class _FrontMatter(Shape):
    tolerated = ("name", "color", "hidden", "background", "top_p", "max_tokens")
    guarding = ("tools", "actions", "skills")
    mistaken = dict.fromkeys(("native", "allowed_tools", "disallowed_tools", "permission"), _LIST_THEM)

    description: Description = ""
    mode: Annotated[AgentMode, Lower] = "primary"
    model: _Model | None = None
    model_ref: str | None = None
    temperature: Temperature | None = None
    system_reminder: str | None = Field(None, max_length=MAX_CHARACTERS)
    tools: _Tools | None = None
    actions: Names | None = None
    skills: Names | None = None
    switch: Names = Field(default_factory=list)
    subagents: Names = Field(default_factory=list)
    policy: Policy = Field(default_factory=Policy)

    @field_validator("model", mode="before")
    @classmethod
    def _just_a_name(cls, value: Any) -> Any:
        return {"alias": value} if isinstance(value, str) else value

    @field_validator("tools", mode="before")
    @classmethod
    def _just_a_list(cls, value: Any) -> Any:
        """Where that spelling comes from, such a list leaves out the tools of MCP servers."""
        return value if isinstance(value, dict) else {"native": value, "external": []}

    @field_validator("actions", "skills", mode="before")
    @classmethod
    def _blank_is_none_of_them(cls, value: Any) -> Any:
        return [] if value is None else value


def agent_name(path: str) -> str:
    return PurePosixPath(path).stem


def read_agent(report: Report) -> Agent:
    head, prompt = _split(report.text())
    if not head.strip() and not prompt:
        raise Broken("it is empty")
    if len(prompt) > MAX_CHARACTERS:
        raise Broken(f"its prompt has {len(prompt):,} characters, and the limit is {MAX_CHARACTERS:,}")
    front = report.fit(_FrontMatter, load(head) or {})
    tools, model = front.tools or _Tools(), front.model or _Model()
    # Open Agent Harness gives an agent no built-in tool that it does not list.
    native = [] if tools.native is None and report.source.foreign else tools.native
    return Agent(
        name=agent_name(report.source.path),
        description=front.description,
        prompt=prompt,
        mode=front.mode,
        model=model.alias or model.model_ref or front.model_ref,
        temperature=model.temperature if front.temperature is None else front.temperature,
        system_reminder=(front.system_reminder or "").strip() or None,
        tools=None if native is None or "*" in native else _builtin(native, report),
        actions=_narrowed(front.actions if tools.actions is None else tools.actions),
        skills=_narrowed(front.skills if tools.skills is None else tools.skills),
        external=_narrowed(tools.external),
        switch=tuple(front.switch),
        subagents=tuple(front.subagents),
        policy=front.policy,
    )


def _narrowed(names: list[str] | None) -> frozenset[str] | None:
    return None if names is None or "*" in names else frozenset(names)


def _split(text: str) -> tuple[str, str]:
    if parts := front_matter.split(text):
        return parts
    if stray := _STRAY.search(text):
        line = text.count("\n", 0, stray.start()) + 1
        raise Broken("this looks like front matter, which must come first, between lines of ---", line)
    return "", text.strip()


def _builtin(names: list[str], report: Report) -> frozenset[str]:
    for name in names:
        if not tools_named(name) and not report.full:
            near = suggestion(name, [*HARNESS_TOOLS.values(), *TOOLS])
            report.warn(f"there is no built-in tool {name[:80]!r}{near}", name)
    return frozenset(tool for name in names for tool in tools_named(name))
