"""The server itself."""

import anyio
from fastapi import APIRouter, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse

from roost.api.access.rules import NO_WORKSPACE, needs
from roost.api.rest import reference
from roost.api.rest.params import Caller, Server
from roost.schema.sandboxes import E2bAccess, System

router = APIRouter(tags=["system"])
public = APIRouter(include_in_schema=False, default_response_class=PlainTextResponse)


@router.get("/system")
@needs(of=NO_WORKSPACE)
async def get_system(server: Server, caller: Caller) -> System:
    """Show the version, the model, and whether each backend could run when first tried, and the devices."""
    if caller:
        return server.system.model_copy(update={"backends": []})
    return await anyio.to_thread.run_sync(server.survey)


@router.get("/system/e2b")
async def get_e2b_access(server: Server, request: Request) -> E2bAccess:
    """Show what E2B's SDKs need in order to use this server."""
    return E2bAccess(api_key=server.e2b.keys.api_key, domain=server.previews.secure_domain_for(request))


@public.get("/")
async def front_page() -> RedirectResponse:
    return RedirectResponse("/docs")


@public.get("/docs")
async def reference_page() -> HTMLResponse:
    return HTMLResponse(reference.PAGE)


@public.get("/healthz")
async def health() -> str:
    return "ok\n"


@public.get("/readyz")
async def readiness(server: Server) -> str:
    await server.workspaces.page(labels={}, attach=None, cursor=None, limit=1)
    return "ok\n"
