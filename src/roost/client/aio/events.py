"""Reading a workspace's event log."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from pydantic import ConfigDict, JsonValue, TypeAdapter
from pydantic_core import to_json

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.base import MAX_PAGE, Page
from roost.schema.events import Event

_EVENT: TypeAdapter[Event] = TypeAdapter(Event, config=ConfigDict(defer_build=True))


async def read(http: AsyncHttp, path: str, after: int) -> AsyncIterator[Event]:
    params: dict[str, JsonValue] = {"after": after, "limit": MAX_PAGE}
    while entries := (await http.call(Page[dict[str, JsonValue]], "GET", path, params=params)).items:
        for entry in entries:
            if event := wire.parse_event(_EVENT, to_json(entry).decode()):
                yield event
        params["after"] = entries[-1]["seq"]


async def follow(http: AsyncHttp, path: str, after: int) -> AsyncGenerator[Event, None]:
    async with aclosing(http.follow(path, after)) as entries:
        async for entry in entries:
            if event := wire.parse_event(_EVENT, entry):
                yield event
