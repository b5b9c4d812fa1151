"""The server itself."""

from anyio.to_thread import run_sync
from fastapi import APIRouter, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse

from roost.api.access.rules import NO_WORKSPACE, needs
from roost.api.rest import reference
from roost.api.rest.params import Caller, Server
from roost.backends.cdi import registry as cdi
from roost.schema.sandboxes import E2bAccess, OverlayReport, System
from roost.worker.egress.overlays import providers

router = APIRouter(tags=["system"])
public = APIRouter(include_in_schema=False, default_response_class=PlainTextResponse)


@router.get("/system")
@needs(of=NO_WORKSPACE)
async def get_system(server: Server, caller: Caller, examine: bool = False) -> System:
    """Show the version, the model, the devices and overlays, and how the default backend was found.

    With `examine`, report on every backend and overlay. That asks container engines, and can take seconds.
    """
    if caller:
        own = {"admin": False, "permissions": sorted(caller.permissions)}
        return server.system.model_copy(update={"backends": [], **own})
    overlays = [OverlayReport(**dict(each.extent.described())) for each in server.worker.overlays.values()]
    devices = await run_sync(cdi.listing, server.config)
    system = server.system.model_copy(update={"devices": devices, "overlays": overlays})
    if not examine:
        return system
    backends = server.worker.copies.facilities.planner.backends.values()
    reports = [await run_sync(each.examine) for each in backends]
    return system.model_copy(update={"backends": reports, "overlays": await providers.examine(server.config)})


@router.get("/system/e2b")
async def get_e2b_access(server: Server, request: Request) -> E2bAccess:
    """Show what E2B's SDKs need in order to use this server."""
    return E2bAccess(api_key=server.e2b.keys.api_key, domain=server.previews.secure_domain_for(request))


@public.get("/")
async def front_page() -> RedirectResponse:
    return RedirectResponse("/console/")


@public.get("/docs")
async def reference_page() -> HTMLResponse:
    return HTMLResponse(reference.PAGE)
