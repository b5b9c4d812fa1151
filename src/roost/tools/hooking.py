"""What the dispatcher and the loop know of hooks. They are run by a layer above."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import JsonValue

from roost.schema.hooks import Hook, HookEvent
from roost.schema.workspaces import Workspace


@dataclass(frozen=True)
class Occurrence:
    event: HookEvent
    subject: str
    """What a matcher sees: the tool's or the model's name, `auto` or `manual`, or the run's status."""
    payload: dict[str, JsonValue]
    workspace_id: str
    sandbox_id: str
    session_id: str | None = None
    run_id: str | None = None
    agent: str | None = None


@dataclass
class Verdict:
    blocked: str | None = None
    """The reason, which names the hook."""
    patch: dict[str, JsonValue] = field(default_factory=dict)
    """Whole new values for keys of the payload, of the right shape. `payload | patch` is the outcome."""
    context: list[str] = field(default_factory=list)
    """For the model."""
    warnings: list[str] = field(default_factory=list)
    """For people."""


class Hooks(Protocol):
    async def __call__(
        self, declared: Sequence[Hook], workspace: Workspace, occurrence: Occurrence
    ) -> Verdict:
        """Run those that match: the `declared` ones, then the operator's. A failure is a verdict too."""


def listens(declared: Sequence[Hook], workspace: Workspace, event: HookEvent) -> bool:
    """Whether an occurrence is worth putting together."""
    return any(event in hook.events for hook in (*declared, *workspace.settings.hooks))
