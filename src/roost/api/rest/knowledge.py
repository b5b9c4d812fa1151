"""A workspace's knowledge."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request

from roost.api.access.rules import needs
from roost.api.bodies import declared_size
from roost.api.rest.params import DEFAULT_PAGE, RAW_BODY, Caller, Cursor, Limit, Server
from roost.errors import Forbidden
from roost.extensions.plugins.knowledge import check_size
from roost.schema.base import Page
from roost.schema.knowledge import MAX_PASSAGES, Document, DocumentSource, KnowledgeQuery, Passage

router = APIRouter(prefix="/workspaces/{workspace}/knowledge", tags=["extensions"])

Base = Annotated[str | None, Query(description="Which knowledge base, if the workspace binds several.")]


@router.put("", openapi_extra=RAW_BODY)
@needs("write")
async def ingest_document(
    server: Server,
    caller: Caller,
    request: Request,
    workspace: str,
    source: DocumentSource,
    shared: bool = False,
    plugin: Base = None,
) -> Document:
    """Make the body searchable, in place of any document of this `source`. Only the admin may share it."""
    if shared and caller:
        raise Forbidden(
            "only the admin's token may share a document, which other workspaces' agents then read",
            hint="ingest it for this workspace alone",
        )
    check_size(source, declared_size(request.headers))
    return await server.knowledge.ingest(workspace, plugin, source, request.stream(), shared=shared)


@router.get("")
@needs("read")
async def list_documents(
    server: Server, workspace: str, plugin: Base = None, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Document]:
    """List the workspace's own documents."""
    return await server.knowledge.documents(workspace, plugin, cursor, limit)


@router.delete("", status_code=204)
@needs("write")
async def delete_document(
    server: Server, workspace: str, source: DocumentSource, plugin: Base = None
) -> None:
    """Delete one of the workspace's own documents."""
    await server.knowledge.delete(workspace, plugin, source)


@router.get("/search")
@needs("read")
async def search_knowledge(
    server: Server,
    workspace: str,
    query: KnowledgeQuery,
    plugin: Base = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PASSAGES)] = 5,
) -> Page[Passage]:
    """The passages that fit best, from its own documents and those that are shared."""
    return Page(items=await server.knowledge.search(workspace, plugin, query, limit))
