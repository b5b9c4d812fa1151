"""The members of a tar, in the V7, ustar, GNU and PAX formats."""

from dataclasses import dataclass, field

from roost.store.archives import tar_format as tar
from roost.store.archives import tar_sparse
from roost.store.archives.layout import Layout
from roost.store.archives.refusals import Budget, damaged, named, refused
from roost.store.archives.streams import Stream
from roost.store.archives.tar_format import BLOCK, END, Header

_MAX_EXTENSION = 4 * 2**20

_LONG_NAME, _LONG_TARGET, _GLOBAL, _SOLARIS_PAX, _LABEL = b"L", b"K", b"g", b"X", b"V"
_EXTENSIONS = {tar.PAX, _SOLARIS_PAX, _GLOBAL, _LONG_NAME, _LONG_TARGET, _LABEL}
_SPARSE, _LISTED_FOLDER = b"S", b"D"
_FILES = {tar.FILE, b"\0", b"7", _SPARSE}
_SPECIAL = {b"3", b"4", b"6"}

_SPARSE_NUMBERS = {b"GNU.sparse.offset", b"GNU.sparse.numbytes"}
_KEYS = {b"path", b"linkpath", b"size", b"mtime"} | {
    b"GNU.sparse." + each for each in (b"major", b"minor", b"name", b"size", b"realsize", b"map")
}


@dataclass
class _Extended:
    """What earlier headers say about the next member."""

    records: dict[bytes, bytes] = field(default_factory=dict)
    sparse_numbers: list[bytes] = field(default_factory=list)
    awaits_member: bool = False


def read_tar(stream: Stream, layout: Layout, budget: Budget) -> None:
    _Reader(stream, layout, budget).read()


class _Reader:
    def __init__(self, stream: Stream, layout: Layout, budget: Budget) -> None:
        self._stream = stream
        self._layout = layout
        self._budget = budget
        self._global_time: bytes | None = None

    def read(self) -> None:
        extended = _Extended()
        while (block := self._stream.take(BLOCK)) != END:
            header = Header.unpack(block)
            if header.kind in _EXTENSIONS:
                self._extend(extended, header)
            else:
                self._member(header, block, extended)
                extended = _Extended()
        if extended.awaits_member:
            raise damaged("an extended header has no member")
        # A header that was wiped looks like the end, and a compressor's checksum comes only after it.
        while rest := self._stream.some():
            self._budget.spend_overhead(len(rest))
            if rest != bytes(len(rest)):
                raise damaged("data follows the end of the tar")

    def _extend(self, extended: _Extended, header: Header) -> None:
        if header.size > _MAX_EXTENSION:
            raise refused(f"it has an extended header of over {_MAX_EXTENSION >> 20} MiB")
        self._budget.spend_overhead(BLOCK + header.size)
        data = self._stream.take(header.size + tar.padding(header.size))[: header.size]
        if header.kind == _GLOBAL:
            self._global_time = dict(tar.unpack_records(data)).get(b"mtime", self._global_time)
        elif header.kind in (_LONG_NAME, _LONG_TARGET):
            key = b"path" if header.kind == _LONG_NAME else b"linkpath"
            extended.records.setdefault(key, data.rstrip(b"\0"))
        elif header.kind != _LABEL:
            extended.sparse_numbers.clear()
            for key, value in tar.unpack_records(data):
                if key in _SPARSE_NUMBERS:
                    extended.sparse_numbers.append(value)
                elif key in _KEYS and value:
                    extended.records[key] = value
        extended.awaits_member |= header.kind not in (_GLOBAL, _LABEL)

    def _member(self, header: Header, block: bytes, extended: _Extended) -> None:
        kind, records = header.kind, extended.records
        name = records.get(b"GNU.sparse.name") or records.get(b"path", header.name)
        target = records.get(b"linkpath", header.target)
        stored = tar.decimal(records[b"size"]) if b"size" in records else header.size
        time = records.get(b"mtime", self._global_time)
        mtime_ns = tar.unpack_time(time) if time else header.mtime * 10**9

        if kind == tar.FOLDER:
            self._layout.add_folder(name, header.mode, mtime_ns)
        elif kind == _LISTED_FOLDER or (kind in _FILES and name.endswith(b"/") and not stored):
            self._layout.add_folder(name, header.mode, mtime_ns)
            self._budget.spend_overhead(stored)
            self._stream.skip(stored + tar.padding(stored))
        elif kind in _FILES:
            sparse, taken = self._sparse(kind, block, extended)
            if sparse:
                size, pieces = sparse.size, sparse.pieces(self._stream, stored - taken)
            else:
                size, pieces = stored, self._stream.pieces(stored)
            self._layout.add_file(name, header.mode, mtime_ns, size, pieces)
            self._stream.skip(tar.padding(stored))
        elif kind == tar.SYMLINK:
            self._layout.add_symlink(name, mtime_ns, target)
        elif kind == tar.HARD_LINK:
            self._layout.add_hard_link(name, target)
        elif kind in _SPECIAL:
            self._layout.skip_special(name)
        else:
            raise refused(f"{named(name)} is a member of the unknown type {named(kind)}")

    def _sparse(self, kind: bytes, block: bytes, extended: _Extended) -> tuple[tar_sparse.Sparse | None, int]:
        """A sparse member's map, and how much of the member's data that was."""
        if kind == _SPARSE:
            return tar_sparse.from_header(block, self._stream, self._budget), 0
        if b"GNU.sparse.major" in extended.records:
            return tar_sparse.from_data(extended.records, self._stream, self._budget)
        if b"GNU.sparse.size" in extended.records:
            return tar_sparse.from_records(extended.records, extended.sparse_numbers), 0
        return None, 0
