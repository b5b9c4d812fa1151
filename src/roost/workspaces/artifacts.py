"""Artifact records. They last as long as their workspace, and then until they expire."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.paging import page_by_age
from roost.db.tables import artifacts, workspaces
from roost.errors import NotFound
from roost.schema.base import Page, now
from roost.schema.snapshots import Artifact
from roost.schema.workspaces import Workspace
from roost.store import index
from roost.store.trees import Content

_decoder: msgspec.msgpack.Decoder[Content] = msgspec.msgpack.Decoder(Content)


def add(tx: Transaction, new: Sequence[tuple[Artifact, Content]]) -> None:
    rows = [artifact.model_dump() | {"content": msgspec.msgpack.encode(content)} for artifact, content in new]
    tx.execute(sa.insert(artifacts), rows)


def latest(connection: sa.Connection, workspace: Workspace) -> dict[str, Content]:
    """The content that was last kept at each path. A child goes on from where its parent was at the fork."""
    own: sa.ColumnElement[bool] = artifacts.c.sandbox_id.is_(None)
    if workspace.parent_id:
        own = (own & (artifacts.c.created_at <= workspace.created_at)) | (
            artifacts.c.sandbox_id == workspace.id
        )
    query = sa.select(artifacts.c.path, artifacts.c.content).where(
        artifacts.c.workspace_id == workspace.root_id, own
    )
    return {
        path: content_of(stored)
        for path, stored in connection.execute(query.order_by(artifacts.c.created_at))
    }


def owner(connection: sa.Connection, ref: str) -> str:
    """The id of the workspace that has this id or name, or last had it and has left artifacts.

    For a child, its parent's.
    """
    root = sa.func.coalesce(workspaces.c.parent_id, workspaces.c.id)
    living = sa.select(root).where((workspaces.c.id == ref) | (workspaces.c.name == ref))
    former = sa.select(artifacts.c.workspace_id).where(
        (artifacts.c.workspace_id == ref) | (artifacts.c.former_name == ref), _unexpired()
    )
    if found := connection.scalar(living) or connection.scalar(
        former.order_by(artifacts.c.expires_at.desc())
    ):
        return str(found)
    raise NotFound(
        f"there is no workspace {ref!r}, and no deleted one of that name has artifacts",
        hint="`roost ws list` shows those that exist",
    )


def page(connection: sa.Connection, ref: str, *, cursor: str | None, limit: int) -> Page[Artifact]:
    owned = artifacts.c.workspace_id == owner(connection, ref)
    return page_by_age(
        connection, artifacts, owned, _unexpired(), cursor=cursor, limit=limit, build=_artifact
    )


def find(connection: sa.Connection, ref: str, artifact_id: str) -> tuple[Artifact, Content]:
    wanted = artifacts.c.workspace_id == owner(connection, ref), artifacts.c.id == artifact_id, _unexpired()
    if row := connection.execute(sa.select(artifacts).where(*wanted)).first():
        return _artifact(row), content_of(row.content)
    raise NotFound(
        f"the workspace has no artifact {artifact_id!r}", hint="`roost artifact list` shows its own"
    )


def delete(tx: Transaction, ref: str, artifact_id: str) -> None:
    find(tx.connection, ref, artifact_id)
    tx.execute(sa.delete(artifacts).where(artifacts.c.id == artifact_id))
    index.note_deletion(tx)


def orphan(tx: Transaction, workspace: Workspace, expires_at: datetime) -> None:
    owned = sa.update(artifacts).where(artifacts.c.workspace_id == workspace.id)
    tx.execute(
        owned.values(former_name=workspace.name, former_labels=workspace.labels, expires_at=expires_at)
    )


def expire(tx: Transaction) -> None:
    if tx.execute(sa.delete(artifacts).where(artifacts.c.expires_at <= now())).rowcount:
        index.note_deletion(tx)


def content_of(stored: bytes) -> Content:
    return _decoder.decode(stored)


def _unexpired() -> sa.ColumnElement[bool]:
    return artifacts.c.expires_at.is_(None) | (artifacts.c.expires_at > now())


def _artifact(row: sa.Row[Any]) -> Artifact:
    return Artifact.model_validate(row._mapping)
