"""Packs: blobs, each compressed by itself, and then a table of them."""

import secrets
import struct
import time
from typing import NamedTuple

import zstandard

from roost.errors import Corrupt
from roost.store.trees import Id, identify

MAGIC = b"ROOSTPK1"
FULL = 16 * 2**20

_ROW = struct.Struct(">32sII")
_COUNT = struct.Struct(">I")
_DIGEST = 32


class Slot(NamedTuple):
    """Where a blob lies in its pack."""

    id: Id
    start: int
    length: int


class Draft:
    """A pack that is being filled."""

    def __init__(self) -> None:
        self.id = f"{time.time_ns() // 10**6:012x}{secrets.token_hex(10)}"
        self.slots: list[Slot] = []
        self.data = bytearray(MAGIC)

    def add(self, blob_id: Id, frame: bytes | memoryview) -> None:
        self.slots.append(Slot(blob_id, len(self.data), len(frame)))
        self.data += frame

    def finish(self) -> bytearray:
        table = b"".join(_ROW.pack(*slot) for slot in self.slots) + _COUNT.pack(len(self.slots))
        self.data += table + identify(table)
        return self.data


def table(pack: bytes) -> list[Slot] | None:
    """What a pack says that it holds. None if that part of it is damaged."""
    end = len(pack) - _DIGEST - _COUNT.size
    if end < len(MAGIC):
        return None
    start = end - _COUNT.unpack_from(pack, end)[0] * _ROW.size
    if start < len(MAGIC) or identify(pack[start:-_DIGEST]) != pack[-_DIGEST:]:
        return None
    return [Slot(*row) for row in _ROW.iter_unpack(pack[start:end])]


def compressor() -> zstandard.ZstdCompressor:
    return zstandard.ZstdCompressor(level=1)


class Opener:
    """Turns frames back into blobs. It is for one thread."""

    _LARGEST = 2**30
    _BEST_RATIO = 2**15
    """Zstd's densest block is four bytes for 128 KiB. Room is made for whatever size a frame claims."""

    def __init__(self) -> None:
        self._zstd = zstandard.ZstdDecompressor()

    def open(self, blob_id: Id, frame: bytes | memoryview, pack_id: str) -> bytes:
        try:
            if 0 <= zstandard.frame_content_size(frame) <= min(self._LARGEST, self._BEST_RATIO * len(frame)):
                blob = self._zstd.decompress(frame)
                if identify(blob) == blob_id:
                    return blob
        except zstandard.ZstdError:
            pass
        raise Corrupt(f"the blob {blob_id.hex()[:16]} in pack {pack_id} does not match its hash")
