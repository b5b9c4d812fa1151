"""Runtimes."""

from typing import Annotated

from fastapi import APIRouter, Header
from pydantic import ValidationError
from starlette.requests import Request

from roost.api.access.rules import NO_WORKSPACE, needs
from roost.api.bodies import archive_in
from roost.api.rest.params import DEFAULT_PAGE, RAW_BODY, Caller, Cursor, IdempotencyKey, Limit, Server
from roost.errors import InvalidRequest
from roost.schema.base import Name, Page, explain
from roost.schema.runtimes import DEFINITION_HEADER, NewRuntime, Runtime, RuntimeFields

router = APIRouter(prefix="/runtimes", tags=["runtimes"])

Definition = Annotated[
    str,
    Header(alias=DEFINITION_HEADER, description="JSON: `description`, `settings`, `setup` and the like."),
]


@router.post("", status_code=201)
async def create_runtime(server: Server, body: NewRuntime, idempotency_key: IdempotencyKey = None) -> Runtime:
    """Make a runtime from a workspace's snapshot, or from nothing. It answers once `setup` has run."""
    return await server.runtimes.create(body, idempotency_key=idempotency_key)


@router.put("/{name}", status_code=201, openapi_extra=RAW_BODY)
async def upload_runtime(
    server: Server, request: Request, name: Name, definition: Definition = "{}"
) -> Runtime:
    """Make a runtime from a tar, tar.gz, tar.zst or zip. It answers once `setup` has run."""
    try:
        fields = RuntimeFields.model_validate_json(definition.encode("latin-1"))  # the bytes that were sent
    except ValidationError as error:
        raise InvalidRequest(
            f"{DEFINITION_HEADER}: {explain(error.errors())}", hint="it takes a JSON object; see /docs"
        ) from error
    return await server.runtimes.upload(name, fields, archive_in(request, server.config))


@router.get("")
@needs("create", of=NO_WORKSPACE)
async def list_runtimes(
    server: Server, caller: Caller, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Runtime]:
    """List runtimes, by name. A scoped token sees only those that are `shared`."""
    return await server.runtimes.page(only_shared=caller is not None, cursor=cursor, limit=limit)


@router.get("/{name}")
@needs("create", of=NO_WORKSPACE)
async def get_runtime(server: Server, caller: Caller, name: str) -> Runtime:
    """Show a runtime."""
    return await server.runtimes.get(name, only_shared=caller is not None)


@router.delete("/{name}", status_code=204)
async def delete_runtime(server: Server, name: str) -> None:
    """Delete a runtime. The workspaces that were made from it stay as they are."""
    await server.runtimes.delete(name)
