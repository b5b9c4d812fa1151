"""The events of all workspaces."""

from fastapi import APIRouter
from starlette.responses import Response

from roost.api.access.rules import NO_WORKSPACE, needs
from roost.api.rest.params import DEFAULT_PAGE, Caller, Cursor, Limit, Server, WantsStream
from roost.api.rest.streams import ALSO_STREAMS, sse
from roost.schema.base import Page
from roost.schema.events import Event
from roost.workspaces import all_events

router = APIRouter(tags=["workspaces"])


@router.get("/events", response_model=Page[Event], responses=ALSO_STREAMS)
@needs("read", of=NO_WORKSPACE)
async def list_all_events(
    server: Server, caller: Caller, stream: WantsStream, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Event] | Response:
    """The logs of all workspaces, one after another. A stream has what happens from now on, and no replay."""
    if stream:
        return sse(all_events.follow(server.db, server.log, caller))
    return await all_events.page(server.db, server.log, caller, cursor, limit)
