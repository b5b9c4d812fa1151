"""Workspaces."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from roost.schema.base import Input, Model, Name, NoNul, SandboxPath, matching
from roost.schema.settings import Settings

State = Literal["stored", "stopped", "starting", "active"]
"""Without a sandbox, a workspace is `stopped` while a copy lies on the worker's disk, and else `stored`."""

LabelName = Annotated[str, matching(r"\w[\w./-]{0,127}", "must be letters, digits, '_', '.', '/' or '-'")]
LabelFilter = Annotated[str, matching(r"(?s)\w[\w./-]{0,127}(=[^\0]*)?", "must be KEY or KEY=VALUE")]
Labels = Annotated[dict[LabelName, Annotated[str, Field(max_length=1024), NoNul]], Field(max_length=64)]


class WorkspaceFields(Input):
    """What can change after creation. `PATCH` takes a JSON merge patch of this."""

    name: Name | None = None
    """Unique, and usable in place of the id. The id itself when null."""
    labels: Labels = {}
    settings: Settings = Settings()


class NewWorkspace(WorkspaceFields):
    attach: SandboxPath | None = None
    """The absolute path of a folder on the server's machine, to be used in place as `/workspace`."""


class Workspace(Model):
    id: str
    name: str
    labels: dict[str, str]
    settings: Settings
    attach: str | None
    state: State = "stored"
    """Its sandbox's state. Any use starts the sandbox."""
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None
    """When `ttl_s` will have it deleted."""
    forked_from: str | None = None
    """The id of the workspace that it is a fork of."""
    parent_id: str | None = None
    """Set in a child: a session's or run's private fork, with its parent's settings, labels and event log."""

    @property
    def root_id(self) -> str:
        """The workspace that has its events and its artifacts: its parent, or else itself."""
        return self.parent_id or self.id
