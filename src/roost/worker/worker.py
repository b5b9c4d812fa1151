"""The sandboxes of this process. Any use of a workspace starts its sandbox."""

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from weakref import WeakValueDictionary

import anyio
from anyio.abc import TaskGroup
from pydantic import JsonValue

from roost.desktop.desktop import Desktop
from roost.errors import (
    Conflict,
    NotFound,
    RoostError,
    SandboxAsleep,
    SandboxFailed,
    SandboxLost,
    Unavailable,
)
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import ErrorDetail, now
from roost.schema.events import SandboxFailure
from roost.schema.mounts import S3Mount
from roost.schema.settings import SecretRef, Settings
from roost.schema.workspaces import Workspace
from roost.worker.copies import systems, whereabouts
from roost.worker.copies.copies import Copies
from roost.worker.copies.copy import Copy
from roost.worker.copies.materializing import abandon, disown, evict, recover
from roost.worker.copies.saving import Occasion
from roost.worker.egress.dialer import Dialer
from roost.worker.egress.outlet import Outlet
from roost.worker.history import artifacts
from roost.worker.life import Life
from roost.worker.objects import mounts
from roost.worker.plans import needs_restart
from roost.worker.reports import Reports
from roost.worker.roster import Roster
from roost.worker.spares import Spares
from roost.workspaces import footprints, heads
from roost.workspaces.ids import houses_a_plugin, is_an_id
from roost.workspaces.leases import Among
from roost.workspaces.records import Workspaces

logger = logging.getLogger(__name__)

_CATCHING_UP = 8
_LAST_EVICTION_S = 20

may_wake: ContextVar[bool] = ContextVar("may_wake", default=True)
"""False for a caller who only looks, and would undo a stop by it."""


class Worker:
    def __init__(self, workspaces: Workspaces, copies: Copies, dialer: Dialer, tasks: TaskGroup) -> None:
        self.copies = copies
        self._facilities = copies.facilities
        self.roster = Roster(self._facilities.config)
        self.spares = Spares(self._facilities, tasks)
        self.tenure = self._facilities.tenure
        self.overlays = dialer.overlays
        self.reports = Reports(self._facilities, workspaces, self.roster, self.overlays)
        self.before_start: list[Callable[[Settings], Awaitable[None]]] = []
        """Those who have something to put in place for a sandbox with such settings."""
        self._workspaces = workspaces
        self._log = self._facilities.log
        self._planner = self._facilities.planner
        self._dialer = dialer
        self._tasks = tasks
        # Starting, stopping, changing and deleting a workspace take turns.
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._closing = False

    async def take_up(self, among: Among) -> None:
        """Learn what earlier processes have left of these workspaces."""
        facilities = self._facilities
        await facilities.db.write(partial(facilities.records.load, among=among))
        facilities.interrupted.update(await facilities.db.read(partial(footprints.interrupted, among=among)))

    @asynccontextmanager
    async def use(self, ref: str, *, patient: bool = False) -> AsyncIterator[Sandbox]:
        """The sandbox of the workspace with this id or name, started if need be, and kept awake meanwhile.

        One who is `patient` waits for room however long that takes.
        """
        life = self.roster.find(ref)
        workspace_id = life.workspace.id if life else ref if is_an_id(ref) else await self.id_of(ref)
        self.roster.enter(workspace_id)
        try:
            if life:
                life.check_anchors()
            while life is None or life.sandbox is None or life.copy.thawed or life.replaced_folder():
                if life and life.copy.thawed:
                    await life.copy.thawed.wait()
                else:
                    life = await self._wake(workspace_id, patient)
                    if not life.copy.thawed:
                        break
            await life.guard()
            if life.sandbox is None:
                raise life.error or SandboxLost("the sandbox was stopped as the call began", hint="try again")
            yield life.sandbox
        finally:
            self.roster.leave(workspace_id)

    def copy_of(self, sandbox: Sandbox) -> Copy | None:
        """None once the sandbox has ended."""
        life = self.roster.lives.get(sandbox.id)
        return life.copy if life else None

    def desktop_of(self, sandbox: Sandbox) -> Desktop | None:
        life = self.roster.lives.get(sandbox.id)
        return life.desktop if life else None

    async def id_of(self, ref: str) -> str:
        life = self.roster.find(ref)
        return life.workspace.id if life else (await self._workspaces.get(ref)).id

    async def workspace(self, workspace_id: str) -> Workspace:
        """With the settings in force. For one that is awake, this needs no database."""
        life = self.roster.lives.get(workspace_id)
        return life.workspace if life and life.sandbox else await self._workspaces.get(workspace_id)

    def outlet(self, workspace_id: str | None) -> Outlet:
        return Outlet(self._dialer, workspace_id, self.workspace, self._log.emit)

    async def lost_at(self, workspace_id: str) -> datetime | None:
        """When its copy was last lost. One whose sandbox has ended unsaved is looked for first."""
        life, record = self.roster.lives.get(workspace_id), self._facilities.records.all.get(workspace_id)
        read = partial(self._facilities.db.read, partial(heads.lost_at, workspace_id=workspace_id))
        if life and life.sandbox:  # each step of a run asks, and nothing is lost while it lives
            life.earlier_loss = life.earlier_loss or (await read(),)
            return life.earlier_loss[0]
        if life and life.ready.is_set() and not life.sandbox:
            await life.over.wait()
        if record and not (record.flushed or (life and life.sandbox)):
            with suppress(RoostError):  # out of reach is not lost
                async with self.copies.locked(workspace_id):
                    pass
        return await read()

    async def stop(self, ref: str, reason: str = "it was stopped on request") -> None:
        workspace_id = await self.id_of(ref)
        async with self._last_turn(workspace_id):
            await self._stop(workspace_id, reason)

    @asynccontextmanager
    async def stopped(self, workspace_id: str, reason: str) -> AsyncIterator[None]:
        """Keep its sandbox from running. One that ran is started again, unless the block fails."""
        async with self._turn(workspace_id):
            ran = workspace_id in self.roster.lives
            await self._stop(workspace_id, reason)
            yield
            if ran:
                with suppress(RoostError):  # the status says why it does not start
                    await self._start(await self._workspaces.get(workspace_id), patient=False)

    async def pause(self, workspace_id: str) -> None:
        """Its processes stand still until it resumes, or end if its sandbox stops first."""
        async with self._turn(workspace_id):
            if life := self.roster.lives.get(workspace_id):
                await life.pause()

    async def resume(self, workspace_id: str) -> bool:
        """Have its sandbox run, and say whether that still has the processes that were paused."""
        async with self.use(workspace_id), self._turn(workspace_id):
            life = self.roster.lives.get(workspace_id)
            return life is not None and await life.resume()

    async def evict(self, ref: str) -> None:
        """Stop the sandbox, and leave the workspace's files to the store. A lasting system is discarded."""
        workspace_id = await self.id_of(ref)
        async with self._last_turn(workspace_id):
            await self._stop(workspace_id, "it was evicted on request")
            await self.evict_if_stopped(workspace_id, "on request")
            async with self.copies.locked(workspace_id) as copy:
                await systems.discard(copy, "its sandbox was deleted on request")

    async def evict_if_stopped(self, workspace_id: str, reason: str) -> None:
        async with self.copies.locked(workspace_id) as copy:
            await evict(copy, reason)

    async def abandon(self, ref: str) -> None:
        """Give up the copies of a workspace and its children that are out of reach."""
        workspace_id, abandoned = await self.id_of(ref), False
        for each in (workspace_id, *await self._workspaces.children(workspace_id)):
            async with self._turn(each), self.copies.holding(copy := await self.copies.get(each)):
                if await abandon(copy):
                    abandoned = True
                    self.reports.errors.pop(each, None)
                    self._facilities.errors.pop(each, None)
        if not abandoned:
            raise Conflict(
                "the workspace has no copy that is out of reach",
                hint="to move it, change its backend; that loses nothing",
            )

    async def change(self, ref: str, patch: Mapping[str, JsonValue]) -> Workspace:
        """Apply a merge patch to the workspace, and restart its sandbox if the new settings need that."""
        copy = await self.copies.get(ref)
        async with self._turn(copy.id):
            if life := self.roster.lives.get(copy.id):
                await life.vet(await self._workspaces.settings_after(life.workspace, patch))
            with anyio.CancelScope(shield=True):  # a sandbox must never outlive the settings that allowed it
                old, copy.workspace = copy.workspace, await self._workspaces.patch(copy.id, patch)
                drastic = needs_restart(old.settings, copy.workspace.settings)
                await self._take_on(copy, drastic)
                await self.catch_up(dict.fromkeys(await self._workspaces.children(copy.id), drastic))
        return copy.workspace

    async def catch_up(self, changed: Mapping[str, bool]) -> None:
        """Have these workspaces take on what they have inherited. True is a change that needs a restart."""
        limiter = anyio.Semaphore(_CATCHING_UP)

        async def one(workspace_id: str) -> None:
            async with self._turn(workspace_id), limiter:
                with suppress(NotFound):
                    await self._take_on(await self.copies.get(workspace_id), changed[workspace_id])

        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as tasks:
                for each, drastic in changed.items():
                    awake = each in self.roster.lives or each in self._turns
                    if awake or (drastic and each in self._facilities.records.all):
                        tasks.start_soon(one, each)

    async def renew_secret(self, name: str) -> None:
        """Give its new value to the running sandboxes that use it."""
        wanted, lives = SecretRef(secret=name), self.roster.lives
        users = [each for each, life in lives.items() if wanted in life.workspace.settings.env.values()]
        await self.catch_up(dict.fromkeys(users, False))

    async def renew_settings(self) -> None:
        """Give the running sandboxes the changes that another process has made to their profiles."""
        await self._facilities.db.write(self._facilities.records.reload)
        changed = await self._workspaces.changed_at(list(self.roster.lives))
        lives = self.roster.lives
        behind = [
            each for each, at in changed.items() if each in lives and lives[each].workspace.updated_at != at
        ]
        await self.catch_up(dict.fromkeys(behind, False))

    async def renew_skills(self) -> None:
        """Give the running sandboxes that bind skills those that are installed now."""
        users = [
            each for each, life in self.roster.lives.items() if life.workspace.settings.extensions.skills
        ]
        await self.catch_up(dict.fromkeys(users, False))

    async def stock(self, sandbox: Sandbox) -> None:
        """Raise unless the files of the bound skills are in the sandbox, or can be put there now."""
        if life := self.roster.lives.get(sandbox.id):
            await life.stock(sandbox)

    async def delete(
        self, workspace_id: str, *, only_if_expired: bool = False, run_id: str | None = None
    ) -> None:
        """Keep its artifacts, as those of `run_id`, and delete all else, its children too.

        An attached folder is left as it is.
        """
        async with self._last_turn(workspace_id):
            copy = await self.copies.get(workspace_id)
            if only_if_expired and not (copy.workspace.expires_at and copy.workspace.expires_at <= now()):
                return
            with anyio.CancelScope(shield=True):
                await self._stop(workspace_id, "its workspace was deleted", flush=False)
                async with self.copies.holding(copy):
                    await self._save_what_outlives(copy, run_id)
                    while children := await self._workspaces.children(workspace_id):
                        for child_id in children:
                            with suppress(NotFound):
                                await self.delete(child_id)
                    await self._workspaces.doom(workspace_id)  # so that a crash only delays the rest
                    copy.scanner.index.close()
                    await systems.discard(copy, "its workspace was deleted")
                    await whereabouts.release(copy)
                    await disown(copy)
                    await anyio.to_thread.run_sync(self._facilities.storage.destroy_copy, workspace_id)
                    await self._workspaces.delete(copy.workspace)
                    self.forget(workspace_id)

    def forget(self, workspace_id: str) -> None:
        """All that is kept in memory of a workspace that is deleted, or another worker's from now on."""
        self._facilities.records.forget(workspace_id)
        for known in (self.reports.errors, self._facilities.errors, self._facilities.interrupted):
            known.pop(workspace_id, None)

    async def close(self) -> None:
        """Wind up every sandbox, and start no more."""
        self._closing = True
        self.spares.close()
        self._facilities.waits.close()
        await self.wind_up({*self.roster.lives, *self._facilities.records.all}, "the server shut down")

    async def wind_up(self, workspace_ids: Collection[str], reason: str) -> None:
        """Stop and flush their sandboxes. Remote copies that cost money are evicted."""

        async def bring_home(workspace_id: str) -> None:
            with suppress(RoostError), anyio.move_on_after(_LAST_EVICTION_S):
                await self.evict_if_stopped(workspace_id, reason)

        async with anyio.create_task_group() as stopping:
            for life in filter(None, map(self.roster.lives.get, workspace_ids)):
                stopping.start_soon(life.stop, reason)
        async with anyio.create_task_group() as evicting:
            for workspace_id in workspace_ids:
                record = self._facilities.records.all.get(workspace_id)
                keeper = record and record.remote and whereabouts.keeper(self._facilities, record.remote)
                if keeper and math.isfinite(keeper.linger_s):
                    evicting.start_soon(bring_home, workspace_id)

    def _turn(self, workspace_id: str) -> anyio.Lock:
        return self._turns.setdefault(workspace_id, anyio.Lock(fast_acquire=True))

    @asynccontextmanager
    async def _last_turn(self, workspace_id: str) -> AsyncIterator[None]:
        """For ending its sandbox. A start that is ahead of it gives up waiting for an image."""
        with self._facilities.waits.ending(workspace_id):
            async with self._turn(workspace_id):
                yield

    async def _take_on(self, copy: Copy, drastic: bool) -> None:
        self.tenure.review(copy.workspace)
        if life := self.roster.lives.get(copy.id):
            await self._reconfigure(life, copy.workspace)
        elif drastic:  # other paths may be in sight now
            async with copy.lock:
                if copy.record:
                    await self._facilities.db.write(partial(copy.update_record, flushed=False))

    async def _save_what_outlives(self, copy: Copy, run_id: str | None) -> None:
        try:
            if any(isinstance(each, S3Mount) for each in copy.workspace.settings.mounts):
                await mounts.write_back(copy)
            if copy.workspace.settings.artifacts:
                await recover(copy)
                await self.copies.bring_up_to_date(copy, Occasion("change", exact=True))
                if complaint := await self._facilities.in_thread(artifacts.keep, copy, run_id):
                    logger.warning("workspace %s: %s", copy.id, complaint)
        except RoostError as error:
            raise type(error)(
                f"nothing was deleted, since its artifacts or S3 mounts cannot be saved: {error.message}",
                hint="try again; or take those out of its settings, and do without",
            ) from error

    async def _wake(self, workspace_id: str, patient: bool) -> Life:
        async with self._turn(workspace_id):
            if life := self.roster.lives.get(workspace_id):
                await life.ready.wait()
                if folder := life.replaced_folder():
                    await life.stop(f"{folder} was replaced", flush=False)
                if life.sandbox:
                    return life
                await life.over.wait()
            workspace = await self._workspaces.get(workspace_id)
            if not may_wake.get():
                raise SandboxAsleep("the sandbox is not running", hint="start it, or leave out Roost-Wake")
            return await self._start(workspace, patient)

    async def _start(self, workspace: Workspace, patient: bool) -> Life:
        await self.tenure.require(workspace)
        self.tenure.confirm(workspace, to_start=True)
        for prepare in self.before_start:
            await prepare(workspace.settings)
        try:
            plan = await anyio.to_thread.run_sync(self._planner.plan, workspace)
        except RoostError as cause:
            error = SandboxFailed(f"the sandbox cannot start: {cause.message}", hint=cause.hint)
            self.reports.errors[workspace.id] = error
            self._log.emit(SandboxFailure(workspace_id=workspace.id, error=ErrorDetail.of(error)))
            raise error from cause
        copy = self.copies.of(workspace)
        if not houses_a_plugin(workspace.id):
            await self.roster.make_room(patient=patient)
        if self._closing:
            raise Unavailable("the server is shutting down", hint="try again once it is back")
        self.tenure.confirm(workspace, to_start=True)
        life = Life(self.copies, copy, workspace, self._dialer, partial(self.roster.used_at, workspace.id))
        self.roster.add(life)
        self.reports.errors.pop(workspace.id, None)

        async def live() -> None:
            await life.live(self._planner.backend(workspace), plan, self.spares)
            self.roster.remove(life)
            if life.error:
                self.reports.errors[workspace.id] = life.error

        self._tasks.start_soon(live)
        await life.ready.wait()
        if life.error:
            raise life.error
        return life

    async def _reconfigure(self, life: Life, workspace: Workspace) -> None:
        name = life.workspace.name
        if await life.reconfigure(workspace):
            self.roster.rename(name, life)
            return
        await life.stop("its settings changed")
        with suppress(RoostError):  # the change is made; the status says why it does not start
            await self._start(workspace, patient=False)

    async def _stop(self, workspace_id: str, reason: str, *, flush: bool = True) -> None:
        if life := self.roster.lives.get(workspace_id):
            await life.stop(reason, flush=flush)


@asynccontextmanager
async def open_worker(workspaces: Workspaces, copies: Copies, dialer: Dialer) -> AsyncIterator[Worker]:
    async with anyio.create_task_group() as tasks:
        worker = Worker(workspaces, copies, dialer, tasks)
        try:
            yield worker
        finally:
            with anyio.CancelScope(shield=True):
                await worker.close()
