"""Files in a sandbox. The guest opens them; the worker only ever holds their names."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from roost.errors import InvalidRequest
from roost.sandbox.activity import Activity
from roost.sandbox.link import SLOW_S, Channel, Link, Nothing
from roost.schema.base import MAX_PAGE, Model, Page
from roost.schema.events import Event, FileChanged
from roost.schema.files import (
    Change,
    FileAction,
    FileEntry,
    MovedFile,
    Unpacked,
    WatchEvent,
    Watching,
    WrittenFile,
)
from roost.schema.limits import ResourceUsage

Content = bytes | AsyncIterable[bytes]


@dataclass(frozen=True)
class Download:
    entry: FileEntry
    span: range
    """Which of the file's bytes `chunks` holds."""
    chunks: AsyncIterator[bytes]


@dataclass(frozen=True)
class Attributes:
    """All of a file's extended attributes whose names have this prefix."""

    prefix: str
    values: dict[str, str]


class _Scanned(Model):
    next_cursor: str | None


class _Written(WrittenFile):
    real: str
    """Where symlinks led."""


class _Resolved(Model):
    paths: tuple[str, str]


class _Deleted(Model):
    path: str


class Files:
    def __init__(
        self, link: Link, workspace_id: str, emit: Callable[[Event], None], activity: Activity
    ) -> None:
        self._activity = activity
        self._link = link
        self._workspace_id = workspace_id
        self._emit = emit

    @asynccontextmanager
    async def read(self, path: str, start: int = 0, stop: int | None = None) -> AsyncIterator[Download]:
        """Stream `[start:stop]` of the file, as a slice would take it."""
        with self._link.open("files.read", path=path, start=start, stop=stop) as channel:
            entry = await channel.message(FileEntry)
            span = range(entry.size)[start:stop]
            yield Download(entry, span, channel.chunks(len(span)))

    async def read_bytes(self, path: str, *, limit: int) -> tuple[FileEntry, bytes]:
        """The file's entry, and its first `limit` bytes."""
        content = bytearray()
        async with self.read(path, 0, limit) as download:
            async for chunk in download.chunks:
                content += chunk
                if len(content) >= limit:
                    break
        return download.entry, bytes(content[:limit])

    async def write(
        self,
        path: str,
        content: Content,
        *,
        append: bool = False,
        mode: int | None = None,
        if_match: Sequence[str] | None = None,
        exclusive: bool = False,
        attributes: Attributes | None = None,
    ) -> WrittenFile:
        """Write all of `content` durably, or nothing. With `if_match`, only over one of those ETags."""
        with self._link.open(
            "files.write",
            SLOW_S,
            path=path,
            append=append,
            mode=mode,
            if_match=if_match,
            exclusive=exclusive,
            attributes=attributes,
        ) as channel:
            await upload(channel, content)
            with self._activity.writing(path):
                written = await channel.result(_Written)
                self._activity.wrote(written.real)
        self._log("created" if written.created else "appended" if append else "written", written.path)
        return WrittenFile(**written.model_dump(exclude={"real"}))

    async def stat(self, path: str, *, follow: bool = True) -> FileEntry:
        return await self._link.call("files.stat", FileEntry, path=path, follow=follow)

    async def resolve(self, path: str) -> tuple[str, str]:
        """Where `path` is, and where symlinks lead from there. It need not exist."""
        return (await self._link.call("files.resolve", _Resolved, path=path)).paths

    async def list(self, path: str, cursor: str | None = None, limit: int = MAX_PAGE) -> Page[FileEntry]:
        """A folder's entries, in the order of their names' bytes."""
        try:
            after = bytes.fromhex(cursor or "").hex()
        except ValueError:
            raise InvalidRequest("the cursor is not one of a folder's", hint="pass it unchanged") from None
        with self._link.open("files.scan", path=path, after=after, limit=limit) as channel:
            entries = await channel.messages(FileEntry, limit=limit)
            return Page(items=entries, next_cursor=(await channel.result(_Scanned)).next_cursor)

    async def mkdir(self, path: str) -> FileEntry:
        folder = await self._link.call("files.mkdir", FileEntry, path=path)
        self._log("created", folder.path)
        return folder

    async def move(self, source: str, destination: str, *, overwrite: bool = False) -> MovedFile:
        moved = await self._link.call(
            "files.move", MovedFile, SLOW_S, source=source, destination=destination, overwrite=overwrite
        )
        self._log("moved", moved.path, moved.source[:4096])
        return moved

    async def delete(
        self, path: str, *, recursive: bool = False, if_match: Sequence[str] | None = None
    ) -> None:
        gone = await self._link.call(
            "files.delete", _Deleted, SLOW_S, path=path, recursive=recursive, if_match=if_match
        )
        self._log("deleted", gone.path)

    @asynccontextmanager
    async def pack(self, path: str) -> AsyncIterator[AsyncIterator[bytes]]:
        """Stream a folder's contents as a tar."""
        with self._link.open("archive.download", path=path) as channel:
            await channel.message(Nothing)
            yield channel.chunks()

    async def unpack(self, path: str, archive: Content) -> Unpacked:
        """Lay a tar over a folder, once all of it has been checked."""
        with self._link.open("archive.upload", SLOW_S, path=path) as channel:
            await upload(channel, archive)
            unpacked = await channel.result(Unpacked)
        self._log("unpacked", unpacked.path)
        return unpacked

    @asynccontextmanager
    async def watch(self, path: str, *, recursive: bool) -> AsyncIterator[AsyncIterator[WatchEvent]]:
        """The changes in a folder, by whomever, without end."""

        async def events() -> AsyncGenerator[WatchEvent, None]:
            yield watching
            channel.patience_s = None
            while True:
                yield await channel.message(Change)

        with self._link.open("watch.follow", path=path, recursive=recursive) as channel:
            watching = await channel.message(Watching)
            async with aclosing(events()) as source:
                yield source

    async def usage(self) -> ResourceUsage:
        """Count the sandbox's own files."""
        return await self._link.call("usage.report", ResourceUsage, SLOW_S)

    def _log(self, action: FileAction, path: str, source: str | None = None) -> None:
        for each in filter(None, (path, source)):
            self._activity.wrote(each)
        self._emit(
            FileChanged(workspace_id=self._workspace_id, action=action, path=path[:4096], source=source)
        )


async def upload(channel: Channel, content: Content) -> None:
    if isinstance(content, bytes):
        await channel.send(content)
    else:
        async for chunk in content:
            await channel.send(chunk)
    channel.end()
