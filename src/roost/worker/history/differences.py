"""Changes, as callers see them."""

from collections.abc import Iterable, Sequence

from anyio import from_thread

from roost.db.paging import bad_cursor
from roost.sandbox.text import TextFormat
from roost.schema.base import Page
from roost.schema.snapshots import Difference, PathType, Restored
from roost.store import patches, trees
from roost.store.changes import Change
from roost.store.store import Store
from roost.store.trees import File, Folder, Symlink

_PATCHES_PER_PAGE = 4 * 2**20
_LISTED = 1000
_TYPES: dict[type, PathType] = {File: "file", Folder: "directory", Symlink: "symlink"}


def page(
    store: Store,
    changes: Iterable[Change],
    *,
    unseen: Sequence[bytes],
    with_patches: bool,
    cursor: str | None,
    limit: int,
) -> Page[Difference]:
    """`changes` are in a walk's order. A page ends early once its patches are large."""
    try:
        after = trees.in_order(bytes.fromhex(cursor)) if cursor else []
    except ValueError:
        raise bad_cursor() from None
    items: list[Difference] = []
    size, last = 0, b""
    for change in changes:
        if (
            not change.visible
            or trees.in_order(change.path) <= after
            or any(trees.within(change.path, each) for each in unseen)
        ):
            continue
        if len(items) == limit or size >= _PATCHES_PER_PAGE:
            return Page(items=items, next_cursor=last.hex())
        from_thread.check_cancelled()
        items.append(_with_patch(store, change) if with_patches else _difference(change))
        size, last = size + len(items[-1].patch or ""), change.path
    return Page(items=items)


def summary(changes: Iterable[Change]) -> Restored:
    counts = {"added": 0, "modified": 0, "deleted": 0}
    deletions: list[Difference] = []
    others: list[Difference] = []
    for change in (each for each in changes if each.visible):
        counts[change.word] += 1
        if len(kind := others if change.new else deletions) < _LISTED:
            kind.append(_difference(change))
    return Restored(
        snapshot_id=None,
        safety_snapshot_id=None,
        files=[*deletions, *others][:_LISTED],
        added=counts["added"],
        modified=counts["modified"],
        deleted=counts["deleted"],
    )


def _difference(change: Change) -> Difference:
    old, new = (_TYPES[type(entry)] if entry else None for entry in (change.old, change.new))
    return Difference(
        path=trees.shown(change.path),
        change=change.word,
        type=new or old or "file",
        old_type=old,
        old_mode=change.old.mode if change.old else None,
        new_mode=change.new.mode if change.new else None,
    )


def _with_patch(store: Store, change: Change) -> Difference:
    found = _difference(change)
    if "directory" in (found.type, found.old_type) or (sides := patches.sides(store, change)) is None:
        return found
    old, new = (data.decode(TextFormat.detected(sniffed).encoding, "replace") for data, sniffed in sides)
    recoded = [each.encode() for each in (old, new, found.path)] != [sides[0][0], sides[1][0], change.path]
    return found.model_copy(update={"patch": patches.patch(change, old, new), "recoded": recoded})
