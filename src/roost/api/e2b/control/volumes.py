"""Volumes, which are Roost's own. A volume's id is its name."""

from fastapi import APIRouter

from roost.api.e2b.control.params import Server
from roost.api.e2b.wire import Wire
from roost.schema.base import Name
from roost.schema.mounts import PACKAGES_VOLUME

router = APIRouter(prefix="/volumes")


class NewVolume(Wire):
    name: Name


class Volume(NewVolume):
    volume_id: str


class OpenedVolume(Volume):
    token: str


@router.post("", status_code=201)
async def create_volume(server: Server, body: NewVolume) -> OpenedVolume:
    await server.volumes.create(body.name)
    return await get_volume(server, body.name)


@router.get("")
async def list_volumes(server: Server) -> list[Volume]:
    names = (each.name for each in await server.volumes.all())
    return [Volume(volume_id=name, name=name) for name in names if not name.startswith(PACKAGES_VOLUME)]


@router.get("/{name}")
async def get_volume(server: Server, name: str) -> OpenedVolume:
    token = server.e2b.keys.token("volume", await server.volumes.mark(name))
    return OpenedVolume(volume_id=name, name=name, token=token)


@router.delete("/{name}", status_code=204)
async def delete_volume(server: Server, name: str) -> None:
    await server.volumes.delete(name)
