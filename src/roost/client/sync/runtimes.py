# Generated from ../aio/runtimes.py by scripts/unasync. Do not edit.
"""Runtimes: the templates that new workspaces start from."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypedDict, Unpack

from roost.client import wire
from roost.client.local import LocalPath, Progress
from roost.client.sync import transfers
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.runtimes import DEFINITION_HEADER, Runtime
from roost.schema.settings import Settings
from roost.schema.snapshots import NOW


class Definition(TypedDict, total=False):
    """All of a runtime but its name and its files."""

    description: str
    settings: Settings | Mapping[str, object]
    setup: str | None
    setup_timeout_s: float | None
    shared: bool
    replace: bool


class Runtimes:
    def __init__(self, http: Http) -> None:
        self._http = http

    def create(
        self,
        name: str,
        *,
        workspace: str | None = None,
        snapshot: str = NOW,
        home: bool = False,
        idempotency_key: str | None = None,
        **definition: Unpack[Definition],
    ) -> Runtime:
        """Make one from a workspace's files, or from nothing. Raises SetupFailed if its `setup` fails."""
        body = wire.given(name=name, workspace=workspace, snapshot=snapshot, home=home, **definition)
        headers = {"Idempotency-Key": idempotency_key}
        return self._http.call(Runtime, "POST", "/runtimes", json=body, headers=headers)

    def upload(
        self,
        name: str,
        source: LocalPath | bytes | Iterable[bytes],
        *,
        progress: Progress | None = None,
        **definition: Unpack[Definition],
    ) -> Runtime:
        """Make one from an archive, or from a local folder. Raises SetupFailed if its `setup` fails."""
        content = transfers.archive(source, progress)
        headers = {DEFINITION_HEADER: wire.json_body(wire.given(**definition)).decode()}
        return self._http.call(Runtime, "PUT", _path(name), headers=headers, content=content)

    def list(self) -> Iterator[Runtime]:
        return self._http.items(Page[Runtime], "/runtimes")

    def get(self, name: str) -> Runtime:
        return self._http.call(Runtime, "GET", _path(name))

    def delete(self, name: str) -> None:
        """The workspaces that were made from it stay as they are."""
        self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/runtimes/{wire.segment(name)}"
