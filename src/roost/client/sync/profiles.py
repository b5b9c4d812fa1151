# Generated from ../aio/profiles.py by scripts/unasync. Do not edit.
"""Profiles: named settings that workspaces inherit live."""

from collections.abc import Iterator, Mapping

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.profiles import Profile
from roost.schema.settings import Settings


class Profiles:
    def __init__(self, http: Http) -> None:
        self._http = http

    def set(self, name: str, settings: Settings | Mapping[str, object]) -> Profile:
        """Make it, or replace its settings. Running sandboxes have them when this returns."""
        return self._http.call(Profile, "PUT", _path(name), json={"settings": settings})

    def list(self) -> Iterator[Profile]:
        return self._http.items(Page[Profile], "/profiles")

    def get(self, name: str) -> Profile:
        return self._http.call(Profile, "GET", _path(name))

    def delete(self, name: str) -> None:
        """Refused while a workspace, a runtime or a token has it."""
        self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/profiles/{wire.segment(name)}"
