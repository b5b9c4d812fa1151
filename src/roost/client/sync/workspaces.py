# Generated from ../aio/workspaces.py by scripts/unasync. Do not edit.
"""Workspaces: identity, settings and history."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Self, TypedDict, Unpack

from roost.client import local, wire
from roost.client.local import LocalPath, Progress
from roost.client.portable import sync_call
from roost.client.sync import events, transfers
from roost.client.sync.artifacts import Artifacts
from roost.client.sync.handle import Handle
from roost.client.sync.http import Http
from roost.client.sync.knowledge import Knowledge
from roost.client.sync.sandboxes import SandboxHandle
from roost.client.sync.sessions import RunHandle, SessionHandle, begin_run
from roost.client.sync.snapshots import Snapshots
from roost.errors import AlreadyExists
from roost.schema.base import Page
from roost.schema.catalog import WorkspaceCatalog
from roost.schema.events import Event
from roost.schema.sessions import Scope, Session
from roost.schema.settings import Settings
from roost.schema.snapshots import (
    NOW,
    ArchiveFormat,
    Difference,
    Imported,
    ImportMode,
    Restored,
    Undone,
    Version,
)
from roost.schema.spec import Spec
from roost.schema.workspaces import Workspace


class Patch(TypedDict, total=False):
    name: str
    labels: Mapping[str, str | None] | None
    settings: Settings | Mapping[str, object] | None


class WorkspaceHandle(Handle):
    def __init__(self, http: Http, id: str) -> None:
        super().__init__(http, "/workspaces", id)
        self.sandbox = SandboxHandle(http, id)
        self.snapshots = Snapshots(http, f"{self._path}/snapshots")
        self.artifacts = Artifacts(http, f"{self._path}/artifacts")
        self.knowledge = Knowledge(http, f"{self._path}/knowledge")

    def info(self) -> Workspace:
        return self._http.call(Workspace, "GET", self._path)

    def update(self, **patch: Unpack[Patch]) -> Workspace:
        """Change `name`, `labels` or `settings` by a JSON merge patch: mappings merge, and None removes."""
        return self._http.call(Workspace, "PATCH", self._path, json=patch)

    def delete(self) -> None:
        """Delete it with its files and history. Its artifacts, and an attached folder, stay."""
        self._http.send("DELETE", self._path)

    def catalog(self) -> WorkspaceCatalog:
        """The agents, models, actions and hooks that its files declare now, and their problems."""
        return self._http.call(WorkspaceCatalog, "GET", f"{self._path}/catalog")

    def events(self, *, after: int = 0) -> Iterator[Event]:
        """The events so far whose `seq` is past `after`."""
        return events.read(self._http, f"{self._path}/events", after)

    def follow(self, *, after: int = 0) -> AbstractContextManager[Iterator[Event]]:
        """The same events, and then each new one as it happens."""
        return closing(events.follow(self._http, f"{self._path}/events", after))

    def create_session(
        self,
        *,
        title: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        scope: Scope | None = None,
        idempotency_key: str | None = None,
    ) -> SessionHandle:
        """Begin a conversation. With the `scope` `session` or `run`, it works in a private fork."""
        session = self._http.call(
            Session,
            "POST",
            f"{self._path}/sessions",
            json=wire.given(title=title, agent=agent, model=model, scope=scope),
            headers={"Idempotency-Key": idempotency_key},
        )
        return SessionHandle(self._http, session.id)

    def sessions(self) -> Iterator[Session]:
        return self._http.items(Page[Session], f"{self._path}/sessions")

    def run_action(
        self, name: str, input: Mapping[str, object] | None = None, *, idempotency_key: str | None = None
    ) -> RunHandle:
        """Run an action that it declares, without a model. Approval rules and hooks apply."""
        path = f"{self._path}/actions/{wire.segment(name)}/runs"
        return begin_run(self._http, path, wire.given(input=input), idempotency_key)

    def restore(
        self,
        snapshot: str,
        *,
        paths: Sequence[str] | None = None,
        system: bool = True,
        dry_run: bool = False,
        allow_deletions: bool = False,
    ) -> Restored:
        """Make its files, or only `paths`, as a snapshot has them, after taking a safety snapshot.

        In an attached folder, it deletes nothing without `allow_deletions`. A snapshot's `system` comes back
        too, unless there are `paths`.
        """
        body = wire.given(
            snapshot=snapshot,
            paths=wire.several(paths),
            system=system,
            dry_run=dry_run,
            allow_deletions=allow_deletions,
        )
        return self._http.call(Restored, "POST", f"{self._path}/restore", json=body)

    def undo(
        self,
        run: str | None = None,
        *,
        force: bool = False,
        skip_conflicts: bool = False,
        dry_run: bool = False,
    ) -> Undone:
        """Revert what a run changed; by default, the last one that has not been undone.

        Files that someone has changed since are a `Conflict`, unless they are forced or skipped.
        """
        body = wire.given(run=run, force=force, skip_conflicts=skip_conflicts, dry_run=dry_run)
        return self._http.call(Undone, "POST", f"{self._path}/undo", json=body)

    def fork(
        self,
        name: str | None = None,
        *,
        snapshot: str = NOW,
        system: bool = True,
        labels: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> Self:
        """A new workspace with this one's settings, and its files, and any `system`, as of `snapshot`."""
        body = wire.given(name=name, snapshot=snapshot, system=system, labels=labels)
        headers = {"Idempotency-Key": idempotency_key}
        fork = self._http.call(Workspace, "POST", f"{self._path}/fork", json=body, headers=headers)
        return type(self)(self._http, fork.id)

    def diff(
        self,
        start: str | None = None,
        end: str = NOW,
        *,
        paths: Sequence[str] | None = None,
        patches: bool = True,
    ) -> Iterator[Difference]:
        """What differs between two snapshots. `start` is by default the last one that was asked for."""
        params = {"from": start, "to": end, "path": wire.several(paths), "patches": patches}
        return self._http.items(Page[Difference], f"{self._path}/diff", **params)

    def versions(self) -> Iterator[Version]:
        """When and why its environment changed, oldest first."""
        return self._http.items(Page[Version], f"{self._path}/versions")

    @contextmanager
    def stream_archive(
        self, *, format: ArchiveFormat = "tar", snapshot: str = NOW
    ) -> Iterator[Iterator[bytes]]:
        """Its files as an archive, a piece at a time."""
        params = {"format": format, "snapshot": snapshot}
        with self._http.open("GET", f"{self._path}/export", params=params) as response:
            yield self._http.chunks(response)

    def export_archive(
        self,
        target: LocalPath,
        *,
        format: ArchiveFormat | None = None,
        snapshot: str = NOW,
        progress: Progress | None = None,
    ) -> int:
        """Write an archive, in the format that its name suggests, whole or not at all. Returns its size."""
        format = format or local.archive_format(target)
        with self.stream_archive(format=format, snapshot=snapshot) as chunks:
            return transfers.save_as(chunks, target, None, progress)

    def import_archive(
        self,
        source: LocalPath | bytes | Iterable[bytes],
        *,
        mode: ImportMode = "merge",
        dry_run: bool = False,
        allow_deletions: bool = False,
        progress: Progress | None = None,
    ) -> Imported:
        """Lay an archive over its files, or put it in their place: all of it, or none.

        In an attached folder, it deletes nothing without `allow_deletions`. `progress` is for a local file.
        """
        if isinstance(source, str | os.PathLike):
            with local.errors(source):
                size = sync_call(os.path.getsize, source)
            source = transfers.sent(source, local.read_chunks(source), size or None, progress)
        params = {"mode": mode, "dry_run": dry_run, "allow_deletions": allow_deletions}
        path = f"{self._path}/import"
        return self._http.call(Imported, "POST", path, params=params, content=wire.as_bytes(source))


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
        runtime: str | None = None,
        spec: Spec | Mapping[str, object] | None = None,
        idempotency_key: str | None = None,
    ) -> WorkspaceHandle:
        """A new workspace. `attach` is a folder on the server's machine, to be used in place."""
        body = wire.given(
            name=name,
            labels=labels,
            settings=settings,
            runtime=runtime,
            spec=spec,
            attach=self._folder(attach),
        )
        headers = {"Idempotency-Key": idempotency_key}
        return self._handle(self._http.call(Workspace, "POST", "/workspaces", json=body, headers=headers))

    def get_or_create(
        self,
        name: str,
        *,
        labels: Mapping[str, str] | None = None,
        settings: Settings | Mapping[str, object] | None = None,
        attach: LocalPath | None = None,
        runtime: str | None = None,
        spec: Spec | Mapping[str, object] | None = None,
    ) -> WorkspaceHandle:
        """The workspace called `name`. The other arguments apply only if this call makes it."""
        body = wire.given(
            labels=labels, settings=settings, runtime=runtime, spec=spec, attach=self._folder(attach)
        )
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

    def list(
        self, *, labels: Mapping[str, str | None] | None = None, profile: str | None = None
    ) -> Iterator[Workspace]:
        """Oldest first, those that have all of `labels`. None matches any value."""
        wanted = [name if value is None else f"{name}={value}" for name, value in (labels or {}).items()]
        return self._http.items(Page[Workspace], "/workspaces", label=wanted, profile=profile)

    def _attached_to(self, folder: LocalPath) -> WorkspaceHandle | None:
        params = {"attach": self._folder(folder)}
        page = self._http.call(Page[Workspace], "GET", "/workspaces", params=params)
        return self._handle(page.items[0]) if page.items else None

    def _folder(self, folder: LocalPath | None) -> str | None:
        return None if folder is None else sync_call(os.path.realpath, os.fspath(folder))

    def _handle(self, workspace: Workspace) -> WorkspaceHandle:
        return WorkspaceHandle(self._http, workspace.id)
