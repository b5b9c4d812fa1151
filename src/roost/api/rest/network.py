"""A sandbox's way out, and the ways to its ports."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from starlette.requests import Request

from roost.api.access.rules import needs
from roost.api.previews.access import Place
from roost.api.rest.params import Caller, Server
from roost.api.services import Services
from roost.errors import Conflict
from roost.schema.base import Page
from roost.schema.network import Network, NetworkStatus, Port, Preview

router = APIRouter(prefix="/sandboxes/{sandbox}", tags=["network"])

_DAY_S = 86400

Lifetime = Annotated[int, Query(ge=1, le=30 * _DAY_S, description="How long the token is good for.")]


@router.get("/network")
@needs("read")
async def get_network(server: Server, sandbox: str) -> NetworkStatus:
    """Show the rules, the open connections and the overlay, without starting the sandbox."""
    return await server.worker.reports.network(sandbox)


@router.put("/network")
async def set_network(server: Server, sandbox: str, network: Network) -> NetworkStatus:
    """Replace the `network` setting. Open connections that it forbids are cut; processes go on."""
    await server.worker.change(sandbox, {"settings": {"network": network.model_dump(mode="json")}})
    return await server.worker.reports.network(sandbox)


@router.post("/network/connect")
async def connect_overlay(server: Server, sandbox: str) -> NetworkStatus:
    """Let the workspace use its overlay, and bring that up. The status says whether it came up in time."""
    name = await _set_connected(server, sandbox, connected=True)
    if overlay := server.worker.overlays.get(name):
        await overlay.bring_up()
    return await server.worker.reports.network(sandbox)


@router.post("/network/disconnect")
async def disconnect_overlay(server: Server, sandbox: str) -> NetworkStatus:
    """Cut this workspace's connections through its overlay, and refuse new ones."""
    await _set_connected(server, sandbox, connected=False)
    return await server.worker.reports.network(sandbox)


@router.get("/ports")
@needs("execute")
async def list_ports(
    server: Server, caller: Caller, request: Request, sandbox: str, ttl_s: Lifetime = _DAY_S
) -> Page[Port]:
    """List the ports on which the sandbox's commands listen, each with a preview URL."""
    async with server.worker.use(sandbox) as running:
        listeners = await running.ports.listening()
    previews = [
        server.previews.issue(Place(running.id, each.port), ttl_s, request, caller) for each in listeners
    ]
    return Page(
        items=[Port(**dict(each) | dict(preview)) for each, preview in zip(listeners, previews, strict=True)]
    )


@router.get("/ports/{port}")
@needs("execute")
async def get_preview(
    server: Server,
    caller: Caller,
    request: Request,
    sandbox: str,
    port: Annotated[int, Path(ge=1, le=65535)],
    ttl_s: Lifetime = _DAY_S,
) -> Preview:
    """Make a preview URL for a port, whether or not anything listens there yet."""
    return server.previews.issue(Place(await server.worker.id_of(sandbox), port), ttl_s, request, caller)


async def _set_connected(server: Services, sandbox: str, *, connected: bool) -> str:
    """The overlay's name."""
    if (name := (await server.workspaces.get(sandbox)).settings.network.overlay) is None:
        raise Conflict("the workspace has joined no overlay", hint="name one in its setting network.overlay")
    await server.worker.change(sandbox, {"settings": {"network": {"overlay_connected": connected}}})
    return name
