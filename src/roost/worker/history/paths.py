"""From the paths that callers write to paths in a stored tree."""

import re
from collections.abc import Iterable

from roost.errors import InvalidPath, PathNotFound
from roost.guest.tree import beneath
from roost.schema.mounts import WORKSPACE, absolute
from roost.store import trees
from roost.store.editor import graft
from roost.store.trees import EMPTY, Id, Trees
from roost.store.writer import writing
from roost.worker.copies.copy import Copy


def locate(source: Trees, path: str, among: Iterable[Id]) -> bytes:
    r"""It must be in one of the trees, as it is written or with each `\xNN` for a raw byte."""
    if not beneath(full := absolute(path), WORKSPACE):
        raise InvalidPath(f"{path} is not in {WORKSPACE}", hint="restores and diffs cover only that")
    literal = full[len(WORKSPACE) + 1 :].encode()
    raw = re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), literal)
    for tree in among:
        for candidate in (literal, raw):
            if not candidate or trees.find(source, tree, candidate):
                return candidate
    raise PathNotFound(f"{path} is in neither state", hint="a diff without paths lists what differs")


def in_sight(copy: Copy, tree: Id) -> Id:
    """`tree` without what the settings have since come to hide. The caller holds the store."""
    store = copy.facilities.store
    hidden = [absolute(path)[len(WORKSPACE) + 1 :].encode() for path in copy.workspace.settings.hidden]
    if not (present := [path for path in hidden if trees.find(store, tree, path)]):
        return tree
    with writing(store) as writer:
        tree = graft(writer, tree, EMPTY, present)
        writer.finish()
    return tree
