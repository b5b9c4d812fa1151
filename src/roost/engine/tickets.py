"""What identifies a run, and does not change while it lives."""

from dataclasses import dataclass
from typing import Any, Self, TypedDict

import sqlalchemy as sa

from roost.schema.sessions import RunKind, RunLimits
from roost.tools.calls import Origin


class Ids(TypedDict):
    workspace_id: str
    sandbox_id: str | None
    session_id: str
    run_id: str


@dataclass(frozen=True)
class Ticket:
    run_id: str
    session_id: str
    workspace_id: str
    sandbox_id: str
    number: int
    """Its place in its session, from 1."""
    kind: RunKind
    limits: RunLimits
    parent: "Ticket | None" = None
    """The run that delegated to it."""

    @classmethod
    def of(cls, row: sa.Row[Any], parent: "Ticket | None" = None) -> Self:
        limits = RunLimits.model_validate(row.limits or {})
        return cls(
            row.id, row.session_id, row.workspace_id, row.sandbox_id, row.number, row.kind, limits, parent
        )

    @property
    def forked(self) -> bool:
        return self.sandbox_id != self.workspace_id

    @property
    def ids(self) -> Ids:
        """What marks an event as this run's."""
        return Ids(
            workspace_id=self.workspace_id,
            sandbox_id=self.sandbox_id if self.forked else None,
            session_id=self.session_id,
            run_id=self.run_id,
        )

    @property
    def lineage(self) -> list["Ticket"]:
        """From itself up to the run that the user began."""
        return [self, *(self.parent.lineage if self.parent else [])]

    def origin(self, agent: str | None) -> Origin:
        behalf = self.lineage[-1].origin(None) if self.parent else None
        return Origin("run", self.session_id, self.run_id, agent, behalf)
