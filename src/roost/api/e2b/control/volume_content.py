"""A volume's files. Only a guest opens them, so each request has a sandbox with nothing but the volume."""

import posixpath
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from roost.api.e2b.control.params import Server
from roost.api.e2b.wire import Wire
from roost.api.rest.streams import Body, Streamed, never_a_page
from roost.api.services import Services
from roost.errors import AlreadyExists, PathNotFound, PermissionDenied, PreconditionFailed
from roost.sandbox import details
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import SandboxPath
from roost.schema.commands import Command
from roost.schema.mounts import VolumeMount
from roost.schema.network import Network
from roost.schema.settings import Settings
from roost.worker.throwaway import throwaway
from roost.workspaces.heads import Head

router = APIRouter(prefix="/volumecontent/{name}")

_TOP = "/volume"
_NO_ATTRIBUTES = "none."


async def _inside(path: Annotated[SandboxPath, Query()]) -> str:
    return _TOP + posixpath.normpath("/" + path.lstrip("/")).rstrip("/")


Inside = Annotated[str, Depends(_inside)]
Mode = Annotated[int | None, Field(ge=0, le=0o7777)]


class NewMode(Wire):
    mode: Mode = None


class Entry(Wire):
    name: str
    type: str
    path: str
    size: int
    mode: int
    uid: int
    gid: int
    atime: datetime
    mtime: datetime
    ctime: datetime
    target: str | None

    @classmethod
    def of(cls, found: details.Details) -> Self:
        path = found.path.removeprefix(_TOP) or "/"
        return cls(
            **found.model_dump(include={"size", "mode", "uid", "gid", "target"}),
            name=posixpath.basename(path),
            type="unknown" if found.type == "other" else found.type,
            path=path,
            atime=found.accessed_at,
            mtime=found.modified_at,
            ctime=found.changed_at,
        )


@router.get("/path")
async def describe(server: Server, name: str, path: Inside) -> Entry:
    async with _mounted(server, name) as sandbox:
        return await _entry(sandbox, path)


@router.patch("/path")
async def change_mode(server: Server, name: str, path: Inside, body: NewMode) -> Entry:
    async with _mounted(server, name) as sandbox:
        await sandbox.files.stat(path)
        return await _entry(sandbox, path, new_mode=body.mode)


@router.delete("/path", status_code=204)
async def remove(server: Server, name: str, path: Inside) -> None:
    async with _mounted(server, name) as sandbox:
        await sandbox.files.delete(path, recursive=True)


@router.get("/dir")
async def list_folder(
    server: Server, name: str, path: Inside, depth: Annotated[int, Query(ge=1, le=1000)] = 1
) -> list[Entry]:
    async with _mounted(server, name) as sandbox:
        return [Entry.of(each) for each in await details.walk(sandbox, path, depth, _NO_ATTRIBUTES)]


@router.post("/dir", status_code=201)
async def make_folder(
    server: Server, name: str, path: Inside, mode: Mode = None, force: bool = False
) -> Entry:
    async with _mounted(server, name) as sandbox:
        if not force:
            await sandbox.files.stat(posixpath.dirname(path))
            with suppress(PathNotFound):
                await sandbox.files.stat(path, follow=False)
                raise _exists(path)
        await sandbox.files.mkdir(path)
        return await _entry(sandbox, path, new_mode=mode)


@router.get("/file")
async def download(server: Server, name: str, path: Inside) -> Response:
    @asynccontextmanager
    async def body() -> AsyncIterator[Body]:
        async with _mounted(server, name) as sandbox, sandbox.files.read(path) as file:
            # Told the length, a client would go on while the volume is still mounted, and fail to destroy it.
            yield Body(file.chunks, never_a_page(file.entry.name))

    return Streamed(body())


@router.put("/file", status_code=201)
async def upload(
    server: Server, request: Request, name: str, path: Inside, mode: Mode = None, force: bool = False
) -> Entry:
    async with _mounted(server, name) as sandbox:
        try:
            await sandbox.files.write(path, request.stream(), mode=mode, exclusive=not force)
        except PreconditionFailed:
            raise _exists(path) from None
        return await _entry(sandbox, path)


@asynccontextmanager
async def _mounted(server: Services, name: str) -> AsyncIterator[Sandbox]:
    await server.volumes.get(name)
    settings = Settings(
        mounts=[VolumeMount(type="volume", name=name, path=_TOP)], network=Network(mode="none")
    )
    async with throwaway(server.worker, server.workspaces) as workspace_id:
        await server.workspaces.create_for_setup(workspace_id, name, settings, {}, Head())
        async with server.worker.use(workspace_id) as sandbox:
            yield sandbox


async def _entry(sandbox: Sandbox, path: str, *, new_mode: int | None = None) -> Entry:
    if new_mode is not None:
        changed = await sandbox.processes.run(Command(command=f'chmod {new_mode:05o} "$P"', env={"P": path}))
        if changed.exit_code:
            raise PermissionDenied(changed.stderr.strip(), hint="choose a mode without set-id bits")
    return Entry.of(await details.describe(sandbox, path, _NO_ATTRIBUTES))


def _exists(path: str) -> AlreadyExists:
    return AlreadyExists(f"{path.removeprefix(_TOP) or '/'} already exists in the volume", hint="pass force")
