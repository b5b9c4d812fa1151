"""Profiles."""

import anyio
from fastapi import APIRouter

from roost.api.rest.params import DEFAULT_PAGE, Cursor, Limit, Server
from roost.schema.base import Name, Page
from roost.schema.profiles import Profile, ProfileFields

router = APIRouter(prefix="/profiles", tags=["profiles"])


@router.put("/{name}")
async def put_profile(server: Server, name: Name, body: ProfileFields) -> Profile:
    """Make a profile, or replace its settings. Running sandboxes have them when this returns."""
    with anyio.CancelScope(shield=True):  # a sandbox must never outlive the settings that allowed it
        profile, changed = await server.profiles.put(name, body.settings)
        await server.worker.catch_up(changed)
    return profile


@router.get("")
async def list_profiles(server: Server, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE) -> Page[Profile]:
    """List profiles, by name."""
    return await server.profiles.page(cursor=cursor, limit=limit)


@router.get("/{name}")
async def get_profile(server: Server, name: str) -> Profile:
    """Show a profile."""
    return await server.profiles.get(name)


@router.delete("/{name}", status_code=204)
async def delete_profile(server: Server, name: str) -> None:
    """Delete a profile. Refused while a workspace, a runtime or a token has it."""
    await server.profiles.delete(name)
