# Generated from ../aio/files.py by scripts/unasync. Do not edit.
"""The files in a sandbox. A relative path starts at `/workspace`."""

import os
import stat
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import IO

import httpx2

from roost.client import local, wire
from roost.client.local import Copied, LocalPath, Progress
from roost.client.portable import sync_call
from roost.client.sync import transfers
from roost.client.sync.http import Http
from roost.errors import ServerUnreachable
from roost.schema.base import Page
from roost.schema.files import Change, FileEntry, MovedFile, Unpacked, WrittenFile


class Files:
    def __init__(self, http: Http, route: str) -> None:
        self._http = http
        self._route = route

    def read(self, path: str) -> bytes:
        return self._http.send("GET", self._route, params={"path": path})

    @contextmanager
    def stream(self, path: str, *, offset: int = 0) -> Iterator[Iterator[bytes]]:
        """A file's bytes from `offset` on, a piece at a time."""
        headers = {"Range": f"bytes={offset}-" if offset else None}
        with self._http.open("GET", self._route, params={"path": path}, headers=headers) as response:
            yield self._http.chunks(response)

    def write(
        self,
        path: str,
        content: str | bytes | Iterable[bytes],
        *,
        append: bool = False,
        overwrite: bool = True,
        if_match: str | None = None,
        mode: int | None = None,
    ) -> WrittenFile:
        """Write a file, making its parents. With `if_match`, only while it still has that `etag`."""
        return self._http.call(
            WrittenFile,
            "PUT",
            self._route,
            params={"path": path, "append": append, "mode": None if mode is None else f"{mode:03o}"},
            headers={"If-Match": if_match, "If-None-Match": None if overwrite else "*"},
            content=wire.as_bytes(content),
        )

    def stat(self, path: str, *, follow: bool = True) -> FileEntry:
        """What is at `path`; without `follow`, a symlink itself."""
        params = {"path": path, "follow": follow}
        return self._http.call(FileEntry, "GET", f"{self._route}/stat", params=params)

    def list(self, path: str = ".") -> Iterator[FileEntry]:
        return self._http.items(Page[FileEntry], f"{self._route}/list", path=path)

    def mkdir(self, path: str) -> FileEntry:
        return self._http.call(FileEntry, "POST", f"{self._route}/mkdir", json={"path": path})

    def move(self, source: str, destination: str, *, overwrite: bool = False) -> MovedFile:
        body = {"source": source, "destination": destination, "overwrite": overwrite}
        return self._http.call(MovedFile, "POST", f"{self._route}/move", json=body)

    def delete(self, path: str, *, recursive: bool = False) -> None:
        params = {"path": path, "recursive": recursive}
        self._http.send("DELETE", self._route, params=params)

    @contextmanager
    def watch(self, path: str = ".", *, recursive: bool = True) -> Iterator[Iterator[Change]]:
        """Every change in a folder from the start of the block on, whoever makes it."""
        params = {"path": path, "recursive": recursive}
        with self._http.events("GET", f"{self._route}/watch", params=params) as entries:
            next(entries, None)  # it says that the watch has begun
            with closing(_changes(entries)) as changes:
                yield changes

    def upload(self, source: LocalPath, path: str, *, progress: Progress | None = None) -> Copied:
        """Copy a local file to `path`, or a local folder's contents into the folder `path`."""
        with local.errors(source):
            found = sync_call(os.stat, source)
        if stat.S_ISDIR(found.st_mode):
            return self._upload_folder(source, path, progress)
        chunks = transfers.sent(source, local.read_chunks(source), found.st_size or None, progress)
        written = self.write(path, chunks, mode=0o755 if found.st_mode & stat.S_IXUSR else None)
        return Copied(files=1, bytes=written.size, warning=written.warning)

    def download(self, path: str, target: LocalPath, *, progress: Progress | None = None) -> Copied:
        """Copy a file to the local `target`, or a folder's contents into the local folder `target`.

        Nothing local changes until the last byte has arrived.
        """
        entry = self.stat(path)
        if entry.type == "directory":
            return self._download_folder(path, target, progress)
        with (
            local.errors(target),
            local.replacing(target, executable=bool(entry.mode & stat.S_IXUSR)) as file,
        ):
            return Copied(files=1, bytes=self._receive(self._route, path, file, progress))

    def _upload_folder(self, source: LocalPath, path: str, progress: Progress | None) -> Copied:
        skipped: list[str] = []
        chunks = transfers.sent(source, local.pack(source, skipped), None, progress)
        unpacked = self._http.call(
            Unpacked,
            "PUT",
            f"{self._route}/archive",
            params={"path": path},
            content=chunks,
        )
        return Copied(unpacked.files, unpacked.bytes, skipped + unpacked.skipped, unpacked.warning)

    def _download_folder(self, path: str, target: LocalPath, progress: Progress | None) -> Copied:
        # The archive comes from the sandbox, and so is kept whole to be checked before any of it is unpacked.
        with local.errors(target), tempfile.TemporaryFile() as spool:
            self._receive(f"{self._route}/archive", path, spool, progress)
            return sync_call(local.unpack, spool, target)

    def _receive(self, route: str, path: str, file: IO[bytes], progress: Progress | None) -> int:
        with self._http.open("GET", route, params={"path": path}) as response:
            return transfers.save(self._http.chunks(response), file, wire.length(response), progress)


def _changes(entries: Iterator[httpx2.ServerSentEvent]) -> Generator[Change, None]:
    for entry in entries:
        if entry.event == "change":
            yield wire.parse(Change, entry.data)
    raise ServerUnreachable("the server ended the watch", hint="watch anew, and list what has changed")
