# Generated from ../aio/workspaces.py by scripts/unasync. Do not edit.
"""Workspaces: identity, settings and history."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing

from roost.client import wire
from roost.client.local import LocalPath
from roost.client.portable import sync_call
from roost.client.sync import events
from roost.client.sync.handle import Handle
from roost.client.sync.http import Http
from roost.client.sync.sandboxes import SandboxHandle
from roost.client.sync.sessions import SessionHandle
from roost.errors import AlreadyExists
from roost.schema.base import Page
from roost.schema.events import Event
from roost.schema.sessions import Session
from roost.schema.settings import Settings
from roost.schema.workspaces import Workspace


class WorkspaceHandle(Handle):
    def __init__(self, http: Http, id: str) -> None:
        super().__init__(http, "/workspaces", id)
        self.sandbox = SandboxHandle(http, id)

    def info(self) -> Workspace:
        return self._http.call(Workspace, "GET", self._path)

    def update(self, **patch: object) -> Workspace:
        """Change `name`, `labels` or `settings` by a JSON merge patch: mappings merge, and None removes."""
        return self._http.call(Workspace, "PATCH", self._path, json=patch)

    def delete(self) -> None:
        """Delete it with its files and history. An attached folder stays as it is."""
        self._http.send("DELETE", self._path)

    def events(self, *, after: int = 0) -> Iterator[Event]:
        """The events so far whose `seq` is past `after`."""
        return events.read(self._http, f"{self._path}/events", after)

    def follow(self, *, after: int = 0) -> AbstractContextManager[Iterator[Event]]:
        """The same events, and then each new one as it happens."""
        return closing(events.follow(self._http, f"{self._path}/events", after))

    def create_session(
        self, *, title: str | None = None, idempotency_key: str | None = None
    ) -> SessionHandle:
        session = self._http.call(
            Session,
            "POST",
            f"{self._path}/sessions",
            json=wire.given(title=title),
            headers={"Idempotency-Key": idempotency_key},
        )
        return SessionHandle(self._http, session.id)

    def sessions(self) -> Iterator[Session]:
        return self._http.items(Page[Session], f"{self._path}/sessions")


class Workspaces:
    def __init__(self, http: Http) -> None:
        self._http = http

    def create(
        self,
        name: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        settings: Settings | Mapping[str, object] | None = None,
        attach: LocalPath | None = None,
        idempotency_key: str | None = None,
    ) -> WorkspaceHandle:
        """A new workspace. `attach` is a folder on the server's machine, to be used in place."""
        body = wire.given(name=name, labels=labels, settings=settings, attach=self._folder(attach))
        headers = {"Idempotency-Key": idempotency_key}
        return self._handle(self._http.call(Workspace, "POST", "/workspaces", json=body, headers=headers))

    def get_or_create(
        self,
        name: str,
        *,
        labels: Mapping[str, str] | None = None,
        settings: Settings | Mapping[str, object] | None = None,
        attach: LocalPath | None = None,
    ) -> WorkspaceHandle:
        """The workspace called `name`. The other arguments apply only if this call makes it."""
        body = wire.given(labels=labels, settings=settings, attach=self._folder(attach))
        path = f"/workspaces/{wire.segment(name)}"
        return self._handle(self._http.call(Workspace, "PUT", path, json=body))

    def attach(self, folder: LocalPath) -> WorkspaceHandle:
        """The workspace that has `folder` attached, made if there is none."""
        if found := self._attached_to(folder):
            return found
        try:
            return self.create(attach=folder)
        except AlreadyExists:
            if found := self._attached_to(folder):  # another caller was quicker
                return found
            raise

    def list(self, *, labels: Mapping[str, str | None] | None = None) -> Iterator[Workspace]:
        """Oldest first, those that have all of `labels`. None matches any value."""
        wanted = [name if value is None else f"{name}={value}" for name, value in (labels or {}).items()]
        return self._http.items(Page[Workspace], "/workspaces", label=wanted)

    def _attached_to(self, folder: LocalPath) -> WorkspaceHandle | None:
        params = {"attach": self._folder(folder)}
        page = self._http.call(Page[Workspace], "GET", "/workspaces", params=params)
        return self._handle(page.items[0]) if page.items else None

    def _folder(self, folder: LocalPath | None) -> str | None:
        return None if folder is None else sync_call(os.path.realpath, os.fspath(folder))

    def _handle(self, workspace: Workspace) -> WorkspaceHandle:
        return WorkspaceHandle(self._http, workspace.id)
