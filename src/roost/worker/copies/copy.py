"""One workspace's active copy: what is known of it, and the means to work on it."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar, TypeVarTuple

import anyio
from anyio import from_thread

from roost.backends.base import Backend, Focus, Launched, RemoteBackend, SandboxPlan
from roost.backends.storage import Folders, Storage
from roost.config import Config
from roost.db.database import Database, Transaction
from roost.errors import RoostError, SandboxFailed
from roost.sandbox.link import Link
from roost.sandbox.sandbox import Sandbox
from roost.schema.mounts import HOME, ROOT_LAYER, WORKSPACE, absolute
from roost.schema.settings import Settings
from roost.schema.snapshots import Actor
from roost.schema.workspaces import Workspace
from roost.store.store import Store
from roost.worker.copies.progress import Progresses
from roost.worker.copies.records import CopyRecord, CopyRecords, Remote
from roost.worker.copies.scanner import Scanner
from roost.worker.copies.threads import Threads
from roost.worker.copies.waits import Waits
from roost.worker.copies.watches import Watches
from roost.worker.failures import unprepared
from roost.worker.plans import Planner
from roost.worker.tenure import Tenure
from roost.workspaces import heads
from roost.workspaces.events import EventLog
from roost.workspaces.heads import Head
from roost.workspaces.skills import SkillRecords

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class Facilities:
    """What all of a worker's copies share."""

    config: Config
    db: Database
    log: EventLog
    store: Store
    storage: Storage
    planner: Planner
    tenure: Tenure
    records: CopyRecords
    skills: SkillRecords
    progresses: Progresses
    watches: Watches
    interrupted: dict[str, list[Actor]] = field(default_factory=dict)
    """By workspace, who was at work when the server was killed."""
    errors: dict[str, RoostError] = field(default_factory=dict)
    """By workspace, why it could not be saved."""
    waits: Waits = field(default_factory=Waits)
    tending: anyio.CapacityLimiter = field(default_factory=lambda: anyio.CapacityLimiter(1))
    """The thread of collections and checks. They wait for writers, and so must not take those' threads."""
    _threads: Threads = field(default_factory=Threads)

    async def in_thread(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await self._threads.run(work, *arguments)

    def commit(self, change: Callable[[Transaction], T]) -> T:
        """From such a thread."""
        return from_thread.run(self.log.write, change)


@dataclass(frozen=True)
class Tenant:
    """The sandbox that runs on a copy."""

    sandbox: Sandbox
    settings: Settings
    """As they were at its launch."""
    guard: Callable[[], Awaitable[None]]


class Copy:
    def __init__(self, facilities: Facilities, workspace: Workspace) -> None:
        self.facilities = facilities
        self.id = workspace.id
        self.workspace = workspace
        self.head = Head()
        """Read by `Copies.holding`, and kept up to date from then on."""
        self.lock = anyio.Lock(fast_acquire=True)
        """Held to change the head, the record or the snapshots, and to fill or empty the copy."""
        self.folders: Folders = facilities.storage.folders(facilities.planner.sketch(workspace))
        self.scanner = Scanner(self.folders.stat_index, facilities.config.max_folder_mb * 2**20)
        self.in_use = False
        """From before a sandbox starts until after it has ended."""
        self.tenant: Tenant | None = None
        self.thawed: anyio.Event | None = None
        """Set while its processes are frozen, for new work to wait on."""
        self.watching = False
        self.restless = False
        """Some process was alive at the last checkpoint."""
        self.saved_in: object = None
        """The link's lull in which it was last saved, if no process was running then."""
        self.scanned_at = time.monotonic()
        self.unthinned = 0
        self.nudge = anyio.CancelScope()
        """Cancelled to have the checkpointer look again."""

    @property
    def record(self) -> CopyRecord | None:
        return self.facilities.records.all.get(self.id)

    @property
    def remote(self) -> Remote | None:
        return self.record.remote if self.record else None

    @property
    def backend(self) -> Backend:
        """The one that can reach its files where they are, which the settings may no longer name."""
        planner = self.facilities.planner
        return planner.named(self.remote.backend) if self.remote else planner.on_disk(self.workspace)

    @property
    def destination(self) -> RemoteBackend | None:
        """Where its files belong by the settings. None is the worker's disk."""
        backend = self.facilities.planner.backend(self.workspace)
        return backend if isinstance(backend, RemoteBackend) and not self.attached else None

    def located(self, plan: SandboxPlan) -> SandboxPlan:
        return replace(
            plan,
            address=self.remote.address if self.remote else None,
            on_progress=partial(self.facilities.progresses.tell, self.id),
            waiting=partial(self.facilities.waits.of, self.id),
        )

    @property
    def attached(self) -> bool:
        return self.workspace.attach is not None

    @property
    def is_saved(self) -> bool:
        """Whether that is certain without a word from the guest, since nothing else has had the files."""
        if self.tenant is None or self.attached or self.remote or self.scanner.behind:
            return False
        return self.saved_in is not None and self.saved_in is self.tenant.sandbox.link.lull

    def update_record(self, tx: Transaction, **changes: object) -> None:
        assert self.record
        self.facilities.records.put(tx, self.id, self.record.model_copy(update=changes))

    def advance(self, tx: Transaction, head: Head) -> None:
        heads.advance(tx, self.id, self.head, head)
        tx.after_commit(lambda: setattr(self, "head", head))

    def leave_out(self, *, running: bool) -> dict[str, str]:
        """The paths that no snapshot holds, and why. The `running` sandbox may have older settings."""
        every = [self.workspace.settings, *([self.tenant.settings] if running and self.tenant else [])]
        mounts = {absolute(mount.path): "mount" for settings in every for mount in settings.mounts}
        hidden = {absolute(path): "hidden" for settings in every for path in settings.hidden}
        homes = (HOME, f"{ROOT_LAYER}/root")  # by way of `~`, since a remote copy's home is elsewhere
        caches = {f"~{home.removeprefix(HOME)}/.cache": "quietly" for home in homes}
        return caches | mounts | hidden

    def unseen(self) -> list[bytes]:
        """Those of them that lie in the workspace, as paths in its trees."""
        inside = (path for path in self.leave_out(running=False) if path.startswith(f"{WORKSPACE}/"))
        return [path.removeprefix(f"{WORKSPACE}/").encode() for path in inside]

    @asynccontextmanager
    async def frozen(self) -> AsyncIterator[None]:
        """Hold its processes still, and new work back. The caller has the lock."""
        self.thawed = thawed = anyio.Event()
        try:
            if (tenant := self.tenant) and not tenant.sandbox.link.ended:  # as just after a stop
                async with tenant.sandbox.processes.frozen():
                    yield
            else:
                yield
        finally:
            self.thawed = None
            thawed.set()

    @asynccontextmanager
    async def maintenance(self, focus: Focus | None = None) -> AsyncIterator[Link]:
        """A guest of its own, for what the sandbox's user may not do, or while there is no sandbox."""
        planner, failure = self.facilities.planner, None
        plan = replace(await anyio.to_thread.run_sync(planner.maintenance, self.workspace), focus=focus)
        try:
            async with (
                self.backend.launch(self.located(plan)) as launched,
                anyio.create_task_group() as tasks,
            ):
                link = Link(launched.stream, files_may_go=bool(self.remote))
                tasks.start_soon(link.run)
                try:
                    await _greet(link, launched)
                    yield link
                except RoostError as error:  # raised outside, or it would come out wrapped in a group
                    failure = error
                link.abort("its work was done")
        except OSError as error:
            raise unprepared(error) from error
        if failure:
            raise failure


async def _greet(link: Link, launched: Launched) -> None:
    try:
        await launched.greet(link)
    except RoostError as error:
        cause = launched.last_words() or error.message
        raise SandboxFailed(
            f"cannot reach the workspace's files: {cause}", hint="run `roost doctor`"
        ) from error
