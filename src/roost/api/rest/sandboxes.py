"""A sandbox's state and surroundings."""

from fastapi import APIRouter

from roost.api.rest.params import Server
from roost.schema.sandboxes import Environment, SandboxStatus

router = APIRouter(prefix="/sandboxes/{sandbox}", tags=["sandboxes"])


@router.get("")
async def get_sandbox(server: Server, sandbox: str) -> SandboxStatus:
    """Show the sandbox's state, without starting it."""
    return await server.worker.status(sandbox)


@router.post("/start")
async def start_sandbox(server: Server, sandbox: str) -> SandboxStatus:
    """Start the sandbox, as any use of it would."""
    async with server.worker.use(sandbox):
        return await server.worker.status(sandbox)


@router.post("/stop")
async def stop_sandbox(server: Server, sandbox: str) -> SandboxStatus:
    """End its processes, with SIGTERM and three seconds' grace. The files stay, but for those in /tmp."""
    await server.worker.stop(sandbox)
    return await server.worker.status(sandbox)


@router.get("/environment")
async def get_environment(server: Server, sandbox: str) -> Environment:
    """Show what commands find around them: user, paths, mounts, what is writable, and tool versions."""
    async with server.worker.use(sandbox) as running:
        return running.environment
