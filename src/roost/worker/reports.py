"""What can be told of a sandbox without starting it, or keeping it awake."""

from collections.abc import Mapping, Sequence

from roost.backends.base import RemoteBackend
from roost.errors import RoostError
from roost.schema.base import ErrorDetail
from roost.schema.limits import ResourceUsage
from roost.schema.network import NetworkStatus, OverlayAction, OverlayStatus
from roost.schema.sandboxes import SandboxStatus
from roost.schema.workspaces import State, Workspace
from roost.worker.copies.copy import Facilities
from roost.worker.egress.overlays.base import Overlay
from roost.worker.roster import Roster
from roost.workspaces import leases
from roost.workspaces.records import Workspaces


class Reports:
    def __init__(
        self, facilities: Facilities, workspaces: Workspaces, roster: Roster, overlays: Mapping[str, Overlay]
    ) -> None:
        self._facilities = facilities
        self._planner = facilities.planner
        self._workspaces = workspaces
        self._roster = roster
        self._overlays = overlays
        self.errors: dict[str, RoostError] = {}
        """By workspace, why its sandbox last failed to start, or ended unasked."""

    async def with_states(self, workspaces: Sequence[Workspace]) -> list[Workspace]:
        tenure = self._facilities.tenure
        told = await tenure.states([each for each in workspaces if not tenure.holds(leases.key_of(each))])
        return [
            each.model_copy(update={"state": told.get(each.id) or self._state(each)}) for each in workspaces
        ]

    async def status(self, ref: str) -> SandboxStatus:
        workspace = await self._workspaces.get(ref)
        backend, plan = self._planner.backend(workspace), self._planner.sketch(workspace)
        life, error = self._roster.lives.get(workspace.id), self.errors.get(workspace.id)
        unsaved, worker_id = self._facilities.errors.get(workspace.id), self._facilities.tenure.worker_id
        local = "self_hosted" if worker_id else "embedded"
        return SandboxStatus(
            id=workspace.id,
            state=self._state(workspace),
            provider=backend.name if isinstance(backend, RemoteBackend) else local,
            backend=backend.name,
            worker=worker_id,
            image=life.image if life else workspace.settings.image,
            devices=life.devices if life else [],
            paths=backend.paths(plan),
            enforced=backend.enforced(plan),
            usage=life.usage() if life else ResourceUsage(),
            started_at=life.started_at if life and life.sandbox else None,
            error=ErrorDetail.of(error) if error else None,
            checkpoint_error=ErrorDetail.of(unsaved) if unsaved else None,
            progress=self._facilities.progresses.current.get(workspace.id),
        )

    async def network(self, ref: str) -> NetworkStatus:
        workspace = await self._workspaces.get(ref)
        enforced = self._planner.backend(workspace).enforced(self._planner.sketch(workspace))["network"]
        life = self._roster.lives.get(workspace.id)
        connections = life.egress.connections if life and life.egress else []
        return NetworkStatus(
            settings=workspace.settings.network,
            enforced=enforced,
            connections=connections,
            overlay=await self._overlay(workspace),
        )

    async def _overlay(self, workspace: Workspace) -> OverlayStatus | None:
        network = workspace.settings.network
        if (overlay := self._overlays.get(network.overlay or "")) is None:
            return None
        status = await overlay.status()
        state = status.state if network.overlay_connected else "disconnected"
        actions: list[OverlayAction] = []
        if not workspace.parent_id:  # a child follows its parent
            actions += [] if state == "connected" else ["connect"]
            actions += [] if state == "disconnected" else ["disconnect"]
        return status.model_copy(update={"state": state, "actions": actions})

    def _state(self, workspace: Workspace) -> State:
        if life := self._roster.lives.get(workspace.id):
            return "active" if life.ready.is_set() else "starting"
        record = self._facilities.records.all.get(workspace.id)
        on_disk = record and record.state in ("ready", "restoring")
        return "stopped" if workspace.attach or on_disk else "stored"
