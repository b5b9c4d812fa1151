"""Members as a PAX tar. `TarFile` writes a whole member in one call, so only its headers are used."""

import tarfile
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import groupby
from tarfile import BLOCKSIZE, TarInfo
from typing import assert_never

from roost.errors import RoostError
from roost.store import trees
from roost.store.archives.members import Member, as_text, length
from roost.store.store import Store
from roost.store.trees import File, Folder, Symlink


def write_tar(store: Store, members: Iterator[Member], advance: Callable[[int], None]) -> Iterator[bytes]:
    while True:
        try:
            if (member := next(members, None)) is None:
                break
            headers, stored = _start(store, member, advance)
        except RoostError:
            # GNU tar takes an archive that stops between two members for whole, so begin another.
            unfinished = TarInfo("PaxHeader")
            unfinished.type, unfinished.size = tarfile.XHDTYPE, BLOCKSIZE
            yield unfinished.tobuf()
            raise
        yield headers
        for piece in member.pieces:
            if isinstance(piece, bytes):
                yield piece
            advance(length(piece))
        yield bytes(-stored % BLOCKSIZE)
    yield bytes(2 * BLOCKSIZE)


def _start(store: Store, member: Member, advance: Callable[[int], None]) -> tuple[bytes, int]:
    """All that comes before a member's data, and the length of that data."""
    info, entry = TarInfo(as_text(member.path)), member.entry
    info.mode, (info.mtime, fraction) = entry.mode, divmod(entry.mtime_ns, 10**9)
    records = {"mtime": f"{Decimal(entry.mtime_ns).scaleb(-9):f}"} if fraction else {}
    table, stored = b"", 0
    match entry:
        case Folder():
            info.type = tarfile.DIRTYPE
        case Symlink():
            info.type, info.linkname = tarfile.SYMTYPE, as_text(entry.target)
        case File() if member.link:
            info.type, info.linkname = tarfile.LNKTYPE, as_text(member.link)
        case File() if all(isinstance(item, bytes) for item in entry.content):
            stored = entry.size
        case File():
            regions = _regions(store, entry, advance)
            stored = sum(map(len, regions))
            table = b"%d\n" % len(regions) + b"".join(b"%d\n%d\n" % (at.start, len(at)) for at in regions)
            table += bytes(-len(table) % BLOCKSIZE)
            sparse = {"major": "1", "minor": "0", "name": info.name, "realsize": str(entry.size)}
            records |= {f"GNU.sparse.{key}": value for key, value in sparse.items()}
            # A reader that does not know the format must not leave the map in the file's place.
            info.name = "GNUSparseFile.0/" + trees.split(member.path)[1].decode("ascii", "ignore")[:80]
        case _:
            assert_never(entry)
    info.size, info.pax_headers = len(table) + stored, records
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8") + table, stored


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
