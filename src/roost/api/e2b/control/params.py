"""What many routes take, or give."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Depends, Query, Response
from pydantic import AfterValidator, AwareDatetime, Field
from starlette.requests import HTTPConnection

from roost.api.services import Services
from roost.schema.base import MAX_PAGE, Page
from roost.schema.settings import MAX_TTL_S


async def _services(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


Server = Annotated[Services, Depends(_services)]
"""Unlike that of Roost's own routes, it lets a newer SDK's query parameters pass."""
NextToken = Annotated[str | None, Query(alias="nextToken", max_length=200)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Timeout = Annotated[float, Field(ge=0, le=MAX_TTL_S)]
Retention = Annotated[int | None, Field(gt=0)]


def tell_of_more(response: Response, page: Page[Any]) -> None:
    if page.next_cursor:
        response.headers["X-Next-Token"] = page.next_cursor
