"""What a scoped token creates lies in its scope, and has the settings that the admin fixed on it."""

from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakValueDictionary

import anyio

from roost.access import tokens
from roost.access.grants import Grant, covers
from roost.api.services import Services
from roost.errors import AlreadyExists, Forbidden
from roost.schema.snapshots import Fork
from roost.schema.workspaces import NewWorkspace, Workspace

# Whatever NewWorkspace gains is refused until it is named here.
_FREE = {"name", "runtime", "spec"}

_turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()


async def create(server: Services, grant: Grant, request: NewWorkspace, key: str | None) -> Workspace:
    async def make() -> tuple[Workspace, bool]:
        return await server.creation.create(
            _confined(grant, request), idempotency_key=_own(grant, key), scoped=True
        ), True

    return (await _in_scope(server, grant, make))[0]


async def get_or_create(
    server: Services, grant: Grant, name: str, request: NewWorkspace
) -> tuple[Workspace, bool]:
    return await _in_scope(
        server, grant, partial(server.creation.get_or_create, name, _confined(grant, request), scoped=True)
    )


async def fork(server: Services, grant: Grant, ref: str, request: Fork, key: str | None) -> Workspace:
    """The original's settings would copy what was granted to it alone, and the token's shed its limits."""
    original = await server.workspaces.get(ref)
    own, effective = await server.creation.scoped_settings(grant.settings, original.runtime)
    if differing := [
        name for name, value in effective if name != "ttl_s" and value != getattr(original.settings, name)
    ]:
        raise Forbidden(
            f"the token may fork only workspaces that have its settings, and {differing[0]} differs",
            hint="ask the server's admin to fork it, or for a token with this workspace's settings",
        )
    fixed = _confined(grant, NewWorkspace(labels=request.labels or {}))
    request = request.model_copy(update={"labels": fixed.labels})

    async def make() -> tuple[Workspace, bool]:
        made = await server.history.fork(ref, request, idempotency_key=_own(grant, key), settings=own)
        return made, True

    return (await _in_scope(server, grant, make))[0]


def _confined(grant: Grant, request: NewWorkspace) -> NewWorkspace:
    plain = NewWorkspace()
    fixed = NewWorkspace(labels=dict([grant.label] if grant.label else []), settings=grant.settings)
    for name, value in request:
        if name not in _FREE and value not in (getattr(plain, name), getattr(fixed, name)):
            raise Forbidden(
                f"a scoped token may not choose a workspace's {name}",
                hint="leave it out; the workspace gets the token's own label and settings",
            )
    return request.model_copy(update={"labels": fixed.labels, "settings": fixed.settings})


def _own(grant: Grant, key: str | None) -> str | None:
    """Another caller's key must not lead to another caller's workspace."""
    return key and f"{grant.token_id}:{key}"


async def _in_scope(
    server: Services, grant: Grant, make: Callable[[], Awaitable[tuple[Workspace, bool]]]
) -> tuple[Workspace, bool]:
    # In turns, or a second request could find the first one's workspace before it is on the token's list.
    async with _turns.setdefault(grant.token_id, anyio.Lock()):
        workspace, created = await make()
        if created and grant.label is None:
            await server.db.write(partial(tokens.extend, token_id=grant.token_id, workspace_id=workspace.id))
    if not await server.db.read(partial(covers, grant=grant, workspace_id=workspace.id)):
        raise AlreadyExists(
            "that name or Idempotency-Key is taken by a workspace outside the token's scope",
            hint="use another",
        )
    return workspace, created
