"""Artifacts. These routes also take the id or the name that a deleted workspace had."""

import posixpath
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import APIRouter
from starlette.responses import Response

from roost.api.access.rules import Subject, needs
from roost.api.rest.params import DEFAULT_PAGE, Cursor, Limit, Server
from roost.api.rest.streams import BYTES, Body, Streamed, never_a_page
from roost.schema.base import Page
from roost.schema.snapshots import Artifact
from roost.workspaces import artifacts

router = APIRouter(prefix="/workspaces/{workspace}/artifacts", tags=["artifacts"])

_ALSO_DELETED = Subject("workspace", "workspace", artifacts.owner)


@router.get("")
@needs("read", of=_ALSO_DELETED)
async def list_artifacts(
    server: Server, workspace: str, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Artifact]:
    """List artifacts, oldest first: one for each content that a path has had."""
    return await server.db.read(partial(artifacts.page, ref=workspace, cursor=cursor, limit=limit))


@router.get("/{artifact}", response_class=Response, responses=BYTES)
@needs("read", of=_ALSO_DELETED)
async def download_artifact(server: Server, workspace: str, artifact: str) -> Response:
    """Download an artifact. Its `ETag` is its SHA-256."""

    @asynccontextmanager
    async def body() -> AsyncIterator[Body]:
        async with server.history.artifact(workspace, artifact) as (found, pieces):
            facts = {"Content-Length": str(found.size), "ETag": f'"{found.sha256}"'}
            yield Body(pieces, never_a_page(posixpath.basename(found.path)) | facts)

    return Streamed(body())


@router.delete("/{artifact}", status_code=204)
@needs("write", of=_ALSO_DELETED)
async def delete_artifact(server: Server, workspace: str, artifact: str) -> None:
    """Delete an artifact."""
    await server.db.write(partial(artifacts.delete, ref=workspace, artifact_id=artifact))
