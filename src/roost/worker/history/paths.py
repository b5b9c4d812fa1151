"""From the paths that callers write to paths in a stored tree."""

import posixpath
import re
from collections.abc import Iterable

from roost.errors import InvalidPath, PathNotFound
from roost.guest.tree import beneath
from roost.schema.mounts import WORKSPACE, absolute
from roost.store import trees
from roost.store.editor import graft
from roost.store.trees import EMPTY, Id, Symlink, Trees
from roost.store.writer import writing
from roost.worker.copies.copy import Copy

_TOP = f"{WORKSPACE}/".encode()
_MAX_LINKS = 40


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


def hidden_in(copy: Copy, tree: Id) -> list[bytes]:
    """What the settings hide in `tree`: each path, and where its symlinks lead."""
    found = []
    for path in map(absolute, copy.workspace.settings.hidden):
        for each in {path.encode(), _resolved(copy.facilities.store, tree, path.encode())}:
            inner = each.removeprefix(_TOP)
            found += (
                [inner] if each.startswith(_TOP) and trees.find(copy.facilities.store, tree, inner) else []
            )
    return found


def in_sight(copy: Copy, tree: Id) -> Id:
    """`tree` without what the settings have since come to hide. The caller holds the store."""
    if not (hidden := hidden_in(copy, tree)):
        return tree
    with writing(copy.facilities.store) as writer:
        tree = graft(writer, tree, EMPTY, hidden)
        writer.finish()
    return tree


def _resolved(source: Trees, tree: Id, path: bytes) -> bytes:
    reached, rest, links = b"/", path.split(b"/"), 0
    while rest and links < _MAX_LINKS:
        reached = posixpath.normpath(posixpath.join(reached, rest.pop(0)))
        entry = trees.find(source, tree, reached.removeprefix(_TOP)) if reached.startswith(_TOP) else None
        if isinstance(entry, Symlink):
            reached = b"/" if entry.target.startswith(b"/") else posixpath.dirname(reached)
            rest, links = entry.target.split(b"/") + rest, links + 1
    return reached
