"""What comes and goes with the steward's lease: the plugins, the computers' lines, and those who use them."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

import anyio
import sqlalchemy as sa

from roost.backends.computers.backend import OnComputers
from roost.backends.computers.registry import Computers
from roost.cluster.holdings import Holding, Holdings
from roost.db import tables
from roost.errors import RoostError
from roost.extensions.plugins.plugins import Plugins
from roost.worker.copies.records import CopyRecord
from roost.worker.worker import Worker
from roost.workspaces import leases
from roost.workspaces.leases import STEWARD

_SAVING_S = 15
"""After their runs' deadline. One that cannot be saved must not keep the cluster without a steward."""


class Stewardship:
    def __init__(self, holdings: Holdings, worker: Worker, plugins: Plugins, computers: Computers) -> None:
        self._holdings = holdings
        self._worker = worker
        self._plugins = plugins
        self._computers = computers
        self._db = worker.copies.facilities.db

    async def take_up(self, new: Collection[Holding]) -> None:
        """Once their copies' records are loaded, and before their runs go on."""
        if any(each.key == STEWARD for each in new):
            await self._computers.refresh()
            self._computers.expect_all()
            await self._plugins.resume()
        elif not self._holdings.holds(STEWARD):  # as when a former steward is back, and regains its leases
            if not (inherited := {each.key: each for each in new if not each.claimed}):
                return
            for key in await self._db.read(partial(with_copies_on_computers, keys=inherited)):
                self._holdings.part_with(inherited[key])

    async def outstay_followers(self, deadline: float) -> None:
        """Wait until the workspaces that use computers are handed over, since saving them needs the lines."""
        held = self._holdings.all
        followers = await self._db.read(partial(_using_computers, keys=held.keys() - {STEWARD}))
        with anyio.CancelScope(deadline=deadline + _SAVING_S):
            while not followers.isdisjoint(held):
                await self._holdings.changes.next.wait()

    async def end(self) -> None:
        await self._plugins.suspend()

    async def save_if_in_reach(self, workspace_id: str) -> None:
        """A copy on a computer. If this fails it stays there, unsaved files and all, for the next steward."""
        with suppress(RoostError):
            if (await self._worker.workspace(workspace_id)).settings.computer:
                await self._worker.copies.flush(workspace_id)
            else:  # its next worker may have no line
                await self._worker.evict_if_stopped(workspace_id, "its workspace has moved")


def is_on_a_computer(record: CopyRecord) -> bool:
    return record.remote is not None and record.remote.backend == OnComputers.name


def with_copies_on_computers(connection: sa.Connection, keys: Collection[str]) -> set[str]:
    """Those of these leases under which there is one. Only the steward can reach it."""
    copies = tables.copies.c
    theirs = (
        leases.under(list(keys))(copies.workspace_id),
        copies.remote["backend"].as_string() == OnComputers.name,
    )
    query = sa.select(leases.key_for(copies.workspace_id)).select_from(tables.copies).where(*theirs)
    return set(connection.scalars(query)) - {STEWARD} if keys else set()


def _using_computers(connection: sa.Connection, keys: Collection[str]) -> set[str]:
    workspaces = tables.workspaces.c
    rows = connection.execute(sa.select(workspaces.id, workspaces.settings).where(workspaces.id.in_(keys)))
    bound = {each for each, settings in rows if settings.get("computer") or settings.get("computers")}
    return bound | with_copies_on_computers(connection, keys)
