"""Members as a PAX tar."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import assert_never

from roost.errors import RoostError
from roost.store import trees
from roost.store.archives import tar_format as tar
from roost.store.archives.members import Member, is_utf8, length
from roost.store.archives.tar_format import BLOCK, END, MAX_NUMBER, NAME_FIELD, Header
from roost.store.archives.tar_sparse import pack_map
from roost.store.store import Store
from roost.store.trees import Entry, File, Folder, Symlink

_PAX_NAME = b"PaxHeader"


def write_tar(store: Store, members: Iterator[Member], advance: Callable[[int], None]) -> Iterator[bytes]:
    while True:
        try:
            if (member := next(members, None)) is None:
                break
            headers, stored = _start(store, member, advance)
        except RoostError:
            # GNU tar takes an archive that stops between two members for whole, so begin another.
            yield Header(tar.PAX, _PAX_NAME, size=BLOCK).pack()
            raise
        yield headers
        for piece in member.pieces:
            if isinstance(piece, bytes):
                yield piece
            advance(length(piece))
        yield bytes(tar.padding(stored))
    yield 2 * END


def _start(store: Store, member: Member, advance: Callable[[int], None]) -> tuple[bytes, int]:
    """All that comes before a member's data, and the length of that data."""
    path, entry = member.path, member.entry
    match entry:
        case Folder():
            return _headers(tar.FOLDER, path + b"/", entry), 0
        case Symlink():
            return _headers(tar.SYMLINK, path, entry, target=entry.target), 0
        case File() if member.link:
            return _headers(tar.HARD_LINK, path, entry, target=member.link), 0
        case File() if all(isinstance(item, bytes) for item in entry.content):
            return _headers(tar.FILE, path, entry, size=entry.size), entry.size
        case File():
            regions = _regions(store, entry, advance)
            stored, table = sum(map(len, regions)), pack_map(regions)
            records = {
                b"GNU.sparse.major": b"1",
                b"GNU.sparse.minor": b"0",
                b"GNU.sparse.name": path,
                b"GNU.sparse.realsize": b"%d" % entry.size,
            }
            # A reader that does not know the format must not leave the map in the file's place.
            stand_in = b"GNUSparseFile.0/" + trees.split(path)[1].decode("ascii", "ignore")[:80].encode()
            return _headers(tar.FILE, stand_in, entry, size=len(table) + stored, more=records) + table, stored
        case _:
            assert_never(entry)


def _regions(store: Store, file: File, advance: Callable[[int], None]) -> list[range]:
    """Where a sparse file has data.

    Only a chunk itself tells its length, so all runs of chunks but the longest are read an extra time.
    """
    runs = [(hole, tuple(run)) for hole, run in groupby(file.content, lambda item: isinstance(item, int))]
    longest = max(range(len(runs)), key=lambda place: 0 if runs[place][0] else len(runs[place][1]))
    pieces = store.pieces(run for place, (_, run) in enumerate(runs) if place != longest)
    sizes = [0] * len(runs)
    for place, (_, run) in enumerate(runs):
        for _ in run if place != longest else ():
            sizes[place] += length(next(pieces))
            advance(0)
    sizes[longest] = file.size - sum(sizes)

    regions, at = [], 0
    for (hole, _), size in zip(runs, sizes, strict=True):
        if not hole:
            regions.append(range(at, at + size))
        at += size
    # GNU tar extends a file only as far as its last region.
    return [*regions, range(at, at)] if runs[-1][0] else regions


def _headers(
    kind: bytes,
    name: bytes,
    entry: Entry,
    *,
    size: int = 0,
    target: bytes = b"",
    more: Mapping[bytes, bytes] | None = None,
) -> bytes:
    records = dict(more or {})
    for key, text in ((b"path", name), (b"linkpath", target)):
        # A record says that a name is UTF-8. Of the header's own field no reader assumes that.
        if len(text) > NAME_FIELD or (not text.isascii() and is_utf8(text)):
            records[key] = text
    if not all(map(is_utf8, records.values())):
        records = {b"hdrcharset": b"BINARY", **records}
    if size > MAX_NUMBER:
        records[b"size"], size = b"%d" % size, 0
    seconds = max(0, min(entry.mtime_ns // 10**9, MAX_NUMBER))
    if seconds * 10**9 != entry.mtime_ns:
        records[b"mtime"] = tar.pack_time(entry.mtime_ns)

    header = Header(kind, name, entry.mode & 0o7777, size, seconds, target).pack()
    if not records:
        return header
    data = tar.pack_records(records)
    return Header(tar.PAX, _PAX_NAME, size=len(data)).pack() + data + bytes(tar.padding(len(data))) + header
