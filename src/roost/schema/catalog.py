"""What a workspace declares, as callers see it."""

from typing import Literal

from pydantic import JsonValue

from roost.schema.base import Model
from roost.schema.hooks import HookEvent, HookSource
from roost.schema.mcp_servers import McpStatus
from roost.schema.tools import ToolInfo

AgentMode = Literal["primary", "subagent", "all"]


class Problem(Model):
    path: str
    line: int | None = None
    message: str
    level: Literal["error", "warning"] = "error"
    """After an error, what the file declares is left out. After a warning, it is in use."""

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.message}"


class CatalogEntry(Model):
    name: str
    description: str = ""


class AgentInfo(CatalogEntry):
    mode: AgentMode
    model: str | None
    tools: list[str] | None
    """The built-in tools that it may use; null is all."""
    actions: list[str] | None
    skills: list[str] | None
    external: list[str] | None
    """The MCP servers and plugins that it may use; null is all."""
    switch: list[str]
    subagents: list[str]


class ModelInfo(CatalogEntry):
    """A definition or an alias. URLs and keys are never shown."""

    alias_of: str | None = None
    provider: str | None = None
    context_window: int | None = None


class ActionInfo(CatalogEntry):
    tool: str | None
    """Its name as a tool; null if models are not offered it."""
    direct: bool
    """Whether it may be run directly."""
    input_schema: dict[str, JsonValue]


class HookInfo(CatalogEntry):
    source: HookSource
    events: list[HookEvent]
    matcher: str | None
    handler: Literal["command", "http"]


class SkillInfo(CatalogEntry):
    source: Literal["workspace", "server"]
    path: str | None = None
    """Of its `SKILL.md`, where that is the workspace's."""
    version: int | None = None
    """Of one that is installed."""
    listed: bool = True
    """Otherwise models are not told of it, and activate it only when someone names it."""


class McpServerInfo(CatalogEntry, McpStatus):
    source: Literal["workspace", "server"]
    transport: Literal["stdio", "http"]
    tools: list[str]
    """By the names under which they are called."""


class WorkspaceCatalog(Model):
    default_agent: str | None
    agents: list[AgentInfo]
    models: list[ModelInfo]
    skills: list[SkillInfo]
    mcp_servers: list[McpServerInfo]
    plugins: list[CatalogEntry]
    actions: list[ActionInfo]
    hooks: list[HookInfo]
    """In the order in which they run."""
    tools: list[ToolInfo]
    problems: list[Problem]
