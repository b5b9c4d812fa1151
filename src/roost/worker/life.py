"""One sandbox, from its launch to its end."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from roost.backends.base import Backend, Launched, SandboxPlan
from roost.backends.storage import identity
from roost.desktop.desktop import Desktop
from roost.errors import (
    Busy,
    Conflict,
    PathNotFound,
    PermissionDenied,
    RoostError,
    SandboxFailed,
    SandboxLost,
)
from roost.sandbox.link import Link
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import ErrorDetail, now
from roost.schema.events import MountAttached, SandboxFailure, SandboxStarted, SandboxStopped
from roost.schema.limits import ResourceUsage
from roost.schema.mounts import HostMount
from roost.schema.settings import Settings
from roost.schema.workspaces import Workspace
from roost.worker.copies import systems
from roost.worker.copies.checkpointer import keep_saving
from roost.worker.copies.copies import Copies
from roost.worker.copies.copy import Copy, Tenant
from roost.worker.copies.materializing import make_ready
from roost.worker.copies.saving import Occasion, save
from roost.worker.dozing import Dozing
from roost.worker.egress.dialer import Dialer
from roost.worker.egress.egress import Egress
from roost.worker.failures import unprepared
from roost.worker.objects import mounts
from roost.worker.plans import needs_restart
from roost.worker.shelf import Shelf
from roost.worker.spares import Spare, Spares
from roost.worker.watchdog import Watchdog

logger = logging.getLogger(__name__)

_GRACE_S = 3
_GUARD_EVERY_S = 0.25
_ALWAYS_MOUNTED = ("workspace", "home", "tmp", "system", "root")


class Life:
    """One task runs `live`. Others wait for `ready`, use `sandbox`, and may ask it to `stop`."""

    def __init__(
        self, copies: Copies, copy: Copy, workspace: Workspace, dialer: Dialer, used_at: Callable[[], float]
    ) -> None:
        self.workspace = workspace
        """As the sandbox has taken it on. The copy's may be ahead, when a parent or a profile has changed."""
        self.copy = copy
        self._copies = copies
        self._dialer = dialer
        self.dozing = Dozing(used_at)
        self._emit = copy.facilities.log.emit
        self._settings_at_launch = workspace.settings
        self._unsaved_at_launch = self._flushed = self._seals_skills = False
        self.sandbox: Sandbox | None = None
        """Set for as long as it takes new work."""
        self.egress: Egress | None = None
        self.desktop: Desktop | None = None
        self._shelf = Shelf(copy, lambda: self.workspace.settings)
        self._host_folders: dict[Path, object] = {}
        self.started_at: datetime | None = None
        self.earlier_loss: tuple[datetime | None] | None = None
        """When an earlier copy was lost, once someone has looked that up."""
        self.error: RoostError | None = None
        """Why it did not start, or ended unasked."""
        self.ready = anyio.Event()
        self.over = anyio.Event()
        self._launched: Launched | None = None
        self._spare: Spare | None = None
        self._reason: str | None = None

    async def live(self, backend: Backend, plan: SandboxPlan, spares: Spares) -> None:
        def claim_spare() -> None:
            if not self.copy.folders.copy.exists() and (spare := spares.find(plan)):
                self._spare = spare
                spare.claim(plan)

        sources = [Path(mount.source) for mount in plan.settings.mounts if isinstance(mount, HostMount)]
        self._host_folders = {path: identity(path) for path in filter(None, [plan.attach, *sources])}
        try:
            async with self._occupying(claim_spare), self._launching(backend, plan) as launched:
                own = () if self.copy.remote else (self.copy.folders.home, self.copy.folders.workspace)
                self._seals_skills, self._flushed = launched.seals_skills, False
                self._host_folders = {path: identity(path) for path in own} | self._host_folders
                await self._serve(launched)
        except RoostError as error:
            self.error = error
        except OSError as error:
            self.error = unprepared(error)
        except Exception as error:  # a bug must cost one sandbox, not the server
            logger.exception("the sandbox of %s failed", self.workspace.id)
            self.error = SandboxFailed(f"the sandbox failed: {error!r}", hint="see the server's log")
        finally:
            self.sandbox = None
            if self._spare:  # the copy could not be filled, say
                await self._spare.end()
            if self.desktop:
                self.desktop.audience.hand_back()
            if self.error:
                self._emit(SandboxFailure(workspace_id=self.workspace.id, error=ErrorDetail.of(self.error)))
            else:
                self._emit(SandboxStopped(workspace_id=self.workspace.id, reason=self._reason or "cancelled"))
            self.ready.set()
            self.over.set()

    async def vet(self, new: Settings) -> None:
        """Raise if something in the running sandbox stands in the way of these settings."""
        if not (sandbox := self.sandbox) or not sandbox.isolated:
            return
        old = self.workspace.settings
        ports = {each.port for each in new.network.forward} - {each.port for each in old.network.forward}
        for listener in await sandbox.ports.listening() if ports and not needs_restart(old, new) else ():
            if listener.port in ports:
                raise Busy(
                    f"cannot forward port {listener.port}: `{listener.command}` listens there",
                    hint="choose another port, or end that process",
                )
        for mount in (each for each in new.mounts if each not in old.mounts):
            with suppress(PathNotFound, PermissionDenied, SandboxLost):
                if (found := await sandbox.files.stat(mount.path, follow=False)).type != "directory":
                    raise Conflict(f"cannot mount over the {found.type} {found.path}", hint="name a folder")

    async def reconfigure(self, workspace: Workspace) -> bool:
        """Take on new settings, and say whether that could be done without a restart."""
        await self.ready.wait()
        old, self.workspace = self.workspace, workspace
        try:
            if self.sandbox:
                await self._apply(self.sandbox)
        except RoostError:  # a process has just taken a port that is to be forwarded, say
            return False
        return not needs_restart(old.settings, workspace.settings)

    async def stock(self, sandbox: Sandbox) -> None:
        await self._shelf.stock(sandbox, sealed=self._seals_skills)

    def replaced_folder(self) -> Path | None:
        """A folder of the host that is no longer the one that was mounted, as after a fresh clone."""
        return _changed(self._host_folders)

    @property
    def image(self) -> str | None:
        return self._launched.environment.image if self._launched else self.workspace.settings.image

    @property
    def devices(self) -> list[str]:
        return self._launched.environment.devices if self._launched and self.sandbox else []

    def usage(self) -> ResourceUsage:
        return self._launched.meter.usage() if self._launched and self._launched.meter else ResourceUsage()

    def check_anchors(self) -> None:
        if self._launched and (sandbox := self.sandbox) and (adrift := _changed(self._launched.anchors)):
            self.sandbox, self._reason = None, f"the protected {adrift} was made, removed or replaced"
            sandbox.link.abort(self._reason)

    async def guard(self) -> None:
        """See that its protected paths are protected, or end it."""
        self.check_anchors()
        if self._launched and self._launched.guard and (sandbox := self.sandbox):
            try:
                await self._launched.guard()
            except RoostError as error:
                if not sandbox.link.ended:
                    self.error = error
                    sandbox.link.abort(error.message)

    async def pause(self) -> None:
        """Stop its processes where they are, and save its files."""
        await self.ready.wait()
        async with self.copy.lock:  # or the end of a snapshot's freeze would let them go
            if sandbox := self.sandbox:
                await sandbox.processes.pause()
                with suppress(RoostError):  # its status tells, and the checkpointer tries again
                    await save(self.copy, Occasion("flush"))

    async def resume(self) -> bool:
        """Whether its processes are those that were paused."""
        async with self.copy.lock:
            if not (self.sandbox and self.sandbox.processes.paused):
                return False
            await self.sandbox.processes.resume()
            return True

    async def has_processes(self) -> bool:
        if self.sandbox and self.sandbox.processes.paused:
            return False
        with suppress(RoostError):
            processes = await self.sandbox.processes.list() if self.sandbox else []
            return any(each.running and not each.service for each in processes)
        return False

    async def stop(self, reason: str, *, flush: bool = True) -> None:
        """Let its processes finish what they are writing, save it, and end it. Returns once it is gone."""
        with anyio.CancelScope(shield=True):
            await self._wind_up(reason, flush)
            await self.over.wait()

    async def _stop_in_time(self, expiring: anyio.Event) -> None:
        await expiring.wait()
        with anyio.CancelScope(shield=True):
            await self._wind_up("its remote sandbox was about to expire", flush=True)

    async def _wind_up(self, reason: str, flush: bool) -> None:
        if not self.ready.is_set():  # else without a pause, in which an idle one could be taken into use
            await self.ready.wait()
        while self.copy.thawed:
            await self.copy.thawed.wait()
        if sandbox := self.sandbox:
            self.sandbox, self._reason = None, reason
            if self.desktop:
                await self.desktop.supervisor.quit()
            with suppress(RoostError):
                await sandbox.processes.end_all(f"its sandbox was stopped: {reason}", _GRACE_S)
            if flush:
                await self._flush()
            sandbox.link.abort(reason)

    @asynccontextmanager
    async def _occupying(self, before_filling: Callable[[], None]) -> AsyncIterator[None]:
        copy = self.copy
        async with self._copies.holding(copy):
            self._unsaved_at_launch = copy.attached or bool(copy.record and not copy.record.flushed)
            self._flushed = not self._unsaved_at_launch  # and so it stays, if nothing comes to run
            await make_ready(copy, before_filling)
            await mounts.fill(copy)
            copy.in_use = True
        try:
            await copy.facilities.tenure.note_sandbox(self.workspace, active=True)
            yield
        finally:
            with anyio.CancelScope(shield=True):
                async with copy.lock:
                    copy.tenant, copy.in_use, copy.watching = None, False, False
                    await anyio.to_thread.run_sync(copy.scanner.index.close)
                    flushed = self._flushed and not needs_restart(
                        self._settings_at_launch, self.workspace.settings
                    )
                    with suppress(RoostError):
                        await copy.facilities.db.write(
                            partial(copy.update_record, flushed=flushed, used_at=now())
                        )
                        await copy.facilities.tenure.note_sandbox(self.workspace, active=False)

    @asynccontextmanager
    async def _launching(self, backend: Backend, plan: SandboxPlan) -> AsyncIterator[Launched]:
        plan = await systems.planned(self.copy, self.copy.located(plan))
        async with self._spare.launch() if self._spare else backend.launch(plan) as launched:
            if plan.system:  # before any command, whose work a second taking would undo
                await systems.taken(self.copy)
            yield launched

    async def _flush(self) -> None:
        """If this fails, the copy stays on disk and the janitor tries again."""
        with suppress(RoostError):
            async with self.copy.lock:
                began = time.monotonic()
                await save(self.copy, Occasion("flush"))
            self._flushed = self.dozing.used_at() < began  # or an upload may have landed behind the walk

    async def _serve(self, launched: Launched) -> None:
        link = Link(launched.stream, files_may_go=bool(self.copy.remote))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._attend, link, launched, tasks)
            await link.run()
            self.sandbox = None
            tasks.cancel_scope.cancel()
        if self._reason is None and self.error is None:
            cause = launched.last_words() or link.ended
            self.error = (
                SandboxLost(f"the sandbox ended: {cause}", hint=f"{link.fate}; any use starts it again")
                if self.started_at
                else SandboxFailed(f"the sandbox could not start: {cause}", hint="run `roost doctor`")
            )

    async def _apply(self, sandbox: Sandbox) -> None:
        sandbox.processes.env = self.copy.facilities.planner.vault.resolve(self.workspace.settings.env)
        if self.egress:
            await self.egress.configure(self.workspace.settings.network)
        for listener in sandbox.on_reconfigure:
            await listener()
        try:
            await self.stock(sandbox)
        except RoostError as error:  # a sandbox can do without a skill, but not keep one that is unbound
            if self._shelf.holds_unbound:
                raise
            logger.warning("workspace %s lacks skills that it has bound: %s", self.workspace.id, error)

    async def _attend(self, link: Link, launched: Launched, tasks: TaskGroup) -> None:
        """Greet the guest, and then do what has to go on beside it."""
        sandbox = Sandbox(self.workspace.id, link, launched.environment, self._emit, tasks)
        if launched.listens_at_proxy_port:
            sandbox.ports.opened.add(launched.proxy_port)
        if launched.environment.enforced["network"]:
            self.egress = Egress(sandbox, launched.proxy_port, self._dialer, self._emit, tasks)
        if self._settings_at_launch.desktop:
            self.desktop = Desktop(sandbox, self._emit)
        try:
            await launched.greet(link)
            await self._apply(sandbox)
            if launched.guard:
                await launched.guard()
        except RoostError as error:
            if not link.ended:
                self.error = error
                link.abort(error.message)
            return
        self._launched = launched
        async with self.copy.lock:
            self.copy.tenant = Tenant(sandbox, self._settings_at_launch, self.guard)
            if self._unsaved_at_launch:  # or what the first call changes could not be undone
                with suppress(RoostError):
                    await save(self.copy, Occasion("start"))
        self.started_at, self.sandbox = now(), sandbox
        tasks.start_soon(keep_saving, self.copy, link, self.dozing)
        self._emit(SandboxStarted(workspace_id=self.workspace.id, backend=launched.environment.backend))
        for mount in launched.environment.mounts:
            if mount.kind not in _ALWAYS_MOUNTED:
                self._emit(MountAttached(workspace_id=self.workspace.id, mount=mount))
        if launched.meter:
            watchdog = Watchdog(sandbox, launched.meter)
            sandbox.processes.gather_notices = watchdog.look
            tasks.start_soon(watchdog.watch, self.dozing)
        self.ready.set()
        if launched.expiring:
            tasks.start_soon(self._stop_in_time, launched.expiring)
        while launched.guard or launched.anchors:
            await anyio.sleep(_GUARD_EVERY_S)
            await self.guard()


def _changed(identities: Mapping[Path, object]) -> Path | None:
    return next((path for path, was in identities.items() if identity(path) != was), None)
