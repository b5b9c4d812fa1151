"""Restore, undo, rewind and import. Each works out a new tree, and has the copy become it."""

import tempfile
from collections.abc import AsyncIterable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import IO

import anyio
import sqlalchemy as sa

from roost.errors import Conflict, Corrupt, InvalidRequest, NoSpace, TooLarge
from roost.sandbox.trees import too_wide
from roost.schema.limits import stated
from roost.schema.sessions import Rewind, Session
from roost.schema.snapshots import Imported, ImportMode, Restore, Restored, Rewound, Undo, Undone
from roost.store import trees
from roost.store.archives import importing
from roost.store.changes import changes
from roost.store.editor import graft
from roost.store.trees import EMPTY, Id, Tree
from roost.store.writer import Writer, writing
from roost.worker.copies import restoring, systems
from roost.worker.copies.copies import Copies
from roost.worker.copies.copy import Copy
from roost.worker.copies.materializing import verify
from roost.worker.copies.records import Restoring
from roost.worker.copies.saving import Occasion, Saved
from roost.worker.history import differences, paths, undoing
from roost.worker.worker import Worker
from roost.workspaces import footprints, rewinds, snapshots
from roost.workspaces.footprints import Footprint

_MB = 2**20
_LISTED = 1000
_NAMED = 5
_GIT = b".git"

Aim = Callable[[Writer, Id], Id]
"""From the current tree to the one that is wanted. It runs in a thread."""


async def restore(worker: Worker, ref: str, request: Restore) -> Restored:
    copies, facilities = worker.copies, worker.copies.facilities
    copy = await copies.get(ref)
    find = partial(snapshots.find, workspace_id=copy.id)
    snapshot, tree, _, system = await facilities.db.read(partial(find, ref=request.snapshot))
    if system := system if request.system and request.paths is None else None:
        systems.vet(facilities, copy.workspace, snapshot.system)
    restarts = system and not request.dry_run
    async with (
        worker.stopped(copy.id, "its system was restored") if restarts else nullcontext(),
        copies.locked(copy.id),
    ):
        await facilities.db.read(partial(find, ref=snapshot.id))  # it may have been deleted meanwhile

        def aim(writer: Writer, current: Id) -> Id:
            if request.paths is None:
                return tree
            return graft(
                writer, current, tree, [paths.locate(writer, path, (tree, current)) for path in request.paths]
            )

        some = f"{_some(request.paths)} of " if request.paths else ""
        intent = restoring.intent("restore", f"{some}snapshot {snapshot.name or snapshot.id}")
        postponed = [each.path.encode() for each in snapshot.skipped if each.reason == "postponed"]
        return await _go(
            copies,
            copy,
            aim,
            intent,
            dry_run=request.dry_run,
            allow_deletions=request.allow_deletions,
            postponed=postponed,
            system=system,
        )


async def undo(copies: Copies, ref: str, request: Undo) -> Undone:
    if request.force and request.skip_conflicts:
        raise InvalidRequest("force reverts the conflicts, and skip_conflicts leaves them", hint="choose one")
    db = copies.facilities.db
    async with copies.locked(ref) as copy:
        await copies.bring_up_to_date(copy, Occasion("change"))  # a cancelled run's last changes may be due
        run_id = await db.read(lambda connection: footprints.to_undo(connection, copy.id, request.run))
        prints = await db.read(lambda connection: footprints.of_run(connection, run_id))

        def refuse(conflicts: list[str]) -> None:
            if not (request.force or request.skip_conflicts or request.dry_run):
                raise Conflict(
                    f"someone besides run {run_id} has changed {_some(conflicts)}, so nothing was undone",
                    hint="force reverts those too, and skip_conflicts leaves them as they are",
                )

        aim = _TakingBack(copy, prints, request.force, refuse)
        intent = restoring.intent("restore", f"undo of run {run_id}", [run_id])
        done = await _go(copies, copy, aim, intent, dry_run=request.dry_run, allow_deletions=True)
    return Undone(**dict(done), run_id=run_id, conflicts=aim.conflicts[:_LISTED])


async def rewind(copies: Copies, session: Session, request: Rewind) -> Rewound:
    """Undo a run and the later ones of its session, and take them out of its history in the same commit."""
    facilities = copies.facilities
    async with copies.locked(session.sandbox_id) as copy:
        await copies.bring_up_to_date(copy, Occasion("change"))

        def look(connection: sa.Connection) -> tuple[list[str], list[Footprint]]:
            run_ids = rewinds.from_run(connection, session.id, request.run)
            if prints := footprints.still_in_place(connection, copy.id, run_ids):
                footprints.check_idle(connection, copy.id)
            return run_ids, prints

        def refuse(conflicts: list[str]) -> None:
            if not (request.force or request.dry_run):
                raise Conflict(
                    f"someone besides these runs has changed {_some(conflicts)}, so nothing was rewound",
                    hint="force reverts those too",
                )

        run_ids, prints = await facilities.db.read(look)
        aim, done = _TakingBack(copy, prints, request.force, refuse), differences.summary(())
        if prints:
            intent = restoring.intent("restore", f"rewind to before run {request.run}", run_ids, rewinds=True)
            done = await _go(copies, copy, aim, intent, dry_run=request.dry_run, allow_deletions=True)
        elif not request.dry_run:
            await facilities.log.write(lambda tx: rewinds.mark(tx, facilities.log, run_ids))
    return Rewound(**dict(done), run_ids=run_ids, conflicts=aim.conflicts[:_LISTED])


@dataclass
class _TakingBack:
    """The aim of an undo."""

    copy: Copy
    prints: list[Footprint]
    force: bool
    on_conflicts: Callable[[list[str]], None]
    conflicts: list[str] = field(default_factory=list)

    def __call__(self, writer: Writer, current: Id) -> Id:
        unseen = self.copy.unseen()
        wanted = [
            each
            for each in undoing.edits(writer, self.prints)
            if not any(trees.within(each.change.path, top) for top in unseen)
        ]
        repositories: list[bytes] = []
        if self.prints and not self.copy.attached:  # there they are spared in any case
            wanted, repositories = undoing.without_repositories(
                writer, wanted, self.prints[-1].after, current, force=self.force
            )
        tree, found = undoing.reverted(writer, current, wanted, force=self.force)
        outside = (path for path in found if not undoing.repository_of(path))
        self.conflicts = [trees.shown(path) for path in (*repositories, *outside)]
        if self.conflicts:
            self.on_conflicts(self.conflicts)
        return tree


async def import_archive(
    copies: Copies,
    ref: str,
    body: AsyncIterable[bytes],
    mode: ImportMode,
    *,
    dry_run: bool,
    allow_deletions: bool,
) -> Imported:
    facilities = copies.facilities
    workspace_id = (await copies.get(ref)).id
    with tempfile.TemporaryFile(dir=facilities.config.data_dir) as spool:
        size = await spool_archive(copies, body, spool)
        with facilities.store.holds.hold():
            archive = await facilities.in_thread(_read, copies, workspace_id, spool, size)
            spool.close()
            async with copies.locked(workspace_id) as copy:

                def aim(writer: Writer, current: Id) -> Id:
                    tree = importing.merge(writer, current, archive) if mode == "merge" else archive.tree
                    _check_room(copy, writer.tree(current), writer.tree(tree))
                    return tree

                intent = restoring.intent(
                    "import", f"{mode} of a {archive.format} with {archive.entries} entries"
                )
                done = await _go(copies, copy, aim, intent, dry_run=dry_run, allow_deletions=allow_deletions)
    facts = {
        "format": archive.format,
        "entries": archive.entries,
        "bytes": archive.bytes,
        "skipped": archive.skipped,
    }
    return Imported.model_validate(dict(done) | facts | {"notes": archive.notes})


async def _go(
    copies: Copies,
    copy: Copy,
    aim: Aim,
    intent: Restoring,
    *,
    dry_run: bool,
    allow_deletions: bool,
    postponed: Sequence[bytes] = (),
    system: Id | None = None,
) -> Restored:
    facilities = copy.facilities
    with facilities.store.holds.hold():
        async with copy.frozen():
            saved = await copies.bring_up_to_date(copy, Occasion("change", exact=True))
            target, summary = await facilities.in_thread(_work_out, copy, aim, saved, postponed)
            summary = summary.model_copy(update={"system": system is not None})
            if dry_run:
                return summary
            if copy.attached and summary.deleted and not allow_deletions:
                named = _some(
                    [each.path for each in summary.files if each.change == "deleted"], summary.deleted
                )
                raise Conflict(
                    f"this would delete {named} from {copy.workspace.attach}, so nothing was changed",
                    hint="dry_run lists all that would change, and allow_deletions goes ahead",
                )
            if copy.record is None:
                await facilities.in_thread(verify, facilities.store, target)
            if system:
                await facilities.in_thread(verify, facilities.store, system)
            safety_id = await restoring.restore(copy, target, intent, system)
    return summary.model_copy(update={"snapshot_id": intent.snapshot_id, "safety_snapshot_id": safety_id})


def _work_out(copy: Copy, aim: Aim, saved: Saved, postponed: Sequence[bytes]) -> tuple[Id, Restored]:
    """What no snapshot holds is not touched, since that could not be taken back."""
    current = copy.head.tree
    with writing(copy.facilities.store) as writer:
        wanted = aim(writer, current)
        spared = [*copy.unseen(), *paths.hidden_in(copy, wanted), *postponed]
        spared += [skip.path for skip in saved.skips if skip.reason != "special"]
        if copy.attached:  # but one within the project that has gone altogether can only gain by coming back
            differing = (
                each for each in changes(writer, current, wanted) if trees.split(each.path)[1] == _GIT
            )
            spared += [each.path for each in differing if each.old or each.path == _GIT]
        spared = [
            path
            for path in dict.fromkeys(spared)
            if _differs(writer, current, wanted, path) or path in postponed
        ]
        target = graft(writer, wanted, current, spared) if spared else wanted
        writer.finish()
        try:
            summary = differences.summary(changes(writer, current, target))
        except Corrupt:
            if copy.record:
                raise
            summary = differences.summary(changes(writer, EMPTY, target))  # it is all that is left
    return target, summary.model_copy(update={"spared": [*map(trees.shown, spared[:_LISTED])]})


def _differs(writer: Writer, first: Id, second: Id, path: bytes) -> bool:
    return trees.find(writer, first, path) != trees.find(writer, second, path)


async def spool_archive(copies: Copies, body: AsyncIterable[bytes], spool: IO[bytes]) -> int:
    config, size = copies.facilities.config, 0

    def write(chunk: bytes) -> None:
        try:
            if copies.facilities.storage.free_bytes() - len(chunk) < config.reserve_mb * _MB:
                raise OSError
            spool.write(chunk)
            spool.flush()
        except OSError as error:
            raise NoSpace(
                "the server's disk has no room for the archive", hint="nothing was changed"
            ) from error

    async for chunk in body:
        if (size := size + len(chunk)) > config.import_max_mb * _MB:
            raise TooLarge(
                f"the archive is over {config.import_max_mb} MB, the server's import_max_mb",
                hint="nothing was changed",
            )
        await anyio.to_thread.run_sync(write, chunk)
    return size


def _read(copies: Copies, workspace_id: str, spool: IO[bytes], size: int) -> importing.Archive:
    facilities = copies.facilities
    limits = importing.Limits(facilities.config.import_max_mb * _MB, facilities.config.import_max_entries)
    spool.seek(0)
    with (
        writing(facilities.store) as writer,
        facilities.progresses.of(workspace_id, "import", size) as advance,
    ):
        archive = importing.read(writer, spool, limits, advance)
        writer.finish()
    return archive


def _check_room(copy: Copy, current: Tree, wanted: Tree) -> None:
    if trees.weight(wanted) > max(copy.facilities.config.max_folder_mb * _MB, trees.weight(current)):
        raise too_wide(b"")
    limits = stated(copy.facilities.config.default_limits) | stated(copy.workspace.settings.limits)
    before, after = trees.totals(current), trees.totals(wanted)
    for name, unit, old, new in (
        ("disk_mb", _MB, before.size, after.size),
        ("files", 1, before.entries, after.entries),
    ):
        if name in limits and new > max(limits[name] * unit, old):
            raise NoSpace(
                f"the archive does not fit the workspace's quota: limits.{name} is {limits[name]}",
                hint="nothing was changed",
            )


def _some(names: list[str], count: int = 0) -> str:
    more = max(count, len(names)) - _NAMED
    return ", ".join(names[:_NAMED])[:2000] + (f" and {more} more" if more > 0 else "")
