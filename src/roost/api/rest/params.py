"""Parameters that many routes take."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Header, Query
from fastapi.dependencies.models import Dependant
from starlette.requests import HTTPConnection

from roost.access.grants import Grant
from roost.api.access.guard import GRANT
from roost.api.gate import BY_OPERATOR
from roost.api.services import Services
from roost.errors import InvalidRequest
from roost.schema.base import MAX_PAGE
from roost.worker.worker import may_wake
from roost.workspaces.ids import houses_a_plugin
from roost.workspaces.records import missing

DEFAULT_PAGE = 100


async def _services(connection: HTTPConnection) -> Services:
    """express.py does not come by. It must leave to the router whatever is refused here."""
    if connection.scope["query_string"]:  # here because every route comes by, at no cost to the busiest
        _check_query(connection)
    for ref in filter(houses_a_plugin, connection.path_params.values()):
        raise missing(ref)
    if connection.scope.get("method") == "GET" and connection.headers.get("roost-wake") == "never":
        may_wake.set(False)
    services: Services = connection.app.state.services
    return services


def _check_query(connection: HTTPConnection) -> None:
    """A misspelt filter must not pass for no filter."""
    known = set(_query_names(connection.scope["route"].dependant))
    if connection.scope["type"] == "http" and (unknown := connection.query_params.keys() - known):
        raise InvalidRequest(
            f"there is no query parameter {min(unknown)[:80]!r} here",
            hint=f"this route takes {', '.join(sorted(known)) or 'none'}",
        )


def _query_names(dependant: Dependant) -> Iterator[str]:
    yield from (field.alias for field in dependant.query_params)
    for each in dependant.dependencies:
        yield from _query_names(each)


async def wants_stream(connection: HTTPConnection) -> bool:
    return "text/event-stream" in connection.headers.get("accept", "").lower()


async def _by_operator(connection: HTTPConnection) -> bool:
    return bool(connection.scope.get(BY_OPERATOR))


async def _caller(connection: HTTPConnection) -> Grant | None:
    return connection.scope.get(GRANT)


async def _may_execute(connection: HTTPConnection) -> bool:
    grant = await _caller(connection)
    return grant is None or "execute" in grant.permissions


async def _resume_point(
    after: Annotated[int, Query(ge=0, lt=2**63, description="Start past the event with this `seq`.")] = 0,
    cursor: Annotated[int, Query(ge=0, lt=2**63, description="The previous page's `next_cursor`.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**63)] = None,
) -> int:
    return (cursor or after) if last_event_id is None else last_event_id


Server = Annotated[Services, Depends(_services)]
ByOperator = Annotated[bool, Depends(_by_operator)]
Caller = Annotated[Grant | None, Depends(_caller)]
"""What a scoped token covers; None for the admin."""
MayExecute = Annotated[bool, Depends(_may_execute)]
WantsStream = Annotated[bool, Depends(wants_stream)]
After = Annotated[int, Depends(_resume_point)]
Cursor = Annotated[str | None, Query(max_length=4096, description="The previous page's `next_cursor`.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Patches = Annotated[bool, Query(description="Give a unified diff for each text file.")]
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="A repeat within 24 hours returns what the first made."),
]

RAW_BODY = {
    "requestBody": {
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    }
}
"""Tells OpenAPI about a body that a route streams for itself."""
