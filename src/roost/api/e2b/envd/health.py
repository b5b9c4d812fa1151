"""Whether the sandbox runs."""

import anyio
from fastapi import APIRouter
from starlette.responses import Response

from roost.api.e2b.failures import not_running
from roost.api.e2b.target import Aimed
from roost.errors import NotFound, SandboxLost

router = APIRouter()

_AGAIN_S = 0.02


@router.get("/health")
async def health(target: Aimed) -> Response:
    """The SDKs ask as soon as a stream breaks, so one that is just ending is waited for."""
    try:
        while True:
            async with target.use() as sandbox:
                if not sandbox.ending:
                    return Response(status_code=204)
            await anyio.sleep(_AGAIN_S)
    except (NotFound, SandboxLost):
        return not_running(target.record.id)
