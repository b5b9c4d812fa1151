"""The HTTP application."""

import importlib.metadata
from typing import Any

from fastapi import FastAPI
from starlette.middleware import Middleware

from roost.api.access.guard import Guard
from roost.api.console import pages
from roost.api.e2b.front import Front
from roost.api.failures import HANDLERS
from roost.api.gate import Gate, Keys
from roost.api.measuring import Measuring
from roost.api.previews.relay import PreviewRelay
from roost.api.rest import (
    approvals,
    artifacts,
    catalog,
    commands,
    computers,
    desktop,
    events,
    files,
    history,
    knowledge,
    mcp_servers,
    network,
    plugins,
    probes,
    profiles,
    runs,
    runtimes,
    sandboxes,
    secrets,
    sessions,
    skills,
    store,
    system,
    terminals,
    tokens,
    tools,
    volumes,
    workers,
    workspaces,
)
from roost.api.rest.express import Express
from roost.api.services import Services
from roost.schema.base import MAX_JSON_BYTES, ErrorResponse

_DESCRIPTION = f"""\
Isolated, persistent workspaces for AI agents. Send `Authorization: Bearer TOKEN`; `roost env` prints it.

A workspace's name works wherever its id does, and a sandbox's id is its workspace's. A JSON body may take
{MAX_JSON_BYTES // 2**20} MiB; files, archives and a process's input stream, at any size.
"""
# In the order in which they are tried, so the busiest come first.
_ROUTES = (
    commands,
    files,
    tools,
    terminals,
    network,
    desktop,
    sandboxes,
    workspaces,
    sessions,
    runs,
    approvals,
    events,
    history,
    catalog,
    artifacts,
    volumes,
    runtimes,
    profiles,
    skills,
    mcp_servers,
    plugins,
    knowledge,
    tokens,
    secrets,
    computers,
    workers,
    store,
    system,
)
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorResponse, "description": "The request is at fault, and has changed nothing."},
    "5XX": {"model": ErrorResponse, "description": "The server or the sandbox could not do it."},
}


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        return document


def create_app(services: Services, keys: Keys) -> FastAPI:
    middleware = [
        Middleware(Measuring),
        Middleware(Front, services),
        Middleware(PreviewRelay, services),
        Middleware(Gate, services.config, keys, Guard(services.db, services.visits)),
    ]
    if services.relay:
        from roost.api.routing.rules import Routing  # an embedded server does without PostgreSQL's driver

        middleware.append(Middleware(Routing, services))
    app = _routed(services.system.version, [*middleware, Middleware(Express, services)])
    app.state.services = services
    return app


def document() -> dict[str, Any]:
    """What /openapi.json says, without a server."""
    return _routed(importlib.metadata.version("roost"), []).openapi()


def _routed(version: str, middleware: list[Middleware]) -> FastAPI:
    app = _Api(
        title="Roost",
        version=version,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # or each request looks for providers
        exception_handlers=HANDLERS,
        middleware=middleware,
        generate_unique_id_function=lambda route: route.name,
    )
    for module in _ROUTES:
        app.include_router(module.router, prefix="/api/v1", responses=_FAILURES)
    app.include_router(system.public)
    app.include_router(pages.router)
    app.include_router(probes.router)
    return app


def create_probes(services: Services) -> FastAPI:
    """All that a worker says to anyone but a server."""
    app = FastAPI(openapi_url=None, exception_handlers=HANDLERS)
    app.state.services = services
    app.include_router(probes.router)
    return app
