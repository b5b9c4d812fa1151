"""A tree's entries in the order of an archive, with their content at hand."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from roost.errors import Corrupt
from roost.store import trees
from roost.store.store import Store
from roost.store.trees import Entry, File, Id, Tree

_AT_ONCE = 1000
_DECODED_TREES = 256


class Member(NamedTuple):
    path: bytes
    entry: Entry
    link: bytes
    """The earlier member of which this is a hard link. Then it has no pieces."""
    pieces: Iterator[bytes | int]
    """To be read to the end before the next member's."""


def members(store: Store, tree: Id, advance: Callable[[int], None], *, links: bool) -> Iterator[Member]:
    """Without `links`, each name of a file has the content."""
    walk, decoded = store.walk(tree), _Decoded(store)
    while batch := [
        (path, entry, _link(decoded, tree, path, entry) if links else b"")
        for path, entry in islice(walk, _AT_ONCE)
    ]:
        pieces = store.pieces(each.content for _, each, link in batch if isinstance(each, File) and not link)
        for path, entry, link in batch:
            if isinstance(entry, File) and not link:
                yield Member(path, entry, link, _checked(path, entry, pieces))
            else:
                yield Member(path, entry, link, iter(()))
                advance(entry.size if isinstance(entry, File) else 0)


def _checked(path: bytes, file: File, pieces: Iterator[bytes | int]) -> Iterator[bytes | int]:
    """The header has promised a size, and with any other the rest of the archive would be misread."""
    size = 0
    for piece in islice(pieces, len(file.content)):
        if (size := size + length(piece)) > file.size:
            break
        yield piece
    if size != file.size:
        raise Corrupt(f"the stored content of {trees.shown(path)} is not of its stated size")


def length(piece: bytes | int) -> int:
    return piece if isinstance(piece, int) else len(piece)


def as_text(name: bytes) -> str:
    """As `tarfile` and `zipfile` want names, whatever the locale."""
    return name.decode(errors="surrogateescape")


def as_bytes(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def is_utf8(name: bytes) -> bool:
    return name.decode(errors="ignore").encode() == name


class _Decoded:
    """Many links lead into the same few folders, which the store would decode anew for each."""

    def __init__(self, store: Store) -> None:
        self._tree = lru_cache(_DECODED_TREES)(store.tree)

    def tree(self, tree_id: Id) -> Tree:
        return self._tree(tree_id)


def _link(source: _Decoded, root: Id, path: bytes, entry: Entry) -> bytes:
    """A link is a hint: the first name may have been changed, moved or left outside this tree."""
    if not isinstance(entry, File) or not entry.link or trees.in_order(entry.link) >= trees.in_order(path):
        return b""
    first = trees.find(source, root, entry.link)
    if not isinstance(first, File):
        return b""
    same = (first.content, first.mode, first.mtime_ns) == (entry.content, entry.mode, entry.mtime_ns)
    return entry.link if same else b""
