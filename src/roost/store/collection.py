"""Garbage collection, while writers and readers go on."""

import re
from collections.abc import Iterable

from roost.errors import Corrupt
from roost.schema.store import Collected
from roost.store import packs
from roost.store.buckets import Missing
from roost.store.index import Pack
from roost.store.marking import Marker, Pause, Roots
from roost.store.store import PACKS, Store, key_of
from roost.store.trees import Id
from roost.store.writer import Writer, writing

_SMALL = packs.FULL // 4
_WASTEFUL = 0.2
_OURS = re.compile(rf"{PACKS}/[0-9a-f]{{32}}(\.partial)?")


def collect(store: Store, roots: Roots, pause: Pause, *, thorough: bool) -> Collected:
    """Unless `thorough` or something was deleted, a pack with little garbage stays as it is."""
    with store.tending:
        deletion = store.index.unpurged()
        present, before = store.bucket.sizes(PACKS), store.index.packs()
        store.holds.outwait(pause)  # or what they have written so far would be condemned, only to be pardoned
        marker = Marker(store, pause)
        marker.mark(roots())
        kept, doomed = _judge(store, before, marker.live, thorough=thorough or deletion is not None)

        # What is wholly dead goes first, since a full disk has no room for the rest to move to.
        dead = [pack for pack in doomed if not doomed[pack]]
        _sweep(store, dead, roots, marker, pause)
        _remove_strays(store, present, before, pause)
        with writing(store) as writer:
            moved = [pack for pack in doomed if doomed[pack] and _move(writer, pack, doomed[pack], pause)]
            writer.finish()
        _sweep(store, moved, roots, marker, pause)

        if deletion is not None:
            store.index.purged(deletion)
        left = store.bucket.sizes(PACKS)
        gone = {key: size for key, size in present.items() if key not in left}
        return Collected(
            freed_bytes=max(sum(gone.values()) - writer.stored, 0),
            removed_packs=len(gone),
            rewritten_packs=len(moved),
            kept_packs=kept,
        )


def _judge(
    store: Store, listed: list[Pack], live: set[Id], *, thorough: bool
) -> tuple[int, dict[Pack, list[packs.Slot]]]:
    """How many of the `listed` packs stay, and for each of the others what has to move out of it."""
    homeless, doomed, small = set(live), {}, {}
    # Of two copies of a blob the newer counts: it is the one that was written in place of a damaged one.
    newest_first = sorted(listed, key=lambda pack: (not pack.condemned, pack.id), reverse=True)
    for pack, slots in (each for group in store.index.with_slots(newest_first) for each in group.items()):
        needed = [slot for slot in slots if slot.id in homeless]
        homeless.difference_update(slot.id for slot in needed)
        waste = sum(slot.length for slot in slots) - sum(slot.length for slot in needed)
        if pack.condemned or not needed or waste > (0 if thorough else _WASTEFUL * pack.size):
            doomed[pack] = needed
        elif pack.size < _SMALL:
            small[pack] = needed
    homeless -= store.index.usable([*homeless])  # in packs that have come since
    if homeless:  # the index is wrong, and would also be wrong about what is garbage
        raise Corrupt(f"{len(homeless)} blobs are missing from the store's index, so nothing was collected")
    if len(small) > 1:
        doomed |= small
    return len(listed) - len(doomed), dict(sorted(doomed.items()))


def _move(writer: Writer, pack: Pack, slots: list[packs.Slot], pause: Pause) -> bool:
    """Copy blobs to a new pack. A damaged pack stays, for `check` to report."""
    pause()
    opener = packs.Opener()
    try:
        data = memoryview(writer.store.bucket.get(key_of(pack.id)))
        frames = {slot.id: data[slot.start : slot.start + slot.length] for slot in slots}
        for blob_id, frame in frames.items():
            opener.open(blob_id, frame, pack.id)
    except (Missing, Corrupt):
        return False
    for blob_id, frame in frames.items():
        writer.add_frame(blob_id, frame)
    return True


def _sweep(store: Store, doomed: list[Pack], roots: Roots, marker: Marker, pause: Pause) -> None:
    if not doomed:
        return
    store.index.condemn([pack.id for pack in doomed])
    store.holds.outwait(pause)
    marker.mark(roots())
    unneeded = []
    for group in store.index.with_slots(doomed):
        live = {pack: {slot.id for slot in slots} & marker.live for pack, slots in group.items()}
        held_elsewhere = store.index.usable([*set().union(*live.values())])
        for pack, ids in live.items():
            if ids <= held_elsewhere:
                unneeded.append(pack.id)
            else:
                store.index.condemn([pack.id], False)
    store.index.forget(unneeded)  # a crash after this line leaves strays, never an entry without its pack
    _delete(store, map(key_of, unneeded), pause)


def _delete(store: Store, keys: Iterable[str], pause: Pause) -> None:
    """What the index lists no more. A backup's dump may still list it, and then it stays, as a stray."""
    if not store.index.is_being_backed_up():
        for key in keys:
            pause()
            store.bucket.delete(key)


def _remove_strays(store: Store, present: dict[str, int], before: list[Pack], pause: Pause) -> None:
    """What a crash left unlisted. Whoever was writing `present` has finished, and has listed their packs."""
    listed = {key_of(pack.id) for pack in (*before, *store.index.packs())}
    _delete(store, filter(_OURS.fullmatch, present.keys() - listed), pause)
