"""Sandboxes, and the backends that isolate them."""

from datetime import datetime
from typing import Literal

from roost.schema.base import ErrorDetail, Model
from roost.schema.workspaces import State

Guarantee = Literal["filesystem", "processes", "network", "syscalls"]


class Paths(Model):
    """Where things are, as commands see them."""

    workspace: str
    home: str
    tmp: str


class SandboxStatus(Model):
    id: str
    """Its workspace's id."""
    state: State
    provider: str
    backend: str
    paths: Paths
    enforced: dict[str, bool]
    """For each kind of isolation and each limit, whether it holds on this host."""
    started_at: datetime | None
    error: ErrorDetail | None
    """Why it last failed to start, or ended unasked."""


class Check(Model):
    """One finding about whether something can run here."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None = None


class BackendReport(Model):
    name: str
    usable: bool
    checks: list[Check]


class System(Model):
    version: str
    provider: str
    default_backend: str
    backends: list[BackendReport]
    model: str | None
    """The model that runs use; null when none is set."""
