"""Workspaces: identity, settings and history."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing

from roost.client import wire
from roost.client.aio import events
from roost.client.aio.handle import AsyncHandle
from roost.client.aio.http import AsyncHttp
from roost.client.aio.sandboxes import AsyncSandboxHandle
from roost.client.aio.sessions import AsyncSessionHandle
from roost.client.local import LocalPath
from roost.client.portable import async_call
from roost.errors import AlreadyExists
from roost.schema.base import Page
from roost.schema.events import Event
from roost.schema.sessions import Session
from roost.schema.settings import Settings
from roost.schema.workspaces import Workspace


class AsyncWorkspaceHandle(AsyncHandle):
    def __init__(self, http: AsyncHttp, id: str) -> None:
        super().__init__(http, "/workspaces", id)
        self.sandbox = AsyncSandboxHandle(http, id)

    async def info(self) -> Workspace:
        return await self._http.call(Workspace, "GET", self._path)

    async def update(self, **patch: object) -> Workspace:
        """Change `name`, `labels` or `settings` by a JSON merge patch: mappings merge, and None removes."""
        return await self._http.call(Workspace, "PATCH", self._path, json=patch)

    async def delete(self) -> None:
        """Delete it with its files and history. An attached folder stays as it is."""
        await self._http.send("DELETE", self._path)

    def events(self, *, after: int = 0) -> AsyncIterator[Event]:
        """The events so far whose `seq` is past `after`."""
        return events.read(self._http, f"{self._path}/events", after)

    def follow(self, *, after: int = 0) -> AbstractAsyncContextManager[AsyncIterator[Event]]:
        """The same events, and then each new one as it happens."""
        return aclosing(events.follow(self._http, f"{self._path}/events", after))

    async def create_session(
        self, *, title: str | None = None, idempotency_key: str | None = None
    ) -> AsyncSessionHandle:
        session = await self._http.call(
            Session,
            "POST",
            f"{self._path}/sessions",
            json=wire.given(title=title),
            headers={"Idempotency-Key": idempotency_key},
        )
        return AsyncSessionHandle(self._http, session.id)

    def sessions(self) -> AsyncIterator[Session]:
        return self._http.items(Page[Session], f"{self._path}/sessions")


class AsyncWorkspaces:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    async def create(
        self,
        name: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        settings: Settings | Mapping[str, object] | None = None,
        attach: LocalPath | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncWorkspaceHandle:
        """A new workspace. `attach` is a folder on the server's machine, to be used in place."""
        body = wire.given(name=name, labels=labels, settings=settings, attach=await self._folder(attach))
        headers = {"Idempotency-Key": idempotency_key}
        return self._handle(
            await self._http.call(Workspace, "POST", "/workspaces", json=body, headers=headers)
        )

    async def get_or_create(
        self,
        name: str,
        *,
        labels: Mapping[str, str] | None = None,
        settings: Settings | Mapping[str, object] | None = None,
        attach: LocalPath | None = None,
    ) -> AsyncWorkspaceHandle:
        """The workspace called `name`. The other arguments apply only if this call makes it."""
        body = wire.given(labels=labels, settings=settings, attach=await self._folder(attach))
        path = f"/workspaces/{wire.segment(name)}"
        return self._handle(await self._http.call(Workspace, "PUT", path, json=body))

    async def attach(self, folder: LocalPath) -> AsyncWorkspaceHandle:
        """The workspace that has `folder` attached, made if there is none."""
        if found := await self._attached_to(folder):
            return found
        try:
            return await self.create(attach=folder)
        except AlreadyExists:
            if found := await self._attached_to(folder):  # another caller was quicker
                return found
            raise

    def list(self, *, labels: Mapping[str, str | None] | None = None) -> AsyncIterator[Workspace]:
        """Oldest first, those that have all of `labels`. None matches any value."""
        wanted = [name if value is None else f"{name}={value}" for name, value in (labels or {}).items()]
        return self._http.items(Page[Workspace], "/workspaces", label=wanted)

    async def _attached_to(self, folder: LocalPath) -> AsyncWorkspaceHandle | None:
        params = {"attach": await self._folder(folder)}
        page = await self._http.call(Page[Workspace], "GET", "/workspaces", params=params)
        return self._handle(page.items[0]) if page.items else None

    async def _folder(self, folder: LocalPath | None) -> str | None:
        return None if folder is None else await async_call(os.path.realpath, os.fspath(folder))

    def _handle(self, workspace: Workspace) -> AsyncWorkspaceHandle:
        return AsyncWorkspaceHandle(self._http, workspace.id)
