"""Files."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Header, Query
from starlette.requests import Request
from starlette.responses import Response

from roost.api.access.rules import needs
from roost.api.rest.downloads import file_body, quoted, tags
from roost.api.rest.params import RAW_BODY, Cursor, Limit, Server
from roost.api.rest.streams import ALSO_STREAMS, BYTES, Body, Streamed, never_a_page, sse
from roost.errors import InvalidRequest
from roost.schema.base import MAX_PAGE, Page, SandboxPath, matching
from roost.schema.files import FileEntry, Move, MovedFile, NewFolder, Unpacked, WatchEvent, WrittenFile

router = APIRouter(prefix="/sandboxes/{sandbox}/files", tags=["files"])

PathQuery = Annotated[
    SandboxPath, Query(description="Relative to the workspace, or absolute in the sandbox.")
]
Mode = Annotated[str, matching(r"0?[0-7]{3}", "must be octal permissions, such as 755")]
Tags = Annotated[str | None, Header(max_length=4096)]


@router.get("", response_class=Response, responses=BYTES)
@needs("read")
async def download_file(
    server: Server,
    sandbox: str,
    path: PathQuery,
    wanted: Annotated[str, Header(alias="Range")] = "",
    if_match: Tags = None,
    if_none_match: Tags = None,
    if_range: Tags = None,
) -> Response:
    """Download a file, or one `Range` of it. `ETag` names its version, `Roost-Mode` its permissions."""

    @asynccontextmanager
    async def body() -> AsyncIterator[Body]:
        async with (
            server.worker.use(sandbox) as running,
            file_body(running.files, path, wanted, if_match, if_none_match, if_range) as found,
        ):
            yield found

    return Streamed(body())


@router.put("", openapi_extra=RAW_BODY)
@needs("write")
async def upload_file(
    server: Server,
    request: Request,
    response: Response,
    sandbox: str,
    path: PathQuery,
    append: bool = False,
    mode: Mode | None = None,
    if_match: Tags = None,
    if_none_match: Tags = None,
) -> WrittenFile:
    """Write the body to a file, making its parents: whole or not at all, and on disk before the answer."""
    if if_none_match not in (None, "*"):
        raise InvalidRequest(
            "a write takes only `If-None-Match: *`", hint="it means: only if there is no file"
        )
    async with server.worker.use(sandbox) as running:
        written = await running.files.write(
            path,
            request.stream(),
            append=append,
            mode=None if mode is None else int(mode, 8),
            if_match=None if if_match is None else tags(if_match),
            exclusive=if_none_match == "*",
        )
    response.headers["ETag"] = quoted(written.etag)
    return written


@router.delete("", status_code=204)
@needs("write")
async def delete_file(
    server: Server, sandbox: str, path: PathQuery, recursive: bool = False, if_match: Tags = None
) -> None:
    """Delete a file, a symlink (not its target) or an empty folder; with `recursive`, any folder."""
    async with server.worker.use(sandbox) as running:
        await running.files.delete(
            path, recursive=recursive, if_match=None if if_match is None else tags(if_match)
        )


@router.get("/stat")
@needs("read")
async def stat_file(server: Server, sandbox: str, path: PathQuery, follow: bool = True) -> FileEntry:
    """Describe what is at a path; without `follow`, a symlink itself."""
    async with server.worker.use(sandbox) as running:
        return await running.files.stat(path, follow=follow)


@router.get("/list")
@needs("read")
async def list_folder(
    server: Server, sandbox: str, path: PathQuery = ".", cursor: Cursor = None, limit: Limit = MAX_PAGE
) -> Page[FileEntry]:
    """List one folder, by name."""
    async with server.worker.use(sandbox) as running:
        return await running.files.list(path, cursor, limit)


@router.post("/mkdir")
@needs("write")
async def make_folder(server: Server, sandbox: str, body: NewFolder) -> FileEntry:
    """Make a folder and its parents. One that exists is no error."""
    async with server.worker.use(sandbox) as running:
        return await running.files.mkdir(body.path)


@router.post("/move")
@needs("write")
async def move_file(server: Server, sandbox: str, body: Move) -> MovedFile:
    """Move or rename a file or a folder."""
    async with server.worker.use(sandbox) as running:
        return await running.files.move(body.source, body.destination, overwrite=body.overwrite)


@router.get("/archive", response_class=Response, responses=BYTES)
@needs("read")
async def download_folder(server: Server, sandbox: str, path: PathQuery = ".") -> Response:
    """Download a folder's contents as a tar, without hidden paths, sockets, pipes and devices."""

    @asynccontextmanager
    async def body() -> AsyncIterator[Body]:
        async with server.worker.use(sandbox) as running, running.files.pack(path) as chunks:
            yield Body(chunks, never_a_page("folder.tar") | {"Content-Type": "application/x-tar"})

    return Streamed(body())


@router.put("/archive", openapi_extra=RAW_BODY)
@needs("write")
async def upload_folder(server: Server, request: Request, sandbox: str, path: PathQuery = ".") -> Unpacked:
    """Lay a tar, plain or compressed, over a folder. All of it is checked before anything changes."""
    async with server.worker.use(sandbox) as running:
        return await running.files.unpack(path, request.stream())


@router.get("/watch", response_model=WatchEvent, responses=ALSO_STREAMS)
@needs("read")
async def watch_folder(
    server: Server, sandbox: str, path: PathQuery = ".", recursive: bool = True
) -> Response:
    """Stream the changes in a folder as server-sent events, whoever makes them."""

    @asynccontextmanager
    async def events() -> AsyncIterator[AsyncIterator[WatchEvent]]:
        async with (
            server.worker.use(sandbox) as running,
            running.files.watch(path, recursive=recursive) as source,
        ):
            yield source

    return sse(events())
