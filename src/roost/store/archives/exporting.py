"""From a tree to an archive, as a stream."""

import zlib
from collections.abc import Callable, Generator, Iterator
from typing import Protocol, assert_never

import zstandard

from roost.errors import RoostError
from roost.schema.snapshots import ArchiveFormat
from roost.store.archives.members import members
from roost.store.archives.tar_writing import write_tar
from roost.store.archives.zip_writing import write_zip
from roost.store.store import Store
from roost.store.trees import Id

_PIECE = 2**19
_LEVEL = 3  # deflate's usual 6 takes twice as long, to save a few percent


class _Compressor(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...

    def flush(self) -> bytes: ...


def export(
    store: Store, tree: Id, format: ArchiveFormat, advance: Callable[[int], None]
) -> Generator[bytes, None, None]:
    """`advance` is told of each further stretch of content, until they add up to the tree's size.

    After an error, what was yielded lacks its end, and is one that readers of the format complain of.
    """
    if format == "zip":
        parts = write_zip(members(store, tree, advance, links=False), _LEVEL, advance)
    else:
        parts = write_tar(store, members(store, tree, advance, links=True), advance)
    match format:
        case "tar.gz":
            parts = _compressed(parts, zlib.compressobj(_LEVEL, wbits=16 + zlib.MAX_WBITS))
        case "tar.zst":
            parts = _compressed(parts, zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compressobj())
        case "tar" | "zip":
            pass
        case _:
            assert_never(format)
    yield from _evened(parts)


def _compressed(parts: Iterator[bytes], compressor: _Compressor) -> Iterator[bytes]:
    yield from map(compressor.compress, parts)
    yield compressor.flush()


def _evened(parts: Iterator[bytes]) -> Iterator[bytes]:
    held, begun = bytearray(), False
    try:
        for part in parts:
            held += part
            while len(held) >= _PIECE:
                yield bytes(held[:_PIECE])
                del held[:_PIECE]
                begun = True
    except RoostError:
        if begun and held:  # a tar must stop where its writer chose, which is within a member
            yield bytes(held)
        raise
    if held:
        yield bytes(held)
