"""The server's own connections: to hooks, MCP servers and models."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from roost.errors import Forbidden, RoostError
from roost.schema.events import Event, NetworkConnected, NetworkFailed, NetworkRefused
from roost.schema.network import Connection, Network
from roost.schema.workspaces import Workspace
from roost.worker.egress.dialer import Dialer, Dialled
from roost.worker.egress.rules import Attempt, Rules


@dataclass(frozen=True)
class Outlet:
    dialer: Dialer
    workspace_id: str | None
    """Whose rules and log it has. None is for a URL that the operator chose."""
    look_up: Callable[[str], Awaitable[Workspace]]
    emit: Callable[[Event], None]

    async def dial(self, attempt: Attempt) -> Dialled:
        rules = await self._rules()
        try:
            dialled = await self.dialer.dial(attempt, rules)
        except RoostError as error:
            self._report(attempt, None, error)
            raise
        self._report(attempt, dialled, None)
        return dialled

    async def check(self, attempt: Attempt, dialled: Dialled) -> None:
        """An answer can go on for hours, and must not outlast the workspace's place in an overlay."""
        if not dialled.overlay:
            return
        try:
            dialled.check(attempt, await self._rules())
        except Forbidden as refusal:
            self._report(attempt, dialled, refusal)
            raise

    async def _rules(self) -> Rules:
        if self.workspace_id is None:
            return self.dialer.rules(Network())
        return self.dialer.rules((await self.look_up(self.workspace_id)).settings.network)

    def _report(self, attempt: Attempt, dialled: Dialled | None, error: RoostError | None) -> None:
        if self.workspace_id:
            facts = Connection(host=attempt.destination.host, port=attempt.destination.port, via="server")
            self.emit(event_of(self.workspace_id, dialled.noted_in(facts) if dialled else facts, error))


def event_of(workspace_id: str, facts: Connection, error: RoostError | None) -> Event:
    if error is None:
        return NetworkConnected(workspace_id=workspace_id, **dict(facts))
    kind = NetworkRefused if isinstance(error, Forbidden) else NetworkFailed
    return kind(workspace_id=workspace_id, reason=error.message, **dict(facts))
