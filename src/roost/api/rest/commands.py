"""Commands and processes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from roost.api.access.rules import needs
from roost.api.rest.params import RAW_BODY, Server, WantsStream, wants_stream
from roost.api.rest.streams import ALSO_STREAMS, sse, while_connected
from roost.schema.base import Page
from roost.schema.commands import Command, CommandResult, Process, ProcessEvent, ProcessOutput, Signal

router = APIRouter(prefix="/sandboxes/{sandbox}", tags=["commands"])

Offset = Annotated[int, Query(ge=0, lt=2**63, description="As the previous answer gave it.")]


@router.post("/commands", response_model=CommandResult, responses=ALSO_STREAMS)
@needs("execute")
async def run_command(
    server: Server, request: Request, sandbox: str, command: Command
) -> CommandResult | Response:
    """Run a command; as a stream, with all its output as it comes. Hanging up ends a foreground one."""

    @asynccontextmanager
    async def events() -> AsyncIterator[AsyncIterator[ProcessEvent]]:
        async with server.worker.use(sandbox) as running, running.processes.stream(command) as source:
            yield source

    if await wants_stream(request):  # not as a dependency, since each costs the busiest route time
        return sse(events())
    async with server.worker.use(sandbox) as running:
        return await while_connected(request, lambda: running.processes.run(command))


@router.get("/processes")
@needs("read")
async def list_processes(server: Server, sandbox: str) -> Page[Process]:
    """List the commands that are running, and those that finished lately."""
    async with server.worker.use(sandbox) as running:
        return Page(items=await running.processes.list())


@router.get("/processes/{process}")
@needs("read")
async def get_process(server: Server, sandbox: str, process: str) -> Process:
    """Show a command, and what is alive of it."""
    async with server.worker.use(sandbox) as running:
        return await running.processes.get(process)


@router.delete("/processes/{process}")
@needs("execute")
async def kill_process(server: Server, sandbox: str, process: str) -> Process:
    """End a command and all that it started: SIGTERM, and a second later SIGKILL."""
    async with server.worker.use(sandbox) as running:
        return await running.processes.kill(process)


@router.get("/processes/{process}/output", response_model=ProcessOutput, responses=ALSO_STREAMS)
@needs("read")
async def get_output(
    server: Server,
    request: Request,
    sandbox: str,
    process: str,
    stream: WantsStream,
    stdout_offset: Offset = 0,
    stderr_offset: Offset = 0,
    wait_s: Annotated[float, Query(ge=0, le=86400, description="Wait this long for it to exit.")] = 0,
) -> ProcessOutput | Response:
    """Read a command's output from the offsets; as a stream, follow it until the command exits."""
    offsets = (stdout_offset, stderr_offset)

    @asynccontextmanager
    async def events() -> AsyncIterator[AsyncIterator[ProcessEvent]]:
        async with (
            server.worker.use(sandbox) as running,
            running.processes.follow(process, offsets) as source,
        ):
            yield source

    if stream:
        return sse(events())
    async with server.worker.use(sandbox) as running:
        return await while_connected(
            request, lambda: running.processes.output(process, offsets, wait_s=wait_s)
        )


@router.post("/processes/{process}/input", status_code=204, openapi_extra=RAW_BODY)
@needs("execute")
async def send_input(
    server: Server, request: Request, sandbox: str, process: str, close: bool = False
) -> None:
    """Write the body to the command's stdin; with `close`, end-of-file follows."""
    async with server.worker.use(sandbox) as running:
        await running.processes.write(process, request.stream(), close=close)


@router.post("/processes/{process}/signal", status_code=204)
@needs("execute")
async def send_signal(server: Server, sandbox: str, process: str, body: Signal) -> None:
    """Signal a command and all that it started."""
    async with server.worker.use(sandbox) as running:
        await running.processes.signal(process, body.signal)
