# Generated from ../aio/transfers.py by scripts/unasync. Do not edit.
"""Moving bytes between a local file and a request or a response."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from roost.client import local, wire
from roost.client.local import Chunks, LocalPath, Progress
from roost.client.portable import sync_call


def sent(source: LocalPath, chunks: Chunks, total: int | None, progress: Progress | None) -> Iterator[bytes]:
    done = 0
    with local.errors(source):
        while (chunk := sync_call(lambda: next(chunks, None))) is not None:
            yield chunk
            done += len(chunk)
            if progress:
                progress(done, total)


def archive(
    source: LocalPath | bytes | Iterable[bytes],
    progress: Progress | None,
    *,
    without: Sequence[str] = (),
) -> bytes | Iterable[bytes]:
    """A request's body from an archive, or from a folder, which is packed `without` these paths in it."""
    if not isinstance(source, str | os.PathLike):
        return wire.as_bytes(source)
    if sync_call(os.path.isdir, source):
        return sent(source, local.pack(source, [], without), None, progress)
    with local.errors(source):
        size = sync_call(os.path.getsize, source)
    return sent(source, local.read_chunks(source), size or None, progress)


def save(chunks: Iterable[bytes], file: IO[bytes], total: int | None, progress: Progress | None) -> int:
    done = 0
    for chunk in chunks:
        done += sync_call(file.write, chunk)
        if progress:
            progress(done, total)
    return done


def save_as(chunks: Iterable[bytes], target: LocalPath, total: int | None, progress: Progress | None) -> int:
    """Whole, or not at all."""
    with local.errors(target), local.replacing(target, executable=False) as file:
        return save(chunks, file, total, progress)
