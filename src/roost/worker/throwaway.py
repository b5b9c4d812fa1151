"""Workspaces that the server uses for one job, and that no list shows."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from roost.errors import NotFound, RoostError, SetupFailed
from roost.masking import mask
from roost.schema.base import new_id
from roost.schema.commands import Command
from roost.worker.worker import Worker
from roost.workspaces.records import Workspaces

_OUTPUT_SHOWN = 4000


@asynccontextmanager
async def throwaway(worker: Worker, workspaces: Workspaces) -> AsyncIterator[str]:
    """An id for `create_for_setup`. It is deleted afterwards or, if the server dies, at the next start."""
    workspace_id = new_id("w")
    try:
        yield workspace_id
    finally:
        await discard(worker, workspaces, workspace_id)


async def discard(worker: Worker, workspaces: Workspaces, workspace_id: str) -> None:
    with anyio.CancelScope(shield=True):
        try:
            with suppress(NotFound):
                await worker.delete(workspace_id)
        except RoostError:
            await workspaces.doom(workspace_id)  # the janitor keeps trying


async def set_up(worker: Worker, workspace_id: str, command: Command, hint: str) -> None:
    """Run a setup command, and save what it leaves. Raises SetupFailed."""
    async with worker.use(workspace_id) as sandbox:
        result = await sandbox.processes.run(command)
    if result.exit_code != 0 or result.timed_out:
        ending = f"was ended: {result.cause}" if result.cause else f"exited with {result.exit_code}"
        output = "\n".join(
            mask(each)[-_OUTPUT_SHOWN:].strip() for each in (result.stdout, result.stderr) if each
        )
        raise SetupFailed(f"the setup command {ending}\n{output}".strip(), hint=result.hint or hint)
    await worker.stop(workspace_id)  # so that what it left running finishes its writes
