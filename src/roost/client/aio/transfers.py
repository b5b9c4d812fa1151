"""Moving bytes between a local file and a request or a response."""

import os
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from typing import IO

from roost.client import local, wire
from roost.client.local import Chunks, LocalPath, Progress
from roost.client.portable import async_call


async def sent(
    source: LocalPath, chunks: Chunks, total: int | None, progress: Progress | None
) -> AsyncIterator[bytes]:
    done = 0
    with local.errors(source):
        while (chunk := await async_call(lambda: next(chunks, None))) is not None:
            yield chunk
            done += len(chunk)
            if progress:
                progress(done, total)


async def archive(
    source: LocalPath | bytes | AsyncIterable[bytes],
    progress: Progress | None,
    *,
    without: Sequence[str] = (),
) -> bytes | AsyncIterable[bytes]:
    """A request's body from an archive, or from a folder, which is packed `without` these paths in it."""
    if not isinstance(source, str | os.PathLike):
        return wire.as_bytes(source)
    if await async_call(os.path.isdir, source):
        return sent(source, local.pack(source, [], without), None, progress)
    with local.errors(source):
        size = await async_call(os.path.getsize, source)
    return sent(source, local.read_chunks(source), size or None, progress)


async def save(
    chunks: AsyncIterable[bytes], file: IO[bytes], total: int | None, progress: Progress | None
) -> int:
    done = 0
    async for chunk in chunks:
        done += await async_call(file.write, chunk)
        if progress:
            progress(done, total)
    return done


async def save_as(
    chunks: AsyncIterable[bytes], target: LocalPath, total: int | None, progress: Progress | None
) -> int:
    """Whole, or not at all."""
    with local.errors(target), local.replacing(target, executable=False) as file:
        return await save(chunks, file, total, progress)
