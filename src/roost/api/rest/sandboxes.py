"""A sandbox's state and surroundings."""

from fastapi import APIRouter

from roost.api.access.rules import needs
from roost.api.rest.params import Server
from roost.schema.sandboxes import LiveEnvironment, SandboxStatus

router = APIRouter(prefix="/sandboxes/{sandbox}", tags=["sandboxes"])


@router.get("")
@needs("read")
async def get_sandbox(server: Server, sandbox: str) -> SandboxStatus:
    """Show the sandbox's state, without starting it."""
    return await server.worker.reports.status(sandbox)


@router.delete("")
@needs("execute")
async def evict_sandbox(server: Server, sandbox: str) -> SandboxStatus:
    """Stop, flush, and remove the copy from the worker's disk. The workspace stays, and any use wakes it.

    A container's lasting system is discarded.
    """
    await server.worker.evict(sandbox)
    return await server.worker.reports.status(sandbox)


@router.post("/start")
@needs("execute")
async def start_sandbox(server: Server, sandbox: str) -> SandboxStatus:
    """Start the sandbox, as any use of it would."""
    async with server.worker.use(sandbox):
        return await server.worker.reports.status(sandbox)


@router.post("/stop")
@needs("execute")
async def stop_sandbox(server: Server, sandbox: str) -> SandboxStatus:
    """End its processes, with SIGTERM and three seconds' grace, and flush. Files stay, but not in /tmp."""
    await server.worker.stop(sandbox)
    return await server.worker.reports.status(sandbox)


@router.get("/environment")
@needs("read")
async def get_environment(server: Server, sandbox: str) -> LiveEnvironment:
    """Show what commands find around them: user, mounts, what is writable, tools, limits and their use."""
    async with server.worker.use(sandbox) as running:
        disk = (await running.files.usage()).model_dump(include={"disk_mb", "files", "free_disk_mb"})
        usage = (await server.worker.reports.status(sandbox)).usage.model_copy(update=disk)
        return LiveEnvironment(**dict(running.environment), usage=usage)
