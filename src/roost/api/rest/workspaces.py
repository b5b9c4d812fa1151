"""Workspaces and their event logs."""

from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import JsonValue
from starlette.responses import Response

from roost.api.access import creation
from roost.api.access.rules import NO_WORKSPACE, needs
from roost.api.rest.params import (
    DEFAULT_PAGE,
    After,
    ByOperator,
    Caller,
    Cursor,
    IdempotencyKey,
    Limit,
    Server,
    WantsStream,
)
from roost.api.rest.streams import ALSO_STREAMS, sse
from roost.api.services import Services
from roost.schema.base import Name, Page, SandboxPath
from roost.schema.events import Event
from roost.schema.workspaces import LabelFilter, NewWorkspace, Workspace

router = APIRouter(prefix="/workspaces", tags=["workspaces"])

_PLAIN = NewWorkspace()


@router.post("", status_code=201)
@needs("create", of=NO_WORKSPACE)
async def create_workspace(
    server: Server,
    caller: Caller,
    by_operator: ByOperator,
    idempotency_key: IdempotencyKey = None,
    body: NewWorkspace = _PLAIN,
) -> Workspace:
    """Create a workspace. Its sandbox starts at the first use."""
    if caller:
        return await with_state(server, await creation.create(server, caller, body, idempotency_key))
    created = await server.creation.create(body, idempotency_key=idempotency_key, by_operator=by_operator)
    return await with_state(server, created)


@router.put("/{name}", responses={201: {"model": Workspace}})
@needs("create", "read", of=NO_WORKSPACE)
async def get_or_create_workspace(
    server: Server,
    caller: Caller,
    by_operator: ByOperator,
    name: Name,
    response: Response,
    body: NewWorkspace = _PLAIN,
) -> Workspace:
    """Return the workspace of this name as it is, or create it from the body."""
    if caller:
        workspace, created = await creation.get_or_create(server, caller, name, body)
    else:
        workspace, created = await server.creation.get_or_create(name, body, by_operator=by_operator)
    response.status_code = 201 if created else 200
    return await with_state(server, workspace)


@router.get("")
@needs("read", of=NO_WORKSPACE)
async def list_workspaces(
    server: Server,
    caller: Caller,
    label: Annotated[
        list[LabelFilter] | None, Query(max_length=64, description="`KEY=VALUE` or `KEY`; all must hold.")
    ] = None,
    attach: Annotated[SandboxPath | None, Query(description="The real path of its attached folder.")] = None,
    profile: Annotated[Name | None, Query(description="Only those that have this profile.")] = None,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE,
) -> Page[Workspace]:
    """List workspaces, oldest first."""
    labels = {
        name: value if sign else None for name, sign, value in (each.partition("=") for each in label or [])
    }
    page = await server.workspaces.page(
        labels=labels, attach=attach, profile=profile, cursor=cursor, limit=limit, grant=caller
    )
    return Page(items=await server.worker.reports.with_states(page.items), next_cursor=page.next_cursor)


@router.get("/{workspace}")
@needs("read")
async def get_workspace(server: Server, workspace: str) -> Workspace:
    """Show a workspace."""
    return await with_state(server, await server.workspaces.get(workspace))


@router.patch("/{workspace}")
async def change_workspace(
    server: Server, workspace: str, patch: Annotated[dict[str, JsonValue], Body()]
) -> Workspace:
    """Apply a JSON merge patch to `name`, `labels` and `settings`, restarting the sandbox if need be."""
    changed = await server.worker.change(workspace, patch)
    if "labels" in patch:
        await server.visits.review()
    return await with_state(server, changed)


@router.delete("/{workspace}", status_code=204)
@needs("create", "write")
async def delete_workspace(server: Server, workspace: str) -> None:
    """Delete a workspace with its files and history. Its artifacts stay, and so does an attached folder."""
    workspace_id = await server.worker.id_of(workspace)
    await server.engine.cancel_all(workspace_id)
    await server.worker.delete(workspace_id)


@router.get("/{workspace}/events", response_model=Page[Event], responses=ALSO_STREAMS)
@needs("read")
async def list_events(
    server: Server, workspace: str, stream: WantsStream, after: After, limit: Limit = DEFAULT_PAGE
) -> Page[Event] | Response:
    """A page of the event log; as a stream, all that follows. A child has its parent's."""
    workspace_id = (await server.workspaces.get(workspace)).root_id
    if stream:
        return sse(aclosing(server.log.follow(workspace_id, after=after)))
    events = await server.log.read(workspace_id, after=after, limit=limit)
    return Page(items=events, next_cursor=str(events[-1].seq) if len(events) == limit else None)


@router.get("/{workspace}/events/latest")
@needs("read")
async def list_latest_events(
    server: Server,
    workspace: str,
    type: Annotated[
        str, Query(pattern=r"^[a-z_.]{0,64}$", description="What it begins with: `network.`")
    ] = "",
    cursor: Annotated[int, Query(ge=0, lt=2**63, description="The previous page's `next_cursor`.")] = 0,
    limit: Limit = DEFAULT_PAGE,
) -> Page[Event]:
    """The event log from its end, the newest first."""
    workspace_id = (await server.workspaces.get(workspace)).root_id
    return await server.log.latest(workspace_id, prefix=type, before=cursor, limit=limit)


async def with_state(server: Services, workspace: Workspace) -> Workspace:
    return (await server.worker.reports.with_states([workspace]))[0]
