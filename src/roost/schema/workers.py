"""The workers of a cluster."""

from datetime import datetime
from typing import Annotated, Literal

from roost.schema.base import Model, matching

WorkerId = Annotated[
    str, matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", "must be letters, digits, dots, dashes and underscores")
]
WorkerState = Literal["ready", "draining", "drained", "stopped", "lost"]


class Offer(Model):
    """What a worker has said that it can do."""

    version: str
    default_backend: str
    backends: list[str]
    devices: list[str]
    max_active: int


class WorkerStatus(Offer):
    id: str
    state: WorkerState
    """Only a `ready` one is given workspaces. A `stopped` one drained first, and a `lost` one did not."""
    url: str
    """Where servers reach it."""
    sandboxes: int
    """Those that ran at its last heartbeat."""
    workspaces: int
    """Those whose lease it holds."""
    steward: bool
    """It hosts the plugins and the computers' lines, and collects the store's garbage."""
    started_at: datetime
