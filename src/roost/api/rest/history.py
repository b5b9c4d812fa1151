"""A workspace's history: snapshots, going back, forks, differences, archives and versions."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from roost.api.access import creation
from roost.api.access.rules import needs
from roost.api.bodies import archive_in
from roost.api.rest.params import (
    DEFAULT_PAGE,
    RAW_BODY,
    Caller,
    Cursor,
    IdempotencyKey,
    Limit,
    Patches,
    Server,
)
from roost.api.rest.streams import BYTES, Body, Streamed, never_a_page
from roost.api.rest.workspaces import with_state
from roost.schema.base import MAX_PAGE, Page, SandboxPath
from roost.schema.snapshots import (
    NOW,
    ArchiveFormat,
    Difference,
    Fork,
    Imported,
    ImportMode,
    NewSnapshot,
    Restore,
    Restored,
    Snapshot,
    Undo,
    Undone,
    Version,
)
from roost.schema.workspaces import Workspace
from roost.worker.history import reverting
from roost.workspaces import snapshots, versions

router = APIRouter(prefix="/workspaces/{workspace}", tags=["history"])

State = Annotated[str, Query(min_length=1, max_length=100, description="A snapshot's id or name, or `now`.")]

_UNNAMED, _FROM_NOW, _LAST_RUN = NewSnapshot(), Fork(), Undo()


@router.post("/snapshots", status_code=201)
@needs("write")
async def create_snapshot(
    server: Server, workspace: str, idempotency_key: IdempotencyKey = None, body: NewSnapshot = _UNNAMED
) -> Snapshot:
    """Save the workspace and the home, with processes frozen meanwhile. It stays until it is deleted."""
    return await server.history.snapshot(workspace, body, idempotency_key=idempotency_key)


@router.get("/snapshots")
@needs("read")
async def list_snapshots(
    server: Server,
    workspace: str,
    checkpoints: Annotated[bool, Query(description="Also those that were taken automatically.")] = True,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE,
) -> Page[Snapshot]:
    """List snapshots, oldest first."""
    workspace_id = await server.worker.id_of(workspace)
    return await server.db.read(
        partial(
            snapshots.page, workspace_id=workspace_id, checkpoints=checkpoints, cursor=cursor, limit=limit
        )
    )


@router.get("/snapshots/{snapshot}")
@needs("read")
async def get_snapshot(server: Server, workspace: str, snapshot: str) -> Snapshot:
    """Show a snapshot, with who changed which files."""
    workspace_id = await server.worker.id_of(workspace)
    return (await server.db.read(partial(snapshots.find, workspace_id=workspace_id, ref=snapshot))).snapshot


@router.delete("/snapshots/{snapshot}", status_code=204)
@needs("write")
async def delete_snapshot(server: Server, workspace: str, snapshot: str) -> None:
    """Delete a snapshot or a checkpoint. The next collection removes what nothing else holds."""
    await server.history.delete_snapshot(workspace, snapshot)


@router.post("/restore")
@needs("write")
async def restore_snapshot(server: Server, workspace: str, body: Restore) -> Restored:
    """Take a safety snapshot, and make `/workspace`, or some paths in it, as a snapshot has them."""
    return await reverting.restore(server.worker, workspace, body)


@router.post("/undo")
@needs("write")
async def undo_run(server: Server, workspace: str, body: Undo = _LAST_RUN) -> Undone:
    """Revert what a run changed, and nothing else. Refused if someone has changed those files since."""
    return await reverting.undo(server.history.copies, workspace, body)


@router.post("/fork", status_code=201)
@needs("create", "read")
async def fork_workspace(
    server: Server,
    caller: Caller,
    workspace: str,
    idempotency_key: IdempotencyKey = None,
    body: Fork = _FROM_NOW,
) -> Workspace:
    """Make a workspace with this one's settings, and its files and home as of a snapshot."""
    if caller:
        return await with_state(server, await creation.fork(server, caller, workspace, body, idempotency_key))
    return await with_state(
        server, await server.history.fork(workspace, body, idempotency_key=idempotency_key)
    )


@router.get("/diff")
@needs("read")
async def diff_workspace(
    server: Server,
    workspace: str,
    start: Annotated[
        str | None,
        Query(
            alias="from",
            min_length=1,
            max_length=100,
            description="By default the last snapshot that was asked for, else the beginning.",
        ),
    ] = None,
    to: State = NOW,
    path: Annotated[
        list[SandboxPath] | None, Query(max_length=100, description="Only these, and what they hold.")
    ] = None,
    patches: Patches = True,
    cursor: Cursor = None,
    limit: Limit = MAX_PAGE,
) -> Page[Difference]:
    """List what differs between two states."""
    return await server.history.diff(
        workspace, start, to, path or [], with_patches=patches, cursor=cursor, limit=limit
    )


@router.get("/export", response_class=Response, responses=BYTES)
@needs("read")
async def export_archive(
    server: Server, workspace: str, format: ArchiveFormat = "tar", snapshot: State = NOW
) -> Response:
    """Download `/workspace` as an archive."""

    @asynccontextmanager
    async def body() -> AsyncIterator[Body]:
        async with server.history.export(workspace, snapshot, format) as (name, pieces):
            yield Body(pieces, never_a_page(f"{name}.{format}"))

    return Streamed(body())


@router.post("/import", openapi_extra=RAW_BODY)
@needs("write")
async def import_archive(
    server: Server,
    request: Request,
    workspace: str,
    mode: ImportMode = "merge",
    dry_run: bool = False,
    allow_deletions: bool = False,
) -> Imported:
    """Lay a tar, tar.gz, tar.zst or zip over `/workspace`, or put it in its place: all of it, or none."""
    return await reverting.import_archive(
        server.history.copies,
        workspace,
        archive_in(request, server.config),
        mode,
        dry_run=dry_run,
        allow_deletions=allow_deletions,
    )


@router.get("/versions")
@needs("read")
async def list_versions(
    server: Server, workspace: str, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Version]:
    """List when and why the environment changed, oldest first."""
    workspace_id = await server.worker.id_of(workspace)
    return await server.db.read(partial(versions.page, workspace_id=workspace_id, cursor=cursor, limit=limit))
