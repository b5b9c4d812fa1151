"""Runtimes: the templates that new workspaces start from."""

from collections.abc import AsyncIterable, AsyncIterator, Mapping
from typing import TypedDict, Unpack

from roost.client import wire
from roost.client.aio import transfers
from roost.client.aio.http import AsyncHttp
from roost.client.local import LocalPath, Progress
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


class AsyncRuntimes:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def create(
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
        return await self._http.call(Runtime, "POST", "/runtimes", json=body, headers=headers)

    async def upload(
        self,
        name: str,
        source: LocalPath | bytes | AsyncIterable[bytes],
        *,
        progress: Progress | None = None,
        **definition: Unpack[Definition],
    ) -> Runtime:
        """Make one from an archive, or from a local folder. Raises SetupFailed if its `setup` fails."""
        content = await transfers.archive(source, progress)
        headers = {DEFINITION_HEADER: wire.json_body(wire.given(**definition)).decode()}
        return await self._http.call(Runtime, "PUT", _path(name), headers=headers, content=content)

    def list(self) -> AsyncIterator[Runtime]:
        return self._http.items(Page[Runtime], "/runtimes")

    async def get(self, name: str) -> Runtime:
        return await self._http.call(Runtime, "GET", _path(name))

    async def delete(self, name: str) -> None:
        """The workspaces that were made from it stay as they are."""
        await self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/runtimes/{wire.segment(name)}"
