"""Token records. A token is 192 random bits, so a fast hash guards it as well as a slow one would."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from roost.access.grants import Grant
from roost.db.database import Transaction
from roost.db.paging import page_by_age
from roost.db.tables import token_workspaces, tokens, workspaces
from roost.errors import InvalidRequest, NotFound, Unauthorized
from roost.schema.access import IssuedToken, NewToken, Token
from roost.schema.base import Page, new_id, now
from roost.schema.settings import Settings

PREFIX = "roost_"

_ASK = "ask the server's admin for another"


def issue(tx: Transaction, request: NewToken) -> IssuedToken:
    token_id, bearer, created = new_id("t"), PREFIX + secrets.token_hex(24), now()
    row = {
        "id": token_id,
        "digest": _digest(bearer),
        "name": request.name,
        "label": request.label,
        "permissions": list(dict.fromkeys(request.permissions)),
        "settings": request.settings.model_dump(mode="json", exclude_unset=True),
        "created_at": created,
        "expires_at": None if request.ttl_s is None else created + timedelta(seconds=request.ttl_s),
    }
    tx.execute(sa.insert(tokens), row)
    for ref in request.workspaces or ():
        named = sa.select(workspaces).where((workspaces.c.id == ref) | (workspaces.c.name == ref))
        if (found := tx.execute(named).first()) is None:
            raise NotFound(f"there is no workspace {ref!r}", hint="`roost ws list` shows those that exist")
        if found.parent_id:
            raise InvalidRequest(f"{ref} is a child, and has its parent's tokens", hint="name the parent")
        _add(tx, token_id, found.id)
    return IssuedToken(**dict(find(tx.connection, token_id)), token=bearer)


def extend(tx: Transaction, token_id: str, workspace_id: str) -> None:
    """Add a workspace to a token's list."""
    grant_of(tx.connection, token_id)
    _add(tx, token_id, workspace_id)


def _add(tx: Transaction, token_id: str, workspace_id: str) -> None:
    row = {"token_id": token_id, "workspace_id": workspace_id}
    if not tx.execute(sa.select(token_workspaces).filter_by(**row)).first():
        tx.execute(sa.insert(token_workspaces), row)


def find(connection: sa.Connection, token_id: str) -> Token:
    if row := connection.execute(sa.select(tokens).where(tokens.c.id == token_id)).first():
        return _token(connection, row)
    raise NotFound("there is no token with that id", hint="`roost token list` shows their ids")


def page(connection: sa.Connection, *, cursor: str | None, limit: int) -> Page[Token]:
    return page_by_age(
        connection, tokens, cursor=cursor, limit=limit, build=lambda row: _token(connection, row)
    )


def revoke(tx: Transaction, token_id: str) -> None:
    find(tx.connection, token_id)
    tx.execute(sa.delete(tokens).where(tokens.c.id == token_id))


def authenticate(connection: sa.Connection, bearer: str) -> Grant:
    return _grant(connection, tokens.c.digest == _digest(bearer))


def grant_of(connection: sa.Connection, token_id: str) -> Grant:
    return _grant(connection, tokens.c.id == token_id)


def _grant(connection: sa.Connection, which: sa.ColumnElement[bool]) -> Grant:
    if not (row := connection.execute(sa.select(tokens).where(which)).first()):
        raise Unauthorized("the token is wrong, or was revoked", hint=_ASK)
    if row.expires_at and row.expires_at <= now():
        raise Unauthorized("the token has expired", hint=_ASK)
    key, _, value = (row.label or "").partition("=")
    label = (key, value) if key else None
    return Grant(row.id, label, frozenset(row.permissions), Settings(**row.settings), row.expires_at)


def _token(connection: sa.Connection, row: sa.Row[Any]) -> Token:
    listed = sa.select(token_workspaces.c.workspace_id).where(token_workspaces.c.token_id == row.id)
    scope = None if row.label else sorted(connection.scalars(listed))
    return Token.model_validate({**row._mapping, "workspaces": scope})


def _digest(bearer: str) -> str:
    return hashlib.sha256(bearer.encode(errors="replace")).hexdigest()
