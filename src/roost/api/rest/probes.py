"""What supervisors ask, of servers and workers alike."""

from fastapi import APIRouter
from starlette.responses import PlainTextResponse, Response

from roost import metrics
from roost.api.rest.params import Server
from roost.errors import Unavailable

router = APIRouter(include_in_schema=False, default_response_class=PlainTextResponse)


@router.get("/healthz")
async def health() -> str:
    return "ok\n"


@router.get("/metrics")
async def measurements() -> Response:
    return Response(metrics.exposition(), media_type=metrics.CONTENT_TYPE)


@router.get("/readyz")
async def readiness(server: Server) -> str:
    if server.worker.tenure.draining:
        raise Unavailable("this worker is draining", hint="it takes work again once it is restarted")
    await server.workspaces.page(labels={}, attach=None, cursor=None, limit=1)
    return "ok\n"
