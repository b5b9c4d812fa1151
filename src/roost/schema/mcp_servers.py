"""MCP servers: how one is defined, and how it fares in a sandbox."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from roost.schema.base import Input, Model, NoNul, SandboxPath, Variables, matching
from roost.schema.commands import Seconds

Text = Annotated[str, Field(min_length=1, max_length=4096), NoNul]
_Url = Annotated[Text, matching(r"(?i)(https?://|\$\{)\S+", "must be an http or https URL")]
_Header = Annotated[str, matching(r"[!#-'*+.0-9A-Z^-z|~-]{1,256}", "is not a header's name")]

McpPhase = Literal["configure", "launch", "handshake", "list_tools", "serve"]


class McpServerDefinition(Input):
    """Either a command, which runs in the sandbox, or a URL."""

    type: Literal["stdio", "http"] | None = None
    description: str = Field("", max_length=2000)
    command: Text | None = None
    """A program; or without `args`, a line for the shell."""
    args: list[Annotated[str, Field(max_length=32_000), NoNul]] = Field([], max_length=256)
    env: Variables = {}
    cwd: SandboxPath | None = None
    url: _Url | None = None
    headers: dict[_Header, Text] = Field({}, max_length=64)
    timeout_s: Seconds = 120
    """For each call."""
    include: list[Text] | None = Field(None, max_length=256)
    """The tools to offer, by the server's names for them or by globs. Null is all."""
    exclude: list[Text] = Field([], max_length=256)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        local = self.command or self.args or self.env or self.cwd or self.type == "stdio"
        remote = self.url or self.headers or self.type == "http"
        if (local and remote) or not (self.command or self.url):
            raise ValueError("give either command, args and env, or url and headers")
        return self


class McpServer(Model):
    """One that is registered on the server, for workspaces to bind."""

    name: str
    definition: McpServerDefinition
    created_at: datetime
    updated_at: datetime


class McpStatus(Model):
    state: Literal["stopped", "starting", "ready", "failed"] = "stopped"
    phase: McpPhase | None = None
    """Where it is; or if it has failed, where that was."""
    error: str | None = None
    """Why it last failed, unless it has been ready since."""
    stderr: str = ""
    """The end of it."""
    restarts: int = 0
