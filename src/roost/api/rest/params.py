"""Parameters that many routes take."""

from typing import Annotated

from fastapi import Depends, Header, Query
from starlette.requests import HTTPConnection

from roost.api.gate import BY_OPERATOR
from roost.api.services import Services
from roost.schema.base import MAX_PAGE

DEFAULT_PAGE = 100


async def _services(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


async def _wants_stream(connection: HTTPConnection) -> bool:
    return "text/event-stream" in connection.headers.get("accept", "").lower()


async def _by_operator(connection: HTTPConnection) -> bool:
    return bool(connection.scope.get(BY_OPERATOR))


async def _resume_point(
    after: Annotated[int, Query(ge=0, lt=2**63, description="Start past the event with this `seq`.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**63)] = None,
) -> int:
    return after if last_event_id is None else last_event_id


Server = Annotated[Services, Depends(_services)]
ByOperator = Annotated[bool, Depends(_by_operator)]
WantsStream = Annotated[bool, Depends(_wants_stream)]
After = Annotated[int, Depends(_resume_point)]
Cursor = Annotated[str | None, Query(max_length=4096, description="The previous page's `next_cursor`.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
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
