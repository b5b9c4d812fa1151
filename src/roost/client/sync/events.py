# Generated from ../aio/events.py by scripts/unasync. Do not edit.
"""Reading a workspace's event log."""

from collections.abc import Generator, Iterator
from contextlib import closing

from pydantic import ConfigDict, JsonValue, TypeAdapter
from pydantic_core import to_json

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.base import MAX_PAGE, Page
from roost.schema.events import Event

_EVENT: TypeAdapter[Event] = TypeAdapter(Event, config=ConfigDict(defer_build=True))


def read(http: Http, path: str, after: int) -> Iterator[Event]:
    params: dict[str, JsonValue] = {"after": after, "limit": MAX_PAGE}
    while entries := (http.call(Page[dict[str, JsonValue]], "GET", path, params=params)).items:
        for entry in entries:
            if event := wire.parse_event(_EVENT, to_json(entry).decode()):
                yield event
        params["after"] = entries[-1]["seq"]


def follow(http: Http, path: str, after: int) -> Generator[Event, None]:
    with closing(http.follow(path, after)) as entries:
        for entry in entries:
            if event := wire.parse_event(_EVENT, entry):
                yield event
