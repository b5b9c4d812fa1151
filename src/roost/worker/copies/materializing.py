"""From the store to a copy, and back to the store alone."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import anyio
from anyio import from_thread

from roost.db.database import Transaction
from roost.errors import Conflict, RoostError
from roost.sandbox import trees as guest
from roost.sandbox.link import Link
from roost.schema.base import now
from roost.schema.events import CopyEvicted, CopyLost, CopyMaterialized
from roost.schema.mounts import PrivateMount, S3Mount
from roost.store import trees
from roost.store.marking import Marker, Root
from roost.store.store import Store
from roost.store.trees import EMPTY, File, Id
from roost.store.writer import writing
from roost.worker.copies import restoring, steps, whereabouts
from roost.worker.copies.copy import Copy
from roost.worker.copies.records import CopyRecord
from roost.worker.copies.saving import Occasion, save
from roost.worker.copies.scanner import Request
from roost.worker.objects import mounts
from roost.workspaces import heads, strays

logger = logging.getLogger(__name__)

_ONLY_ON_DISK = {
    "hidden": "is hidden",
    "covered": "has files beneath its mount",
    "unreadable": "cannot be read",
    "too_deep": "lies too deep",
}


_LOST = (
    "the copy is gone, and with it whatever changed in the workspace since its last checkpoint, "
    "and in the home since the last run, named snapshot or stop"
)
_UNSENT = "so is what changed in its S3 mounts since the last stop"
_HOME_LOST = "the home is gone, and with it whatever changed there since the last run, named snapshot or stop"
_LEFT_BEHIND = (
    "hidden files, private mounts and a container's system are in no checkpoint, "
    "and have stayed with the last worker"
)


async def recover(copy: Copy) -> bool:
    """Leave the copy `ready`, or without a record, and say whether it is about to expire.

    The caller has the lock, as for all that is here.
    """
    record = copy.record
    if record is None or copy.in_use:
        return False
    if record.disk != copy.facilities.tenure.disk and not await _inherit(copy, record):
        return False
    if record.state in ("filling", "evicting"):
        await _remove(copy)
        return False
    condition = await whereabouts.condition(copy)
    if condition == "gone" or record.epoch != copy.head.epoch:  # it is never saved as empty
        await _give_up(copy, lost=condition == "gone" and not (record.flushed or copy.attached))
        return False
    if record.state == "restoring":
        await restoring.resume(copy)
    return condition == "expiring"


async def make_ready(copy: Copy, before_filling: Callable[[], None] = lambda: None) -> None:
    """Have the workspace's files where its backend works, for something that may change them.

    If that takes a new copy, `before_filling` has the chance to supply its empty folders.
    """
    facilities = copy.facilities
    if await recover(copy):
        await _evict(copy, "it was about to expire")
    elif copy.record and not copy.in_use and whereabouts.is_misplaced(copy):
        await _evict(copy, "its workspace has moved")
    if copy.record is None:
        await _materialize(copy, before_filling)
    elif copy.record.flushed and not copy.in_use:
        await facilities.db.write(partial(copy.update_record, flushed=False, used_at=now()))


async def evict(copy: Copy, reason: str) -> None:
    """Remove a copy that no sandbox uses, once the store is seen to hold all of it."""
    await recover(copy)
    if copy.record and not (copy.attached or copy.in_use):
        await _evict(copy, reason)


async def abandon(copy: Copy) -> bool:
    """Go on without a remote copy if it is out of reach. It is left there, for whoever can get at it."""
    if (remote := copy.remote) is None or copy.in_use:
        return False
    with suppress(RoostError):
        await whereabouts.condition(copy)
        return False
    where = f"it is left at {remote.backend} {remote.address}"
    await copy.facilities.log.write(partial(_forget, copy, f"on request, {_LOST}; {where}"))
    return True


async def _evict(copy: Copy, reason: str) -> None:
    async with copy.maintenance() as link:
        saved = await save(copy, Occasion("flush"), through=link)
    if barred := sorted(saved.skip_reasons & _ONLY_ON_DISK.keys()):
        example = next((each for each in saved.all_skips if each.reason in barred), None)
        what = (
            f"{example.path} {_ONLY_ON_DISK[example.reason]}"
            if example
            else f"a path {_ONLY_ON_DISK[barred[0]]}"
        )
        raise Conflict(
            f"the copy cannot be evicted: {what}, and so is in no snapshot",
            hint="the sandbox is stopped and the rest is saved; change that path or the settings to evict it",
        )
    for tree in (copy.head.tree, copy.head.home):
        await copy.facilities.in_thread(verify, copy.facilities.store, tree)

    def change(tx: Transaction) -> None:
        copy.update_record(tx, state="evicting")
        copy.facilities.log.append(tx, CopyEvicted(workspace_id=copy.id, reason=reason))

    await anyio.to_thread.run_sync(mounts.discard_all, copy)
    await copy.facilities.log.write(change)
    await _remove(copy)


def verify(store: Store, tree: Id) -> None:
    """Read all of it back."""
    Marker(store, from_thread.check_cancelled).mark([Root("", tree)])  # from the bucket, past the cache
    for _ in store.pieces(entry.content for _, entry in store.walk(tree) if isinstance(entry, File)):
        from_thread.check_cancelled()


async def _materialize(copy: Copy, before_filling: Callable[[], None]) -> None:
    facilities, head = copy.facilities, copy.head._replace(epoch=copy.head.epoch + 1)
    wanted = {
        home: tree
        for home, tree in ((False, EMPTY if copy.attached else head.tree), (True, head.home))
        if tree != EMPTY
    }
    aside = await _set_aside(copy)
    remote = await whereabouts.make(copy)

    def begin(tx: Transaction) -> None:
        copy.advance(tx, head)
        record = CopyRecord(
            state="filling" if wanted else "ready",
            epoch=head.epoch,
            flushed=False,
            used_at=now(),
            remote=remote,
            disk=facilities.tenure.disk,
        )
        facilities.records.put(tx, copy.id, record)

    await facilities.db.write(begin)
    before_filling()
    if wanted:
        try:
            async with copy.maintenance() as link:
                await facilities.in_thread(_fill, copy, link, wanted)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(_empty, copy)
                await whereabouts.release(copy)
            raise
        await facilities.db.write(partial(copy.update_record, state="ready"))
    if wanted or aside:
        facilities.log.emit(CopyMaterialized(workspace_id=copy.id, set_aside=aside))


def _fill(copy: Copy, link: Link, wanted: dict[bool, Id]) -> None:
    store = copy.facilities.store
    size = sum(trees.totals(store.tree(tree)).size for tree in wanted.values())
    with copy.facilities.progresses.of(copy.id, "materialize", size) as advance, writing(store) as writer:
        for home, tree in wanted.items():
            guest.apply(link, steps.filling(store, tree, advance), home=home)
            # Only for the stat index, without which the first checkpoint would read everything again.
            request = Request(link, {}, home=home, whole="it was filled", just_filled=True)
            copy.scanner.scan(writer, tree, copy.scanner.order(request), advance)
    copy.scanner.saved()


def _clear(copy: Copy) -> str | None:
    # Another worker may have gone on with the S3 mounts, and then what is unsent here must never be sent.
    is_shared = copy.facilities.tenure.disk is not None
    aside = copy.facilities.storage.set_aside(copy.folders, with_objects=is_shared)
    _empty(copy)
    return str(aside) if aside else None


def _empty(copy: Copy) -> None:
    copy.scanner.index.close()
    copy.facilities.storage.empty(copy.folders)


async def _inherit(copy: Copy, record: CopyRecord) -> bool:
    """Go on with another worker's copy if it is remote and lasts, or else without it. Says which."""
    facilities = copy.facilities
    keeper = record.remote and whereabouts.keeper(facilities, record.remote)
    lasts = bool(keeper and math.isinf(keeper.linger_s))
    unsaved = not record.flushed and record.state in ("ready", "restoring")
    settings = copy.workspace.settings
    unsent = unsaved and any(isinstance(each, S3Mount) and not each.read_only for each in settings.mounts)
    if lasts:
        await anyio.to_thread.run_sync(copy.scanner.index.erase)
        await anyio.Path(copy.folders.copy).mkdir(parents=True, exist_ok=True)
    else:
        await whereabouts.release(copy)

    def change(tx: Transaction) -> None:
        if record.disk:
            strays.add(tx, record.disk, copy.id, saved=not (unsaved or settings.hidden))
        if lasts:
            copy.update_record(tx, disk=facilities.tenure.disk)
        else:
            losses = [_HOME_LOST if copy.attached else _LOST] * unsaved + [_UNSENT] * unsent
            _forget(copy, "; ".join(losses + [_LEFT_BEHIND] * is_rooted(copy)), tx)

    await facilities.log.write(change)
    return lasts


def is_rooted(copy: Copy) -> bool:
    """Whether it may have something with this worker that no flush brings to the store."""
    settings, facilities = copy.workspace.settings, copy.facilities
    backend = facilities.planner.backends.get(settings.backend or facilities.config.backend)
    return bool(
        (settings.hidden and not copy.attached)
        or any(isinstance(each, PrivateMount) for each in settings.mounts)
        or (settings.root and backend and "system" in backend.abilities)
    )


async def disown(copy: Copy) -> None:
    """Before its workspace is deleted: have the worker on whose disk it lies clear it away."""
    if (record := copy.record) and record.disk and record.disk != copy.facilities.tenure.disk:
        await copy.facilities.db.write(
            partial(strays.add, disk=record.disk, workspace_id=copy.id, saved=False)
        )


async def clear_stray(copy: Copy, *, saved: bool) -> None:
    """Remove what is on disk of a copy that another worker has gone on without, or set it aside."""
    if copy.in_use or (copy.record and copy.record.disk == copy.facilities.tenure.disk):
        return
    if saved:
        with suppress(Conflict):  # an S3 mount holds what cannot be an object
            await anyio.to_thread.run_sync(mounts.discard_all, copy)
        await anyio.to_thread.run_sync(_empty, copy)
    await _set_aside(copy)


async def _set_aside(copy: Copy) -> str | None:
    aside = await anyio.to_thread.run_sync(_clear, copy) if copy.folders.copy.exists() else None
    if aside:
        logger.warning("the files that were on disk for workspace %s are now in %s", copy.id, aside)
    return aside


async def _give_up(copy: Copy, *, lost: bool) -> None:
    """What is left on the worker's disk is set aside when the next copy is made."""
    await whereabouts.release(copy)
    await copy.facilities.log.write(partial(_forget, copy, _LOST if lost else None))


def _forget(copy: Copy, loss: str | None, tx: Transaction) -> None:
    copy.facilities.records.drop(tx, copy.id)
    if loss:
        event = CopyLost(workspace_id=copy.id, message=loss)
        heads.note_loss(tx, copy.id, event.time)
        copy.facilities.log.append(tx, event)


async def _remove(copy: Copy) -> None:
    await whereabouts.release(copy)
    await anyio.to_thread.run_sync(_empty, copy)
    await copy.facilities.db.write(lambda tx: copy.facilities.records.drop(tx, copy.id))
