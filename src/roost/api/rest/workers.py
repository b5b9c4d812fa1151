"""A cluster's workers. Only the admin sees and drains them."""

from functools import partial

from fastapi import APIRouter

from roost.api.rest.params import Server
from roost.cluster import members
from roost.schema.base import Page
from roost.schema.workers import WorkerStatus

router = APIRouter(prefix="/workers", tags=["workers"])


@router.get("")
async def list_workers(server: Server) -> Page[WorkerStatus]:
    """List the workers by id, with those that have gone in the last week. An embedded server has none."""
    return Page(items=await server.db.read(members.shown))


@router.get("/{worker_id}")
async def get_worker(server: Server, worker_id: str) -> WorkerStatus:
    """Show a worker's state and load, and what it offers."""
    return (await server.db.read(partial(members.shown, worker_id=worker_id)))[0]


@router.post("/{worker_id}/drain", status_code=202)
async def drain_worker(server: Server, worker_id: str) -> WorkerStatus:
    """Have it take no new work, and hand its workspaces over. It is `drained` then, until it is restarted."""
    return await server.db.write(partial(members.begin_draining, worker_id=worker_id))
