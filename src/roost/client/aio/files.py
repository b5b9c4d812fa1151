"""The files in a sandbox. A relative path starts at `/workspace`."""

import os
import stat
import tempfile
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import IO

import httpx2

from roost.client import local, wire
from roost.client.aio import transfers
from roost.client.aio.http import AsyncHttp
from roost.client.local import Copied, LocalPath, Progress
from roost.client.portable import async_call
from roost.errors import ServerUnreachable
from roost.schema.base import Page
from roost.schema.files import Change, FileEntry, MovedFile, Unpacked, WrittenFile


class AsyncFiles:
    def __init__(self, http: AsyncHttp, route: str) -> None:
        self._http = http
        self._route = route

    async def read(self, path: str) -> bytes:
        return await self._http.send("GET", self._route, params={"path": path})

    @asynccontextmanager
    async def stream(self, path: str, *, offset: int = 0) -> AsyncIterator[AsyncIterator[bytes]]:
        """A file's bytes from `offset` on, a piece at a time."""
        headers = {"Range": f"bytes={offset}-" if offset else None}
        async with self._http.open("GET", self._route, params={"path": path}, headers=headers) as response:
            yield self._http.chunks(response)

    async def write(
        self,
        path: str,
        content: str | bytes | AsyncIterable[bytes],
        *,
        append: bool = False,
        overwrite: bool = True,
        if_match: str | None = None,
        mode: int | None = None,
    ) -> WrittenFile:
        """Write a file, making its parents. With `if_match`, only while it still has that `etag`."""
        return await self._http.call(
            WrittenFile,
            "PUT",
            self._route,
            params={"path": path, "append": append, "mode": None if mode is None else f"{mode:03o}"},
            headers={"If-Match": if_match, "If-None-Match": None if overwrite else "*"},
            content=wire.as_bytes(content),
        )

    async def stat(self, path: str, *, follow: bool = True) -> FileEntry:
        """What is at `path`; without `follow`, a symlink itself."""
        params = {"path": path, "follow": follow}
        return await self._http.call(FileEntry, "GET", f"{self._route}/stat", params=params)

    def list(self, path: str = ".") -> AsyncIterator[FileEntry]:
        return self._http.items(Page[FileEntry], f"{self._route}/list", path=path)

    async def mkdir(self, path: str) -> FileEntry:
        return await self._http.call(FileEntry, "POST", f"{self._route}/mkdir", json={"path": path})

    async def move(self, source: str, destination: str, *, overwrite: bool = False) -> MovedFile:
        body = {"source": source, "destination": destination, "overwrite": overwrite}
        return await self._http.call(MovedFile, "POST", f"{self._route}/move", json=body)

    async def delete(self, path: str, *, recursive: bool = False) -> None:
        params = {"path": path, "recursive": recursive}
        await self._http.send("DELETE", self._route, params=params)

    @asynccontextmanager
    async def watch(self, path: str = ".", *, recursive: bool = True) -> AsyncIterator[AsyncIterator[Change]]:
        """Every change in a folder from the start of the block on, whoever makes it."""
        params = {"path": path, "recursive": recursive}
        async with self._http.events("GET", f"{self._route}/watch", params=params) as entries:
            await anext(entries, None)  # it says that the watch has begun
            async with aclosing(_changes(entries)) as changes:
                yield changes

    async def upload(self, source: LocalPath, path: str, *, progress: Progress | None = None) -> Copied:
        """Copy a local file to `path`, or a local folder's contents into the folder `path`."""
        with local.errors(source):
            found = await async_call(os.stat, source)
        if stat.S_ISDIR(found.st_mode):
            return await self._upload_folder(source, path, progress)
        chunks = transfers.sent(source, local.read_chunks(source), found.st_size or None, progress)
        written = await self.write(path, chunks, mode=0o755 if found.st_mode & stat.S_IXUSR else None)
        return Copied(files=1, bytes=written.size, warning=written.warning)

    async def download(self, path: str, target: LocalPath, *, progress: Progress | None = None) -> Copied:
        """Copy a file to the local `target`, or a folder's contents into the local folder `target`.

        Nothing local changes until the last byte has arrived.
        """
        entry = await self.stat(path)
        if entry.type == "directory":
            return await self._download_folder(path, target, progress)
        with (
            local.errors(target),
            local.replacing(target, executable=bool(entry.mode & stat.S_IXUSR)) as file,
        ):
            return Copied(files=1, bytes=await self._receive(self._route, path, file, progress))

    async def _upload_folder(self, source: LocalPath, path: str, progress: Progress | None) -> Copied:
        skipped: list[str] = []
        chunks = transfers.sent(source, local.pack(source, skipped), None, progress)
        unpacked = await self._http.call(
            Unpacked,
            "PUT",
            f"{self._route}/archive",
            params={"path": path},
            content=chunks,
        )
        return Copied(unpacked.files, unpacked.bytes, skipped + unpacked.skipped, unpacked.warning)

    async def _download_folder(self, path: str, target: LocalPath, progress: Progress | None) -> Copied:
        # The archive comes from the sandbox, and so is kept whole to be checked before any of it is unpacked.
        with local.errors(target), tempfile.TemporaryFile() as spool:
            await self._receive(f"{self._route}/archive", path, spool, progress)
            return await async_call(local.unpack, spool, target)

    async def _receive(self, route: str, path: str, file: IO[bytes], progress: Progress | None) -> int:
        async with self._http.open("GET", route, params={"path": path}) as response:
            return await transfers.save(self._http.chunks(response), file, wire.length(response), progress)


async def _changes(entries: AsyncIterator[httpx2.ServerSentEvent]) -> AsyncGenerator[Change, None]:
    async for entry in entries:
        if entry.event == "change":
            yield wire.parse(Change, entry.data)
    raise ServerUnreachable("the server ended the watch", hint="watch anew, and list what has changed")
