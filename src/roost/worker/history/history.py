"""Taking, comparing, forking and handing out a workspace's states. None of it starts a sandbox."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial

import anyio

from roost.db import idempotency
from roost.errors import NotFound
from roost.schema.base import Page
from roost.schema.settings import Settings
from roost.schema.snapshots import NOW, ArchiveFormat, Artifact, Difference, Fork, NewSnapshot, Snapshot
from roost.schema.workspaces import NewWorkspace, Workspace
from roost.store import trees
from roost.store.archives import exporting
from roost.store.changes import Change, changes
from roost.store.trees import EMPTY, Id
from roost.worker.copies import systems
from roost.worker.copies.copies import Copies
from roost.worker.copies.copy import Copy
from roost.worker.copies.saving import Occasion, describe
from roost.worker.history import artifacts as keeping
from roost.worker.history import differences, paths, undoing
from roost.workspaces import artifacts, footprints, layers, snapshots
from roost.workspaces.heads import Head
from roost.workspaces.records import Origin, Workspaces

_EXACT = Occasion("change", exact=True)


class History:
    def __init__(self, copies: Copies, workspaces: Workspaces) -> None:
        self.copies = copies
        self._workspaces = workspaces
        self._facilities = copies.facilities
        self._db = copies.facilities.db
        self._store = copies.facilities.store

    async def snapshot(self, ref: str, request: NewSnapshot, *, idempotency_key: str | None) -> Snapshot:
        async with self.copies.locked(ref) as copy:
            claim = idempotency.Claim(idempotency_key, f"{copy.id}/snapshots", request)
            if earlier := await self._db.read(claim.earlier):
                return (await self._find(copy, earlier)).snapshot
            if (name := request.name) is not None:
                await self._db.read(lambda connection: snapshots.check_name(connection, copy.id, name))
            with self._store.holds.hold():
                async with copy.frozen():
                    system = await systems.capture(copy) if request.system else None
                    occasion = Occasion("requested", name, claim=claim, system=system)
                    saved = await self.copies.bring_up_to_date(copy, occasion)
        assert saved.snapshot
        return saved.snapshot

    async def delete_snapshot(self, ref: str, snapshot: str) -> None:
        log = self._facilities.log
        async with self.copies.locked(ref) as copy:
            await log.write(lambda tx: snapshots.delete(tx, log, copy.id, snapshot))

    async def fork(
        self, ref: str, request: Fork, *, idempotency_key: str | None, settings: Settings | None = None
    ) -> Workspace:
        """Only records are written: the fork's head names its parent's trees."""
        async with self.copies.locked(ref) as copy:
            with self._store.holds.hold():
                origin, parent = await self.origin(copy, request.snapshot), copy.workspace
                own = {name: value for name, value in parent.own_settings.items() if name != "ttl_s"}
                settings = settings or Settings.model_validate(own)
                if request.system and request.snapshot != NOW:
                    origin = await self._with_system(copy, origin, request.snapshot, settings)
                labels = parent.labels if request.labels is None else request.labels
                return await self._workspaces.create(
                    NewWorkspace(name=request.name, labels=labels, settings=settings, runtime=parent.runtime),
                    idempotency_key=idempotency_key,
                    origin=origin,
                )

    async def fork_child(self, parent_id: str, child_id: str) -> Workspace:
        """A private fork of the files and the home as they are now. A child that exists is returned."""
        with suppress(NotFound):
            return await self._workspaces.get(child_id)
        async with self.copies.locked(parent_id) as copy:
            with self._store.holds.hold():
                return await self._workspaces.create_child(child_id, await self.origin(copy, NOW))

    async def origin(self, copy: Copy, snapshot: str) -> Origin:
        """The caller has the copy `locked`, and a hold on the store until a record names the trees."""
        if snapshot == NOW:
            async with copy.frozen():
                await self.copies.bring_up_to_date(copy, Occasion("fork"))
            detail, tree, home = "", copy.head.tree, copy.head.home
        else:
            found, tree, home, _ = await self._find(copy, snapshot)
            detail = f" at snapshot {found.name or found.id}"
        head = Head(await self._facilities.in_thread(paths.in_sight, copy, tree), home)
        first = await self._facilities.in_thread(describe, self._store, copy, head, "fork")
        return Origin(copy.id, f"fork of {copy.workspace.name}{detail}", head, first)

    async def diff(
        self,
        ref: str,
        start: str | None,
        end: str,
        only: Sequence[str],
        *,
        with_patches: bool,
        cursor: str | None,
        limit: int,
    ) -> Page[Difference]:
        async with self.copies.locked(ref) as copy:
            if NOW in (start, end) and cursor is None:
                await self.copies.bring_up_to_date(copy, _EXACT)
            landmark = (
                None
                if start
                else await self._db.read(lambda connection: snapshots.landmark(connection, copy.id))
            )
            old = await self._tree(copy, start) if start else landmark.tree if landmark else EMPTY
            new = await self._tree(copy, end)

        def found() -> Iterable[Change]:
            tops = [paths.locate(self._store, path, (old, new)) for path in only] or [b""]
            hidden = paths.hidden_in(copy, old) + paths.hidden_in(copy, new)
            return (
                each
                for each in changes(self._store, old, new)
                if any(trees.within(each.path, top) for top in tops)
                and not any(trees.within(each.path, top) for top in hidden)
            )

        return await self._page(copy, found, with_patches, cursor, limit)

    async def run_diff(
        self, workspace_id: str, run_id: str, *, with_patches: bool, cursor: str | None, limit: int
    ) -> Page[Difference]:
        prints = await self._db.read(lambda connection: footprints.of_run(connection, run_id))

        def found() -> Iterable[Change]:
            return (edit.change for edit in undoing.edits(self._store, prints))

        return await self._page(await self.copies.get(workspace_id), found, with_patches, cursor, limit)

    @asynccontextmanager
    async def export(
        self, ref: str, snapshot: str, form: ArchiveFormat
    ) -> AsyncIterator[tuple[str, AsyncIterator[bytes]]]:
        """The workspace's name, and the archive."""
        with self._store.holds.hold():  # retention may let the tree go while it is being sent
            async with self.copies.locked(ref) as copy:
                if snapshot == NOW:
                    await self.copies.bring_up_to_date(copy, _EXACT)
                tree = await self._facilities.in_thread(
                    paths.in_sight, copy, await self._tree(copy, snapshot)
                )

            def pieces() -> Generator[bytes, None, None]:
                size = trees.totals(self._store.tree(tree)).size
                with self._facilities.progresses.of(copy.id, "export", size) as advance:
                    yield from exporting.export(self._store, tree, form, advance)

            async with self._streamed(pieces()) as stream:
                yield copy.workspace.name, stream

    @asynccontextmanager
    async def artifact(
        self, ref: str, artifact_id: str
    ) -> AsyncIterator[tuple[Artifact, AsyncIterator[bytes]]]:
        found, content = await self._db.read(lambda connection: artifacts.find(connection, ref, artifact_id))
        async with self._streamed(keeping.read(self._store, found, content)) as stream:
            yield found, stream

    async def _with_system(self, copy: Copy, origin: Origin, ref: str, settings: Settings) -> Origin:
        stored = await self._find(copy, ref)
        if stored.system is None:
            return origin
        effective = await self._db.read(lambda connection: layers.effective(connection, settings))
        fork = copy.workspace.model_copy(update={"settings": effective})
        systems.vet(self._facilities, fork, stored.snapshot.system)
        first = origin.snapshot.model_copy(update={"system": stored.snapshot.system})
        return origin._replace(snapshot=first, system=stored.system)

    async def _find(self, copy: Copy, ref: str) -> snapshots.Stored:
        return await self._db.read(lambda connection: snapshots.find(connection, copy.id, ref))

    async def _tree(self, copy: Copy, ref: str) -> Id:
        return copy.head.tree if ref == NOW else (await self._find(copy, ref)).tree

    async def _page(
        self,
        copy: Copy,
        found: Callable[[], Iterable[Change]],
        with_patches: bool,
        cursor: str | None,
        limit: int,
    ) -> Page[Difference]:
        return await self._facilities.in_thread(
            lambda: differences.page(
                self._store,
                found(),
                unseen=copy.unseen(),
                with_patches=with_patches,
                cursor=cursor,
                limit=limit,
            )
        )

    @asynccontextmanager
    async def _streamed(self, pieces: Generator[bytes, None, None]) -> AsyncIterator[AsyncIterator[bytes]]:
        """The first piece is made at once, so that a failure to begin is an ordinary error."""
        step = partial(self._facilities.in_thread, lambda: next(pieces, None))

        async def stream(piece: bytes | None) -> AsyncGenerator[bytes, None]:
            while piece is not None:
                yield piece
                piece = await step()

        try:
            async with aclosing(stream(await step())) as source:
                yield source
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(pieces.close)
