"""Reading and writing whole trees through a guest; `guest/treewire.py` has the streams.

The store's work is done in threads, so these calls block, and are for a thread that the event loop started.
"""

import stat
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from types import MappingProxyType
from typing import NamedTuple, Self, get_args

from anyio import from_thread
from pydantic import Field

from roost.errors import TooLarge
from roost.guest import treewire, wire
from roost.guest.treewire import PIECE, REPORT, SELF, STAT, STEP, Batcher, Reader
from roost.sandbox.activity import Suspect
from roost.sandbox.blocking import BlockingChannel
from roost.sandbox.files import upload
from roost.sandbox.link import SLOW_S, Channel, Link, M, Nothing
from roost.schema.base import Model
from roost.schema.snapshots import SkipReason

_MAX_FOLDERS = 10_000_000
_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
_LENGTHS = struct.Struct(">HH")
"""The end of a STAT."""


class Stat(NamedTuple):
    mode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int
    shared: int
    """Not 0 if the file has several names. With the inode, it tells which file."""
    target: bytes


class Listed(NamedTuple):
    path: bytes
    mode: int
    mtime_ns: int
    records: bytes
    """For `parse`. They are equal for as long as nothing in the folder has changed."""
    enclosed: Mapping[bytes, bytes] = MappingProxyType({})
    """For `Contents.of`, by path: the files that came along unasked."""


class Skip(NamedTuple):
    path: bytes
    reason: SkipReason


class Step(NamedTuple):
    kind: int
    path: bytes
    mode: int = 0
    mtime_ns: int = 0
    argument: bytes = b""


class Extent(Model):
    whole: bool
    cause: str | None = Field(max_length=200)
    """Why the guest did not know what had changed."""
    since: float
    """By its clock, when the changes began."""


class Walked(Model):
    watching: bool
    quiet: bool
    """No process was running when the walk began."""
    suspects: list[Suspect] = Field(max_length=1000)


class _Applied(Model):
    failures: list[str] = Field(max_length=100)


class Walk:
    def __init__(self, channel: BlockingChannel[Walked]) -> None:
        self._channel = channel
        self.extent = channel.run_and_read_ahead(Channel.message, Extent)

    def reports(self, max_listing: int, *, home: bool = False) -> Iterator[Listed | Skip]:
        reader, last = Reader(self._channel.receive), None
        enclosed, room = dict[bytes, bytes](), treewire.MAX_ENCLOSED
        for _ in range(_MAX_FOLDERS):
            if reader.at_end():
                return
            kind, length, size = REPORT.unpack(reader.read(REPORT.size))
            path = reader.read(length)
            if size > SELF.size + max_listing:
                raise too_wide(path, home=home)
            body = reader.read(size)
            if kind == treewire.SKIPPED:
                _require((reason := body.decode()) in get_args(SkipReason))
                yield Skip(path, reason)  # type: ignore[arg-type]
            elif kind == treewire.ENCLOSED:
                _require((room := room - 1) >= 0 and size <= treewire.MAX_ENCLOSED_SIZE)
                enclosed[path] = body
            else:
                order = path.split(b"/") if path else []
                _require(not treewire.too_deep(path) and (last is None or last < order))
                last = order
                mode, mtime_ns = SELF.unpack_from(body)
                yield Listed(path, stat.S_IMODE(mode), mtime_ns, body[SELF.size :], enclosed)
                enclosed = {}
        _require(False)

    def result(self) -> Walked:
        return self._channel.result()


def for_a_walk(
    link: Link, *, home: bool, leave_out: Mapping[str, str], whole: bool, watch: bool, since: float | None
) -> BlockingChannel[Walked]:
    """It has yet to be opened. `leave_out` has a reason for each path."""
    return _channel(
        link, "scan.walk", Walked, home=home, leave_out=leave_out, whole=whole, watch=watch, since=since
    )


@contextmanager
def walk(channel: BlockingChannel[Walked]) -> Iterator[Walk]:
    """Parse inside the block, which answers for malformed streams."""
    with _used(channel):
        yield Walk(channel)


def too_wide(path: bytes, *, home: bool = False) -> TooLarge:
    folder = treewire.join(b"~" if home else b"/workspace", path[: treewire.MAX_PATH]).rstrip(b"/")
    return TooLarge(
        f"{folder.decode(errors='backslashreplace')}, with the folders above and in it, "
        "has too many entries, or pieces of files, to be saved",
        hint="spread its files over several folders, move it to a private mount, "
        "or raise the server's max_folder_mb",
    )


def split(records: bytes) -> dict[bytes, bytes]:
    """A listing's records by name. To compare one takes a tenth of the time that `parse_one` does."""
    found, at, end = {}, 0, len(records)
    while at < end:
        name_at = at + STAT.size
        length, target_length = _LENGTHS.unpack_from(records, name_at - _LENGTHS.size)
        start, at = at, name_at + length + target_length
        found[records[name_at : name_at + length]] = records[start:at]
    _require(at == end)
    return found


def parse(records: bytes, folder: bytes) -> dict[bytes, Stat]:
    return {name: parse_one(record, folder) for name, record in split(records).items()}


def parse_one(record: bytes, folder: bytes) -> Stat:
    mode, size, mtime_ns, ctime_ns, inode, shared, length, _ = STAT.unpack_from(record)
    name, target = record[STAT.size : STAT.size + length], record[STAT.size + length :]
    _require(
        name not in (b"", b".", b"..")
        and not (length > 255 or b"/" in name or b"\0" in name + target)
        and stat.S_IFMT(mode) in _KINDS
        and stat.S_ISLNK(mode) == bool(target)
        and not treewire.too_deep(treewire.join(folder, name))
    )
    return Stat(mode, size, mtime_ns, ctime_ns, inode, shared, target)


def record(name: bytes, found: Stat) -> bytes:
    """The reverse of `parse_one`."""
    return STAT.pack(*found[:-1], len(name), len(found.target)) + name + found.target


class Contents:
    """The files that were asked for, in turn."""

    def __init__(self, more: Callable[[], bytes | None]) -> None:
        self._reader = Reader(more)

    @classmethod
    def of(cls, enclosed: bytes) -> Self:
        """Use it inside the walk's block."""
        return cls(partial(next, iter([enclosed]), None))

    def next(self) -> Stat | bytes:
        """How the file stood as it was read, and then `pieces` must be; or GONE, or UNREADABLE."""
        if (answer := self._reader.read(1)) != treewire.FOUND:
            return answer
        found = Stat._make((*STAT.unpack(self._reader.read(STAT.size))[:-2], b""))
        _require(stat.S_ISREG(found.mode) and found.size < 2**60)
        return found

    def pieces(self, size: int, advance: Callable[[int], None]) -> Iterator[bytes | int]:
        for piece in self._reader.pieces():
            length = piece if isinstance(piece, int) else len(piece)
            _require((size := size - length) >= 0)
            advance(length)
            yield piece


@contextmanager
def read(link: Link, paths: Sequence[bytes], *, home: bool) -> Iterator[Contents]:
    with _used(_channel(link, "scan.read", Nothing, home=home)) as channel:
        channel.run_and_read_ahead(upload, b"\0".join(paths))
        yield Contents(channel.receive)


def apply(
    link: Link,
    steps: Iterable[tuple[Step, Iterable[bytes | int]]],
    *,
    home: bool = False,
    persevere: bool = False,
    durable: bool = True,
) -> list[str]:
    """Have the steps taken. A FILE comes with its pieces. Returns what `persevere` went past."""
    channel = _channel(link, "fill.apply", _Applied, home=home, persevere=persevere, durable=durable)
    with _used(channel):
        out = Batcher(lambda data: channel.run(Channel.send, data), wire.WINDOW // 2)
        for (kind, path, mode, mtime_ns, argument), pieces in steps:
            out.write(STEP.pack(kind, mode, mtime_ns, len(path), len(argument)) + path + argument)
            if kind == treewire.FILE:
                for piece in pieces:
                    out.write(PIECE.pack(-piece if isinstance(piece, int) else len(piece)))
                    if isinstance(piece, bytes):
                        out.write(piece)
                out.write(PIECE.pack(0))
        out.flush()
        channel.run(upload, b"")
        return channel.result().failures


def discard(link: Link, name: bytes) -> None:
    from_thread.run(partial(link.call, "fill.discard", Nothing, SLOW_S, name=name.decode()))


class _Malformed(Exception):
    pass


def _require(condition: bool) -> None:
    if not condition:
        raise _Malformed


def _channel(link: Link, op: str, answer: type[M], **arguments: object) -> BlockingChannel[M]:
    return BlockingChannel(link.open(op, SLOW_S, **arguments), answer)


@contextmanager
def _used(channel: BlockingChannel[M]) -> Iterator[BlockingChannel[M]]:
    with closing(channel):
        try:
            yield channel
        except (_Malformed, EOFError, struct.error, UnicodeError) as error:
            raise channel.broken("sent a malformed tree") from error
