"""The store as a whole."""

from fastapi import APIRouter

from roost.api.rest.params import Server
from roost.schema.store import Checked, CheckRequest, Collected, StoreUsage
from roost.worker import upkeep

router = APIRouter(prefix="/system/store", tags=["system"])

_ONLY_LOOK = CheckRequest()


@router.get("")
async def get_store(server: Server) -> StoreUsage:
    """Show where the store is, and how much it holds."""
    return await upkeep.usage(server.worker.copies)


@router.post("/check")
async def check_store(server: Server, body: CheckRequest = _ONLY_LOOK) -> Checked:
    """Read and verify all of it. Damage is a 200 whose `ok` is false."""
    return await upkeep.check(server.worker.copies, rebuild=body.rebuild_index)


@router.post("/gc")
async def collect_garbage(server: Server) -> Collected:
    """Apply retention, and remove all that nothing needs. Other work goes on meanwhile."""
    return await upkeep.collect(server.worker.copies, thorough=True)
