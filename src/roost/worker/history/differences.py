"""Changes, as callers see them."""

from collections.abc import Iterable, Sequence
from typing import Literal

from anyio import from_thread

from roost.db.paging import bad_cursor
from roost.sandbox.text import TextFormat
from roost.schema.base import Page
from roost.schema.snapshots import Difference, Restored
from roost.store import patches, trees
from roost.store.changes import Change
from roost.store.store import Store
from roost.store.trees import File, Folder

_PATCHES_PER_PAGE = 4 * 2**20
_LISTED = 1000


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
        items.append(_difference(change, _patch(store, change) if with_patches else None))
        size, last = size + len(items[-1].patch or ""), change.path
    return Page(items=items)


def summary(changes: Iterable[Change]) -> Restored:
    counts = {"added": 0, "modified": 0, "deleted": 0}
    deletions: list[Difference] = []
    others: list[Difference] = []
    for change in (each for each in changes if each.visible):
        counts[change.word] += 1
        if len(kind := others if change.new else deletions) < _LISTED:
            kind.append(_difference(change, None))
    return Restored(
        snapshot_id=None, safety_snapshot_id=None, files=[*deletions, *others][:_LISTED], **counts
    )


def _difference(change: Change, patch: str | None) -> Difference:
    entry = change.new or change.old
    kind: Literal["file", "directory", "symlink"] = (
        "file" if isinstance(entry, File) else "directory" if isinstance(entry, Folder) else "symlink"
    )
    return Difference(
        path=trees.shown(change.path),
        change=change.word,
        type=kind,
        old_mode=change.old.mode if change.old else None,
        new_mode=change.new.mode if change.new else None,
        patch=patch,
    )


def _patch(store: Store, change: Change) -> str | None:
    if (sides := patches.sides(store, change)) is None:
        return None
    old, new = (data.decode(TextFormat.detected(sniffed).encoding, "replace") for data, sniffed in sides)
    return patches.patch(change, old, new)
