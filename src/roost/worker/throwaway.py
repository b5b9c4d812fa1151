"""Workspaces that the server uses for one job, and that no list shows."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from roost.errors import NotFound, RoostError
from roost.schema.base import new_id
from roost.worker.worker import Worker
from roost.workspaces.records import Workspaces


@asynccontextmanager
async def throwaway(worker: Worker, workspaces: Workspaces) -> AsyncIterator[str]:
    """An id for `create_for_setup`. It is deleted afterwards or, if the server dies, at the next start."""
    workspace_id = new_id("w")
    try:
        yield workspace_id
    finally:
        with anyio.CancelScope(shield=True):
            try:
                with suppress(NotFound):
                    await worker.delete(workspace_id)
            except RoostError:
                await workspaces.doom(workspace_id)  # the janitor keeps trying
