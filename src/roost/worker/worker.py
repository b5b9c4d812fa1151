"""The sandboxes of this process. Any use of a workspace starts its sandbox."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

import anyio
from anyio.abc import TaskGroup
from pydantic import JsonValue

from roost.backends.storage import Storage
from roost.errors import RoostError, SandboxFailed, SandboxLost, Unavailable
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import ErrorDetail
from roost.schema.events import SandboxFailure
from roost.schema.limits import ResourceUsage
from roost.schema.network import NetworkStatus
from roost.schema.sandboxes import SandboxStatus
from roost.schema.workspaces import State, Workspace
from roost.worker.egress.dialer import Dialer
from roost.worker.life import Life
from roost.worker.plans import Planner
from roost.workspaces.events import EventLog
from roost.workspaces.records import Workspaces, patched


class Worker:
    def __init__(
        self,
        workspaces: Workspaces,
        log: EventLog,
        planner: Planner,
        storage: Storage,
        dialer: Dialer,
        tasks: TaskGroup,
    ) -> None:
        self._workspaces = workspaces
        self._log = log
        self._planner = planner
        self._storage = storage
        self._dialer = dialer
        self._tasks = tasks
        self._lives: dict[str, Life] = {}
        # The ids of running sandboxes by name, which keeps the database off the path of a warm command.
        self._ids: dict[str, str] = {}
        self._errors: dict[str, RoostError] = {}
        # Starting, stopping, changing and deleting a workspace take turns.
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._closing = False

    @asynccontextmanager
    async def use(self, ref: str) -> AsyncIterator[Sandbox]:
        """The sandbox of the workspace with this id or name, started if need be."""
        life = self._life(ref)
        if life is None or life.sandbox is None or life.replaced_folder():
            life = await self._wake(await self.id_of(ref))
        await life.guard()
        if life.sandbox is None:
            raise life.error or SandboxLost("the sandbox was stopped as the call began", hint="try again")
        yield life.sandbox

    async def id_of(self, ref: str) -> str:
        life = self._life(ref)
        return life.workspace.id if life else (await self._workspaces.get(ref)).id

    def state(self, workspace_id: str) -> State:
        life = self._lives.get(workspace_id)
        if life is None:
            return "stopped"
        return "active" if life.ready.is_set() else "starting"

    async def status(self, ref: str) -> SandboxStatus:
        """Asking does not start it."""
        workspace = await self._workspaces.get(ref)
        backend, plan = self._planner.backend(workspace), self._planner.sketch(workspace)
        life, error = self._lives.get(workspace.id), self._errors.get(workspace.id)
        return SandboxStatus(
            id=workspace.id,
            state=self.state(workspace.id),
            provider="embedded",
            backend=backend.name,
            paths=backend.paths(plan),
            enforced=backend.enforced(plan),
            usage=life.usage() if life else ResourceUsage(),
            started_at=life.started_at if life else None,
            error=ErrorDetail.of(error) if error else None,
        )

    async def network(self, ref: str) -> NetworkStatus:
        workspace = await self._workspaces.get(ref)
        enforced = self._planner.backend(workspace).enforced(self._planner.sketch(workspace))["network"]
        life = self._lives.get(workspace.id)
        connections = life.egress.connections if life and life.egress else []
        return NetworkStatus(settings=workspace.settings.network, enforced=enforced, connections=connections)

    async def stop(self, ref: str) -> None:
        workspace_id = await self.id_of(ref)
        async with self._turn(workspace_id):
            await self._stop(workspace_id, "it was stopped on request")

    async def change(self, ref: str, patch: Mapping[str, JsonValue]) -> Workspace:
        """Apply a merge patch to the workspace, and restart its sandbox if the new settings need that."""
        workspace_id = await self.id_of(ref)
        async with self._turn(workspace_id):
            if life := self._lives.get(workspace_id):
                await life.vet(patched(life.workspace, patch).settings)
            with anyio.CancelScope(shield=True):  # a sandbox must never outlive the settings that allowed it
                workspace = await self._workspaces.patch(workspace_id, patch)
                if life := self._lives.get(workspace_id):
                    await self._reconfigure(life, workspace)
        return workspace

    async def delete(self, workspace_id: str) -> None:
        """Delete the workspace and its copy. An attached folder is left as it is."""
        async with self._turn(workspace_id):
            with anyio.CancelScope(shield=True):
                await self._stop(workspace_id, "its workspace was deleted")
                await self._workspaces.delete(workspace_id)
                self._errors.pop(workspace_id, None)
                await anyio.to_thread.run_sync(self._storage.destroy_copy, workspace_id)

    async def close(self) -> None:
        """Stop every sandbox, and start no more."""
        self._closing = True
        async with anyio.create_task_group() as stopping:
            for life in self._lives.values():
                stopping.start_soon(life.stop, "the server shut down")

    def _life(self, ref: str) -> Life | None:
        return self._lives.get(self._ids.get(ref, ref))

    def _turn(self, workspace_id: str) -> anyio.Lock:
        return self._turns.setdefault(workspace_id, anyio.Lock(fast_acquire=True))

    async def _wake(self, workspace_id: str) -> Life:
        async with self._turn(workspace_id):
            if life := self._lives.get(workspace_id):
                await life.ready.wait()
                if folder := life.replaced_folder():
                    await life.stop(f"{folder} was replaced")
                if life.sandbox:
                    return life
                await life.over.wait()
            return await self._start(await self._workspaces.get(workspace_id))

    async def _start(self, workspace: Workspace) -> Life:
        try:
            plan = await anyio.to_thread.run_sync(self._planner.plan, workspace)
        except RoostError as cause:
            error = SandboxFailed(f"the sandbox cannot start: {cause.message}", hint=cause.hint)
            self._errors[workspace.id] = error
            self._log.emit(SandboxFailure(workspace_id=workspace.id, error=ErrorDetail.of(error)))
            raise error from cause
        if self._closing:
            raise Unavailable("the server is shutting down", hint="try again once it is back")
        life = Life(workspace, self._dialer, self._log.emit)
        self._lives[workspace.id], self._ids[workspace.name] = life, workspace.id
        self._errors.pop(workspace.id, None)

        async def live() -> None:
            await life.live(self._planner.backend(workspace), plan)
            del self._lives[workspace.id]
            self._ids.pop(life.workspace.name, None)
            if life.error:
                self._errors[workspace.id] = life.error

        self._tasks.start_soon(live)
        await life.ready.wait()
        if life.error:
            raise life.error
        return life

    async def _reconfigure(self, life: Life, workspace: Workspace) -> None:
        self._ids.pop(life.workspace.name, None)
        if not await life.reconfigure(workspace):
            await life.stop("its settings changed")
            with suppress(RoostError):  # the change is made; the status says why it does not start
                await self._start(workspace)
        elif workspace.id in self._lives:
            self._ids[workspace.name] = workspace.id

    async def _stop(self, workspace_id: str, reason: str) -> None:
        if life := self._lives.get(workspace_id):
            await life.stop(reason)


@asynccontextmanager
async def open_worker(
    workspaces: Workspaces, log: EventLog, planner: Planner, storage: Storage, dialer: Dialer
) -> AsyncIterator[Worker]:
    async with anyio.create_task_group() as tasks:
        worker = Worker(workspaces, log, planner, storage, dialer, tasks)
        try:
            yield worker
        finally:
            with anyio.CancelScope(shield=True):
                await worker.close()
