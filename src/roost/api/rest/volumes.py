"""Named volumes."""

from fastapi import APIRouter

from roost.api.rest.params import Server
from roost.schema.base import Page
from roost.schema.mounts import Volume

router = APIRouter(prefix="/volumes", tags=["volumes"])


@router.get("")
async def list_volumes(server: Server) -> Page[Volume]:
    """List the volumes. The first sandbox to mount one makes it."""
    return Page(items=await server.volumes.all())


@router.get("/{name}")
async def get_volume(server: Server, name: str) -> Volume:
    """Show a volume, and which workspaces mount it."""
    return await server.volumes.get(name)


@router.delete("/{name}", status_code=204)
async def delete_volume(server: Server, name: str) -> None:
    """Delete a volume and its files. Refused while any workspace's settings mount it."""
    await server.volumes.delete(name)
