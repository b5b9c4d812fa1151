"""The checkpoints that tool calls and runs wait for."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from roost.errors import RoostError, SandboxLost, StoreUnavailable
from roost.schema.snapshots import Actor
from roost.worker.copies.copies import Copies
from roost.worker.copies.copy import Copy
from roost.worker.copies.saving import Occasion, save
from roost.worker.history import artifacts

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 10
_SANDBOX_LOSSES = 3


async def checkpoint(copy: Copy, occasion: Occasion) -> RoostError | None:
    """A failure is returned, not raised: the work goes on, and the checkpointer keeps trying."""
    try:
        async with copy.lock:
            await save(copy, occasion)
    except RoostError as error:
        return error
    return None


async def end_run(
    copies: Copies, workspace_id: str, run: Actor, warn: Callable[[str], Awaitable[None]]
) -> None:
    """Return once the files are in the store and the artifacts are kept. It outwaits an absent store."""
    retry_s, losses = _FIRST_RETRY_S, 0
    while True:
        try:
            async with copies.locked(workspace_id) as copy:
                await save(copy, Occasion("run_end", ending=run))
                if copy.workspace.settings.artifacts and (
                    complaint := await copies.facilities.in_thread(artifacts.keep, copy, run.run_id)
                ):
                    await warn(complaint)
            return
        except StoreUnavailable:
            with suppress(RoostError):
                await warn("the run has had to wait for the store, which could not be reached")
        except SandboxLost:
            if (losses := losses + 1) == _SANDBOX_LOSSES:
                raise
        await anyio.sleep(retry_s)
        retry_s = min(2 * retry_s, _LONGEST_RETRY_S)
