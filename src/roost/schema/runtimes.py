"""Runtimes: the templates that new workspaces start from."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from roost.schema.base import Input, Model, Name, NoNul
from roost.schema.commands import CommandLine, Seconds
from roost.schema.settings import Settings
from roost.schema.snapshots import NOW

DEFINITION_HEADER = "Roost-Runtime"
"""Carries a `RuntimeFields` as JSON, where the body is an archive."""


class RuntimeFields(Input):
    description: Annotated[str, Field(max_length=1024), NoNul] = ""
    settings: Settings = Settings()
    """New workspaces begin with these as their own."""
    setup: CommandLine | None = None
    """Runs once, now, in a sandbox. What it leaves in `/workspace` and the home is part of the runtime."""
    setup_timeout_s: Seconds = 1800
    """0 is never."""
    shared: bool = False
    """Scoped tokens that may create workspaces can use it, and so get its files and its settings."""
    replace: bool = False
    """Take the place of a runtime of this name. Workspaces that were made from that one stay as they are."""


class NewRuntime(RuntimeFields):
    name: Name
    workspace: str | None = Field(None, min_length=1, max_length=100)
    """The workspace whose files it takes. Without one it starts empty."""
    snapshot: str = Field(NOW, min_length=1, max_length=100)
    home: bool = False
    """Take that workspace's home too, with any credentials that lie there."""

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.workspace is None and (self.home or self.snapshot != NOW):
            raise ValueError("snapshot and home need a workspace to take them from")
        return self


class Runtime(Model):
    name: str
    description: str
    settings: dict[str, JsonValue]
    """Only those that it gives."""
    setup: str | None = None
    shared: bool
    builtin: bool = False
    size: int
    """The bytes of its files in `/workspace`."""
    entries: int
    created_at: datetime | None = None
    """Null for one that is built in."""
