"""One folder's entries, and their stored form.

Names are bytes, as on Linux. A path is names joined by `/`, from a tree's root, which is `b""`.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import msgspec
from blake3 import blake3

from roost.errors import Corrupt
from roost.guest import treewire

Id = bytes
"""The BLAKE3 hash of a blob: a chunk of a file, or a tree."""
Content = tuple[Id | int, ...]
"""A file's chunks in order. A number stands for that many zero bytes."""

MAX_NAME = 255
MAX_PATH = treewire.MAX_PATH
MAX_DEPTH = treewire.MAX_DEPTH
ENTRY_WEIGHT, PIECE_WEIGHT = treewire.STAT.size, 16
_MAX_TOTAL = 2**63 - 1
"""The most that a database can count. Files that are all hole can add up to more."""
join = treewire.join
within = treewire.within


class _Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    mode: int
    mtime_ns: int


class File(_Entry, tag="f", frozen=True):
    size: int
    content: Content
    link: bytes = b""
    """Of a hard link, the path of the same file's first name. The entry is complete without it."""


class Symlink(_Entry, tag="l", frozen=True):
    target: bytes


class Folder(_Entry, tag="d", frozen=True):
    tree: Id
    size: int
    """Of all the files beneath it."""
    count: int
    """Of all the entries beneath it."""
    weight: int = 0
    """Of its tree."""


Entry = File | Symlink | Folder
Tree = Mapping[bytes, Entry]


class Totals(NamedTuple):
    size: int
    entries: int


class Trees(Protocol):
    def tree(self, tree_id: Id) -> Tree:
        """The entries by name, in the order of the names' bytes."""


_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(dict[bytes, Entry])


def identify(blob: bytes | memoryview) -> Id:
    return blake3(blob).digest()


def encode(tree: Tree) -> bytes:
    return _encoder.encode(ordered(tree))


def ordered(tree: Tree) -> Tree:
    names = sorted(tree)
    return tree if names == list(tree) else {name: tree[name] for name in names}


def decode(blob: bytes) -> Tree:
    try:
        return _decoder.decode(blob)
    except msgspec.DecodeError as error:
        raise Corrupt(f"the stored folder {identify(blob).hex()} is malformed: {error}") from error


EMPTY = identify(encode({}))
"""The tree without entries. It is never stored."""


def totals(tree: Tree) -> Totals:
    size, entries = 0, len(tree)
    for entry in tree.values():
        if isinstance(entry, Folder):
            size, entries = size + entry.size, entries + entry.count
        elif isinstance(entry, File):
            size += entry.size
    return Totals(min(size, _MAX_TOTAL), entries)


def weight(tree: Tree) -> int:
    """Of its heaviest line of folders within one another, which is what a walk or a diff holds at once.

    A folder weighs as much as a guest's listing of it, and more for its files' chunks, holes and links.
    """
    own, beneath = ENTRY_WEIGHT * len(tree) + sum(map(len, tree)), 0
    for entry in tree.values():
        if isinstance(entry, File):
            own += PIECE_WEIGHT * len(entry.content) + len(entry.link)
        elif isinstance(entry, Symlink):
            own += len(entry.target)
        elif entry.weight > beneath:
            beneath = entry.weight
    return own + beneath


def folder_of(tree: Tree, tree_id: Id, mode: int, mtime_ns: int) -> Folder:
    return Folder(mode, mtime_ns, tree_id, *totals(tree), weight(tree))


def split(path: bytes) -> tuple[bytes, bytes]:
    folder, _, name = path.rpartition(b"/")
    return folder, name


def in_order(path: bytes) -> list[bytes]:
    """The key that sorts paths as a walk meets them."""
    return path.split(b"/")


def shown(path: bytes) -> str:
    r"""For people and JSON: bytes that are not UTF-8 are spelt `\xNN`."""
    return path.decode(errors="backslashreplace")


def find(trees: Trees, root: Id, path: bytes) -> Entry | None:
    *parents, name = path.split(b"/")
    for parent in parents:
        if not isinstance(folder := trees.tree(root).get(parent), Folder):
            return None
        root = folder.tree
    return trees.tree(root).get(name)
