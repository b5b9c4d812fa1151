"""Moving bytes between a local file and a request or a response."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import IO

from roost.client import local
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
