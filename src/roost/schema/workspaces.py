"""Workspaces."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from roost.schema.base import Input, Model, Name, NoNul, SandboxPath, matching
from roost.schema.settings import Settings
from roost.schema.spec import Spec

State = Literal["stored", "stopped", "starting", "active"]
"""Without a sandbox, a workspace is `stopped` while a copy lies on the worker's disk, and else `stored`."""

LabelName = Annotated[str, matching(r"\w[\w./-]{0,127}", "must be letters, digits, '_', '.', '/' or '-'")]
LabelFilter = Annotated[str, matching(r"(?s)\w[\w./-]{0,127}(=[^\0]*)?", "must be KEY or KEY=VALUE")]
Labels = Annotated[dict[LabelName, Annotated[str, Field(max_length=1024), NoNul]], Field(max_length=64)]


class WorkspaceFields(Input):
    """What can change after creation. `PATCH` takes a JSON merge patch of this."""

    name: Name | None = None
    """Unique, and usable in place of the id. When null: the id, or at creation an attached folder's name."""
    labels: Labels = {}
    settings: Settings = Settings()


class NewWorkspace(WorkspaceFields):
    attach: SandboxPath | None = None
    """The absolute path of a folder on the server's machine, to be used in place as `/workspace`."""
    runtime: Name | None = None
    """The template that it starts from. `settings` override the runtime's."""
    spec: Spec | None = None
    """Laid over the runtime's files."""

    @property
    def is_plain(self) -> bool:
        return self.runtime is None and self.spec is None

    @model_validator(mode="after")
    def _fills_no_attached_folder(self) -> Self:
        if self.attach is not None and not self.is_plain:
            raise ValueError("an attached folder is never filled, so attach takes no runtime and no spec")
        return self


class Workspace(Model):
    id: str
    name: str
    labels: dict[str, str]
    settings: Settings
    """Those in effect: its own over its profile's."""
    own_settings: dict[str, JsonValue] = {}
    """Only those that it was given, which is what `PATCH` changes."""
    runtime: str | None = None
    """The runtime that it was made from, which may since have been replaced or deleted."""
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
