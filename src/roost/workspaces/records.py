"""Workspace records."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import sqlalchemy as sa
from pydantic import JsonValue, ValidationError

from roost.access.grants import Grant, within
from roost.config import Config
from roost.db import idempotency
from roost.db.database import Database, Transaction
from roost.db.paging import page_by_age
from roost.db.prepared import Prepared
from roost.db.tables import token_workspaces, workspaces
from roost.errors import AlreadyExists, Conflict, InvalidRequest, NotFound
from roost.schema.base import Page, explain, new_id, now
from roost.schema.events import WorkspaceChanged, WorkspaceCreated
from roost.schema.mounts import VolumeMount
from roost.schema.settings import Settings
from roost.schema.snapshots import Snapshot
from roost.schema.workspaces import NewWorkspace, Workspace, WorkspaceFields
from roost.store import index
from roost.workspaces import artifacts, heads, labelling, layers, snapshots, versions
from roost.workspaces.events import EventLog
from roost.workspaces.heads import Head
from roost.workspaces.hostpaths import host_folder, overlap
from roost.workspaces.ids import PLUGIN_PREFIX, is_an_id
from roost.workspaces.layers import Layer
from roost.workspaces.leases import Among

_NAMED = (workspaces.c.id == sa.bindparam("ref")) | (workspaces.c.name == sa.bindparam("ref"))
_FIND = Prepared(sa.select(workspaces).where(_NAMED))
_INSERT = Prepared(sa.insert(workspaces))

Vet = Callable[[Workspace], None]
"""Raises unless the workspace's settings can be honoured. It runs before they are stored, in a thread."""


class Origin(NamedTuple):
    """What a fork, or a workspace with a runtime or a spec, begins with."""

    workspace_id: str | None
    detail: str
    head: Head
    snapshot: Snapshot
    settings: Layer | None = None
    """The request's override these."""
    system: bytes | None = None


class Workspaces:
    def __init__(self, db: Database, log: EventLog, config: Config, vet: Vet) -> None:
        self._db = db
        self._log = log
        self._config = config
        self._vet = vet

    async def create(
        self,
        request: NewWorkspace,
        *,
        idempotency_key: str | None = None,
        by_operator: bool = False,
        origin: Origin | None = None,
    ) -> Workspace:
        attach = await self._attachment(request, by_operator)

        def change(tx: Transaction) -> Workspace:
            fresh = new_id("w")
            scope = f"{origin.workspace_id}/forks" if origin and origin.workspace_id else "workspaces"
            claimed = idempotency.claim(tx, idempotency_key, scope=scope, request=request, new_id=fresh)
            return (
                self._insert(tx, fresh, request, attach, origin)
                if claimed == fresh
                else _get(tx.connection, claimed)
            )

        return await self._log.write(change)

    async def made_by(self, request: NewWorkspace, idempotency_key: str | None) -> Workspace | None:
        """What an earlier `create` with this key has made."""
        earlier = await self._db.read(idempotency.Claim(idempotency_key, "workspaces", request).earlier)
        return await self.get(earlier) if earlier else None

    async def get_or_create(
        self, name: str, request: NewWorkspace, *, by_operator: bool = False, origin: Origin | None = None
    ) -> tuple[Workspace, bool]:
        """The workspace called `name`, and whether this call made it."""
        if request.name not in (None, name):
            raise InvalidRequest(f"the body names {request.name!r}, the URL {name!r}", hint="leave it out")
        request = request.model_copy(update={"name": name})
        attach = await self._attachment(request, by_operator)

        def change(tx: Transaction) -> tuple[Workspace, bool]:
            if row := _FIND.first(tx.connection, {"ref": name}):
                if attach not in (None, row.attach):
                    raise Conflict(f"workspace {name} is not attached to {attach}", hint="use another name")
                return _get(tx.connection, row.id), False
            return self._insert(tx, new_id("w"), request, attach, origin), True

        return await self._log.write(change)

    async def create_child(self, child_id: str, origin: Origin) -> Workspace:
        """The child of a child is its sibling."""

        def change(tx: Transaction) -> Workspace:
            assert origin.workspace_id
            parent_id, created = _get(tx.connection, origin.workspace_id).root_id, now()
            if _FIND.first(tx.connection, {"ref": child_id}) is None:
                row = {"id": child_id, "name": child_id, "labels": {}, "settings": {}, "last_event": 0}
                kin = {"parent_id": parent_id, "forked_from": origin.workspace_id}
                tx.execute(sa.insert(workspaces), row | kin | {"created_at": created, "updated_at": created})
                self._begin(tx, child_id, child_id, origin)
            return _get(tx.connection, child_id)

        return await self._log.write(change)

    async def create_for_setup(
        self, new: str, runtime: str, settings: Settings, overrides: Layer, head: Head
    ) -> None:
        """A workspace that no list shows, with `settings` as they resolve now and then `overrides`."""

        def change(tx: Transaction) -> None:
            resolved = (
                layers.chosen(layers.effective(tx.connection, settings)) | overrides | {"profile": None}
            )
            self._insert(tx, new, NewWorkspace(settings=Settings.model_validate(resolved)), None)
            heads.advance(tx, new, Head(), head)
            tx.execute(sa.update(workspaces).where(workspaces.c.id == new).values(sets_up=runtime))

        await self._log.write(change)

    async def doom_setups(self, among: Among) -> None:
        """Have those expire that a crash has left behind."""
        left = sa.update(workspaces).where(workspaces.c.sets_up.is_not(None), among(workspaces.c.id))
        await self._db.write(lambda tx: tx.execute(left.values(expires_at=now())))

    def vet_settings(self, connection: sa.Connection, own: Settings) -> None:
        """Raise unless a workspace could be made with these."""
        self._vet(stand_in(layers.effective(connection, own)))

    async def children(self, parent_id: str) -> list[str]:
        query = sa.select(workspaces.c.id).where(workspaces.c.parent_id == parent_id)
        return await self._db.read(lambda connection: list(connection.scalars(query)))

    async def get(self, ref: str) -> Workspace:
        """The workspace whose id or name is `ref`."""
        return await self._db.read(lambda connection: _get(connection, ref))

    async def ids(self, among: Among) -> list[str]:
        query = sa.select(workspaces.c.id).where(among(workspaces.c.id))
        return await self._db.read(lambda connection: list(connection.scalars(query)))

    async def changed_at(self, ids: Collection[str]) -> dict[str, datetime]:
        """Their `updated_at`."""
        parent = workspaces.alias("parent")
        query = sa.select(workspaces.c.id, workspaces.c.updated_at, parent.c.updated_at)
        query = query.outerjoin(parent, parent.c.id == workspaces.c.parent_id).where(workspaces.c.id.in_(ids))
        rows = await self._db.read(lambda connection: connection.execute(query).all())
        return {each: max(own, parents or own) for each, own, parents in rows}

    async def page(
        self,
        *,
        labels: Mapping[str, str | None],
        attach: str | None,
        cursor: str | None,
        limit: int,
        grant: Grant | None = None,
        profile: str | None = None,
    ) -> Page[Workspace]:
        """Workspaces that have all of `labels`; None matches any value. Children are left out."""
        wanted: list[labelling.Wanted] = list(labels.items())
        conditions = [listed_for(grant)]
        # That decides what a token sees, a row at a time. These spare looking at all the others.
        if grant and grant.label:
            wanted.append(grant.label)
        elif grant:
            listed = sa.select(token_workspaces.c.workspace_id).filter_by(token_id=grant.token_id)
            conditions.append(workspaces.c.id.in_(listed))
        if profile is not None:
            conditions.append(workspaces.c.profile == profile)
        if attach is not None:
            conditions.append(workspaces.c.attach == attach)

        def query(connection: sa.Connection) -> Page[Workspace]:
            having, order = (labelling.having(connection, wanted), labelling.ORDER) if wanted else ([], None)
            return page_by_age(
                connection,
                workspaces,
                *having,
                *conditions,
                cursor=cursor,
                limit=limit,
                build=_workspace,
                order=order,
            )

        return await self._db.read(query)

    async def volume_users(self) -> dict[str, list[str]]:
        """For each volume that some workspace's settings mount, the ids of those workspaces."""

        def query(connection: sa.Connection) -> dict[str, list[str]]:
            users: dict[str, list[str]] = {}
            oldest_first = sa.select(workspaces).order_by(workspaces.c.created_at)
            for workspace in map(_workspace, connection.execute(oldest_first)):
                for name in {
                    each.name for each in workspace.settings.mounts if isinstance(each, VolumeMount)
                }:
                    users.setdefault(name, []).append(workspace.id)
            return users

        return await self._db.read(query)

    async def patch(self, ref: str, patch: Mapping[str, JsonValue]) -> Workspace:
        def change(tx: Transaction) -> Workspace:
            old = _get(tx.connection, ref)
            fields = patched(old, patch)
            new = old.model_copy(
                update=dict(fields) | _layered(tx, fields.settings) | {"name": fields.name or old.id}
            )
            changed = [
                name for name in WorkspaceFields.model_fields if getattr(old, name) != getattr(new, name)
            ]
            if "settings" not in changed and new.own_settings != old.own_settings:
                changed.append("own_settings")
            given = patch.get("settings")
            if new.settings.ttl_s != old.settings.ttl_s or (isinstance(given, dict) and given.get("ttl_s")):
                new = new.model_copy(update={"expires_at": layers.deadline(new.settings)})
                changed.append("expires_at")
            if not changed:
                return old
            if "name" in changed:
                _check_name(tx, new)
            if "settings" in changed:
                self._vet(new)
                names = layers.differing(old.settings, new.settings)
                versions.add(tx, new.id, *versions.of_settings(names))
            new = new.model_copy(update={"updated_at": now()})
            tx.execute(sa.update(workspaces).where(workspaces.c.id == new.id).values(_columns(new)))
            if "labels" in changed:
                labelling.replace(tx, new)
            self._log.append(tx, WorkspaceChanged(workspace_id=new.id, fields=changed))
            return new

        return await self._log.write(change)

    async def settings_after(self, workspace: Workspace, patch: Mapping[str, JsonValue]) -> Settings:
        """Those that would be in effect."""
        own = patched(workspace, patch).settings
        return await self._db.read(lambda connection: layers.effective(connection, own))

    async def expired(self, among: Among) -> list[str]:
        query = sa.select(workspaces.c.id).where(workspaces.c.expires_at <= now(), among(workspaces.c.id))
        return await self._db.read(lambda connection: list(connection.scalars(query)))

    async def doom(self, workspace_id: str) -> None:
        """Have it expire now."""
        change = sa.update(workspaces).where(workspaces.c.id == workspace_id).values(expires_at=now())
        await self._db.write(lambda tx: tx.execute(change))

    async def delete(self, workspace: Workspace) -> None:
        """Delete the record and all that it owns in the database. Its copy is the worker's to remove."""

        def change(tx: Transaction) -> None:
            self._log.note_deletion(tx, workspace.id)
            tx.execute(sa.delete(workspaces).where(workspaces.c.id == workspace.id))
            artifacts.orphan(tx, workspace, now() + timedelta(days=self._config.artifact_days))
            index.note_deletion(tx)

        await self._log.write(change)

    async def _attachment(self, request: NewWorkspace, by_operator: bool) -> str | None:
        if (path := request.attach) is None:
            return None
        return str(
            await anyio.to_thread.run_sync(lambda: host_folder(path, self._config, by_operator=by_operator))
        )

    def _insert(
        self,
        tx: Transaction,
        new: str,
        request: NewWorkspace,
        attach: str | None,
        origin: Origin | None = None,
    ) -> Workspace:
        created, own = now(), request.settings
        if origin and origin.settings:
            own = layers.combined(origin.settings, layers.chosen(own))
        settings = layers.effective(tx.connection, own)
        workspace = Workspace(
            id=new,
            name=request.name or (attach and _name_after(tx, Path(attach))) or new,
            labels=request.labels,
            settings=settings,
            own_settings=layers.chosen(own),
            runtime=request.runtime,
            attach=attach,
            created_at=created,
            updated_at=created,
            expires_at=layers.deadline(settings),
            forked_from=origin.workspace_id if origin else None,
        )
        _check_name(tx, workspace)
        if attach is not None:
            _check_attachment(tx, Path(attach))
        self._vet(workspace)
        _INSERT.run(tx.connection, _columns(workspace) | {"last_event": 0})
        labelling.add(tx, workspace)
        self._begin(tx, new, workspace.name, origin)
        return workspace

    def _begin(self, tx: Transaction, new: str, name: str, origin: Origin | None) -> None:
        self._log.append(tx, WorkspaceCreated(workspace_id=new, name=name))
        heads.create(tx, new, origin.head if origin else Head())
        if origin:
            first = origin.snapshot.model_copy(update={"workspace_id": new})
            snapshots.add(tx, self._log, first, origin.head, origin.system)
            if origin.system:
                heads.set_next_system(tx, new, origin.system)
        versions.add(
            tx, new, "created", origin.detail if origin else "", origin.snapshot.id if origin else None
        )


def missing(ref: str) -> NotFound:
    return NotFound(f"there is no workspace {ref!r}", hint="`roost ws list` shows those that exist")


def _get(connection: sa.Connection, ref: str) -> Workspace:
    if row := _FIND.first(connection, {"ref": ref}):
        own = _workspace(row)
        return _as_child(own, _get(connection, own.parent_id)) if own.parent_id else own
    raise missing(ref)


def _workspace(row: sa.Row[Any]) -> Workspace:
    return Workspace.model_validate(row._asdict())


def _as_child(own: Workspace, parent: Workspace) -> Workspace:
    settings = parent.settings.model_copy(update={"ttl_s": None})
    updated_at = max(own.updated_at, parent.updated_at)
    inherited = {"labels": parent.labels, "own_settings": parent.own_settings, "runtime": parent.runtime}
    return own.model_copy(update=inherited | {"settings": settings, "updated_at": updated_at})


def _layered(tx: Transaction, own: Settings) -> dict[str, object]:
    return {"settings": layers.effective(tx.connection, own), "own_settings": layers.chosen(own)}


def stand_in(settings: Settings) -> Workspace:
    """For vetting settings that no workspace has yet."""
    made_up, moment = new_id("w"), now()
    return Workspace(
        id=made_up,
        name=made_up,
        labels={},
        settings=settings,
        attach=None,
        created_at=moment,
        updated_at=moment,
    )


def _columns(workspace: Workspace) -> dict[str, Any]:
    # Only what was chosen is stored, so that the rest goes on following the defaults.
    settings = {"settings": layers.chosen(workspace.settings), "profile": workspace.settings.profile}
    return workspace.model_dump(exclude={"state", "settings"}) | settings


def _name_after(tx: Transaction, folder: Path) -> str | None:
    """The folder's own name, if a workspace can have it and none does."""
    try:
        WorkspaceFields(name=folder.name)
    except ValidationError:
        return None
    taken = is_an_id(folder.name) or _FIND.first(tx.connection, {"ref": folder.name})
    return None if taken else folder.name


def _check_name(tx: Transaction, workspace: Workspace) -> None:
    if workspace.name == workspace.id:
        return
    if is_an_id(workspace.name):
        raise InvalidRequest(f"the name {workspace.name} has the form of an id", hint="choose another")
    if _FIND.first(tx.connection, {"ref": workspace.name}):
        raise AlreadyExists(
            f"there is already a workspace called {workspace.name}", hint="use it, or choose another name"
        )


def _check_attachment(tx: Transaction, folder: Path) -> None:
    attached = sa.select(workspaces.c.name, workspaces.c.attach).where(workspaces.c.attach.is_not(None))
    for name, other in tx.execute(attached):
        if overlap(folder, Path(other)):
            raise AlreadyExists(
                f"{folder} overlaps {other}, which workspace {name} has attached",
                hint="use that workspace, or delete it; its folder stays",
            )


def patched(workspace: Workspace, patch: Mapping[str, JsonValue]) -> WorkspaceFields:
    if workspace.parent_id:
        raise Conflict(
            f"{workspace.id} is a child, and has its parent's settings and labels",
            hint=f"change workspace {workspace.parent_id}",
        )
    if unknown := patch.keys() - WorkspaceFields.model_fields.keys():
        raise InvalidRequest(f"{min(unknown)} cannot be changed", hint="name, labels and settings can")
    current = workspace.model_dump(include={"name", "labels"}) | {"settings": workspace.own_settings}
    try:
        return WorkspaceFields.model_validate(_merge(current, dict(patch)))
    except ValidationError as error:
        raise InvalidRequest(explain(error.errors()), hint="nothing was changed") from error


def _merge(target: JsonValue, patch: JsonValue) -> JsonValue:
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge(merged.get(key), value)
    return merged


def listed_for(grant: Grant | None) -> sa.ColumnElement[bool]:
    """The caller's workspaces, without children and those that Roost keeps for itself."""
    return sa.and_(
        workspaces.c.parent_id.is_(None),
        workspaces.c.sets_up.is_(None),
        ~workspaces.c.id.startswith(PLUGIN_PREFIX),
        within(grant, workspaces.c.id),
    )
