"""Which workspaces are this process's to work on."""

from collections.abc import Sequence

from roost.schema.workspaces import State, Workspace
from roost.workspaces import leases


class Tenure:
    """An embedded server's, which has them all for good. A cluster's processes have less."""

    worker_id: str | None = None
    disk: str | None = None
    """What marks the records of the copies that it makes."""
    draining = False

    def __init__(self) -> None:
        self.mine: leases.Among = leases.everywhere

    def holds(self, key: str) -> bool:
        return True

    def epoch(self, key: str) -> int | None:
        return None

    async def require(self, workspace: Workspace) -> None:
        """Raise Misplaced unless it is this process's, or can become so. This comes before any lock."""

    def confirm(self, workspace: Workspace, *, to_start: bool = False) -> None:
        """Raise Misplaced unless it still is; and, `to_start` its sandbox, unless it is to stay."""

    def review(self, workspace: Workspace) -> None:
        """Its settings have changed, and may call for another worker."""

    async def note_sandbox(self, workspace: Workspace, *, active: bool) -> None:
        """For other processes to see."""

    async def states(self, others: Sequence[Workspace]) -> dict[str, State]:
        """Of workspaces that it does not hold, by id."""
        return {}
