"""Plugins."""

from typing import Annotated

from fastapi import APIRouter, Header
from pydantic import ValidationError
from starlette.requests import Request

from roost.api.bodies import archive_in
from roost.api.rest.params import RAW_BODY, Server
from roost.api.rest.streams import while_connected
from roost.errors import InvalidRequest
from roost.schema.base import Page, explain
from roost.schema.plugins import OPTIONS_HEADER, NewPlugin, Plugin, PluginChanges, PluginLog, PluginOptions

router = APIRouter(prefix="/plugins", tags=["extensions"])

Options = Annotated[
    str, Header(alias=OPTIONS_HEADER, description="JSON: `name`, `upgrade`, `config` and `settings`.")
]


@router.post("", status_code=201)
async def install_plugin(server: Server, request: Request, body: NewPlugin) -> Plugin:
    """Install or upgrade a plugin that comes with Roost, or from git. It answers once that has started."""
    return await while_connected(request, lambda: server.plugins.install(body))


@router.post("/archive", status_code=201, openapi_extra=RAW_BODY)
async def upload_plugin(server: Server, request: Request, options: Options = "{}") -> Plugin:
    """Install or upgrade a plugin from a tar, tar.gz, tar.zst or zip. It answers once that has started."""
    try:
        given = PluginOptions.model_validate_json(options.encode("latin-1"))  # the bytes that were sent
    except ValidationError as error:
        raise InvalidRequest(
            f"{OPTIONS_HEADER}: {explain(error.errors())}", hint="it takes a JSON object; see /docs"
        ) from None
    async with server.plugins.packages.unpack(archive_in(request, server.config)) as package:
        return await while_connected(request, lambda: server.plugins.install_upload(package, given))


@router.get("")
async def list_plugins(server: Server) -> Page[Plugin]:
    """List the installed plugins, by name."""
    return Page(items=[await plugin.describe() for _, plugin in sorted(server.plugins.all.items())])


@router.get("/{name}")
async def get_plugin(server: Server, name: str) -> Plugin:
    """Show a plugin: how it fares, its configuration, and the schema of that."""
    return await server.plugins.get(name).describe()


@router.patch("/{name}")
async def change_plugin(server: Server, name: str, body: PluginChanges) -> Plugin:
    """Configure, enable or disable a plugin. It is started anew, and this waits a little for it."""
    return await server.plugins.change(name, body)


@router.delete("/{name}", status_code=204)
async def delete_plugin(server: Server, name: str) -> None:
    """Remove a plugin with its configuration and all its data."""
    await server.plugins.remove(name)


@router.get("/{name}/logs")
async def get_plugin_logs(server: Server, name: str) -> PluginLog:
    """What a plugin has lately written to stderr."""
    return PluginLog(text=await server.plugins.get(name).logbook.text())
