"""A change to a text file, as a unified diff."""

import difflib
import io
import re

from roost.guest.sniffing import Sniffed, sniff
from roost.store import trees
from roost.store.changes import Change
from roost.store.store import Store
from roost.store.trees import Entry, File, Symlink

MAX_BYTES = 2**20
_MAX_LINES = 20_000  # difflib takes quadratic time at worst
_NO_NEWLINE = "\n\\ No newline at end of file\n"


def sides(store: Store, change: Change) -> list[tuple[bytes, Sniffed]] | None:
    """The bytes before and after, unless either is binary or too large."""
    found = []
    for entry in (change.old, change.new):
        if (data := _bytes(store, entry)) is None or (sniffed := sniff(io.BytesIO(data))).kind == "binary":
            return None
        found.append((data, sniffed))
    return found


def patch(change: Change, old: str, new: str) -> str | None:
    return unified(trees.shown(change.path), old if change.old else None, new if change.new else None)


def unified(path: str, old: str | None, new: str | None) -> str | None:
    """A side that is None is no file. The result is None if they are too long to compare."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text or "") for text in (old, new))
    if before and after and max(len(before), len(after)) > _MAX_LINES:
        return None
    source, target = "/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}"
    lines = difflib.unified_diff(before, after, _quoted(source), _quoted(target))
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def _quoted(name: str) -> str:
    """As git and patch read it. A line break in a name must not pass for a line of the diff."""
    if not re.search(r'[\x00-\x1f"]', name):
        return name + "\t" * (" " in name)
    return '"' + re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", name) + '"'


def _bytes(store: Store, entry: Entry | None) -> bytes | None:
    if isinstance(entry, Symlink):
        return entry.target
    if not isinstance(entry, File):
        return b""
    if entry.size > MAX_BYTES:
        return None
    return b"".join(bytes(piece) for piece in store.pieces([entry.content]))
