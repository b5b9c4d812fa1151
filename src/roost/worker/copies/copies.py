"""All of a worker's copies."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from weakref import WeakValueDictionary

import anyio

from roost.schema.workspaces import Workspace
from roost.worker.copies.copy import Copy, Facilities
from roost.worker.copies.materializing import make_ready, recover
from roost.worker.copies.saving import Occasion, Saved, save
from roost.workspaces import heads
from roost.workspaces.records import Workspaces


class Copies:
    def __init__(self, facilities: Facilities, workspaces: Workspaces) -> None:
        self.facilities = facilities
        self._workspaces = workspaces
        self._held: WeakValueDictionary[str, Copy] = WeakValueDictionary()

    async def get(self, ref: str) -> Copy:
        return self.of(await self._workspaces.get(ref))

    def of(self, workspace: Workspace) -> Copy:
        """The one object that stands for this workspace's copy, whether or not it has any files on disk."""
        if (copy := self._held.get(workspace.id)) is None:
            copy = self._held[workspace.id] = Copy(self.facilities, workspace)
        elif workspace.updated_at > copy.workspace.updated_at:
            copy.workspace = workspace
        return copy

    @asynccontextmanager
    async def locked(self, ref: str) -> AsyncIterator[Copy]:
        """A copy that is `ready`, or absent. Raises NotFound if it was deleted while this waited."""
        copy = await self.get(ref)
        async with self.holding(copy):
            await recover(copy)
            yield copy

    @asynccontextmanager
    async def holding(self, copy: Copy) -> AsyncIterator[None]:
        await self.facilities.tenure.require(copy.workspace)
        async with copy.lock:
            self.facilities.tenure.confirm(copy.workspace)
            copy.head = await self.facilities.db.read(partial(heads.get, workspace_id=copy.id))
            try:
                yield
            finally:
                if not copy.in_use:
                    with anyio.CancelScope(shield=True):
                        await anyio.to_thread.run_sync(copy.scanner.index.close)

    async def bring_up_to_date(self, copy: Copy, occasion: Occasion) -> Saved:
        """Save a copy that is `locked`. An attached folder has files even if no sandbox ever ran in it."""
        if copy.attached and copy.record is None:
            await make_ready(copy)
            await save(copy, Occasion("start"))
        return await save(copy, occasion)

    async def flush(self, workspace_id: str) -> None:
        """Save all of a copy whose sandbox ended without doing so."""
        async with self.locked(workspace_id) as copy:
            if copy.record and not (copy.record.flushed or copy.in_use):
                await save(copy, Occasion("flush"))
                await self.facilities.db.write(partial(copy.update_record, flushed=True))
