"""Runs."""

from typing import Annotated

from fastapi import APIRouter, Path

from roost.api.access.rules import needs
from roost.api.rest.params import DEFAULT_PAGE, Cursor, IdempotencyKey, Limit, Patches, Server
from roost.schema.base import MAX_PAGE, Page
from roost.schema.sessions import Accepted, Message, Run
from roost.schema.snapshots import Difference
from roost.schema.tools import Image

router = APIRouter(prefix="/runs", tags=["runs"])


@router.get("/{run_id}")
@needs("read")
async def get_run(server: Server, run_id: str) -> Run:
    """Show a run's status, output, usage and error."""
    return await server.engine.runs.get(run_id)


@router.get("/{run_id}/steps")
@needs("read")
async def list_steps(
    server: Server, run_id: str, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Message]:
    """List the model's replies and the tools' results, in order."""
    return await server.engine.runs.steps(run_id, cursor=cursor, limit=limit)


@router.get("/{run_id}/steps/{step}/images")
@needs("read")
async def list_images(server: Server, run_id: str, step: Annotated[int, Path(ge=0, lt=2**31)]) -> Page[Image]:
    """The images that the model was shown with a message, such as a screenshot."""
    return Page(items=await server.engine.runs.images(run_id, step))


@router.get("/{run_id}/diff")
@needs("read")
async def diff_run(
    server: Server, run_id: str, patches: Patches = True, cursor: Cursor = None, limit: Limit = MAX_PAGE
) -> Page[Difference]:
    """List what the run has changed, without what others changed meanwhile."""
    run = await server.engine.runs.get(run_id)
    return await server.history.run_diff(
        run.workspace_id, run_id, with_patches=patches, cursor=cursor, limit=limit
    )


@router.post("/{run_id}/cancel")
@needs("execute")
async def cancel_run(server: Server, run_id: str) -> Run:
    """Cancel a run, and answer once it has ended; one that had ended already stays as it is."""
    return await server.engine.cancel(run_id)


@router.post("/{run_id}/retry", status_code=202)
@needs("execute")
async def retry_run(server: Server, run_id: str, idempotency_key: IdempotencyKey = None) -> Accepted:
    """Queue a new run that goes on from where a session's last one failed, or was cancelled."""
    return await server.engine.intake.retry(run_id, idempotency_key)
