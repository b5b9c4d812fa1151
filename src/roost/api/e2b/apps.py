"""The applications behind the front. Each is built at its first request, so that no server's start pays."""

from collections.abc import Iterable

from fastapi import APIRouter, FastAPI

from roost.api.e2b.failures import HANDLERS
from roost.api.services import Services


def assemble(services: Services, routers: Iterable[APIRouter]) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers=HANDLERS,
    )
    app.state.services = services
    for router in routers:
        app.include_router(router)
    return app


def control(services: Services) -> FastAPI:
    from roost.api.e2b.control import creation, sandboxes, snapshots, templates, volume_content, volumes

    modules = (
        creation,
        sandboxes,
        snapshots,
        volumes,
        volume_content,
        templates,
    )  # the last takes what is left
    return assemble(services, [module.router for module in modules])


def envd(services: Services) -> FastAPI:
    from roost.api.e2b.envd import filesystem, health, processes, transfers

    return assemble(services, [processes.router, transfers.router, filesystem.router, health.router])


def interpreter(services: Services) -> FastAPI:
    return assemble(services, [])
