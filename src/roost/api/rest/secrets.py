"""Secrets. Only the admin sets them, and no route gives a value back."""

from fastapi import APIRouter

from roost.api.rest.params import Server
from roost.schema.access import Secret, SecretValue
from roost.schema.base import Name, Page

router = APIRouter(prefix="/secrets", tags=["access"])


@router.get("")
async def list_secrets(server: Server) -> Page[Secret]:
    """List the secrets' names."""
    return Page(items=await server.vault.all())


@router.put("/{name}")
async def set_secret(server: Server, name: Name, body: SecretValue) -> Secret:
    """Make a secret, or replace its value. The next command of a workspace that uses it has the new one."""
    secret = await server.vault.set(name, body.value)
    await server.worker.renew_secret(name)
    return secret


@router.delete("/{name}", status_code=204)
async def delete_secret(server: Server, name: str) -> None:
    """Delete a secret. Refused while any settings name it."""
    await server.vault.delete(name)
