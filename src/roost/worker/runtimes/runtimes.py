"""Making, listing and deleting runtimes.

A setup command runs in a workspace of its own, which is thrown away. The runtime's record is written last.
"""

import tempfile
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import IO

import anyio
from anyio import from_thread

from roost.db.database import Transaction
from roost.db.idempotency import Claim
from roost.errors import Conflict
from roost.schema.base import Page, now
from roost.schema.commands import Command
from roost.schema.runtimes import NewRuntime, Runtime, RuntimeFields
from roost.schema.snapshots import NOW
from roost.store import trees
from roost.store.archives import importing
from roost.store.trees import EMPTY
from roost.store.writer import writing
from roost.worker.history import reverting
from roost.worker.history.history import History
from roost.worker.runtimes import builtin
from roost.worker.throwaway import set_up, throwaway
from roost.worker.worker import Worker
from roost.workspaces import layers, runtimes
from roost.workspaces.heads import Head
from roost.workspaces.ids import houses_a_plugin
from roost.workspaces.records import Workspaces, missing

# A setup fills what workspaces may not change or see, and leaves no artifacts behind.
_DURING_SETUP: layers.Layer = {"read_only": [], "hidden": [], "artifacts": [], "ttl_s": None}

Source = AbstractAsyncContextManager[Head]
"""Trees, which no collection takes before the block ends."""


class Runtimes:
    def __init__(self, worker: Worker, history: History, workspaces: Workspaces) -> None:
        self._worker = worker
        self._history = history
        self._workspaces = workspaces
        self._facilities = worker.copies.facilities
        self._db = self._facilities.db
        self._store = self._facilities.store

    async def get(self, name: str, *, only_shared: bool = False) -> Runtime:
        if name in builtin.NAMES:
            return (await anyio.to_thread.run_sync(builtin.load, name)).runtime
        found = (await self._db.read(partial(runtimes.find, name=name))).runtime
        if only_shared and not found.shared:
            raise runtimes.missing(name)
        return found

    async def page(self, *, only_shared: bool, cursor: str | None, limit: int) -> Page[Runtime]:
        every = [await self.get(name) for name in builtin.NAMES] + await self._db.read(runtimes.every)
        wanted = (each for each in every if each.name > (cursor or "") and (each.shared or not only_shared))
        found = sorted(wanted, key=lambda each: each.name)
        return Page(items=found[:limit], next_cursor=found[limit - 1].name if len(found) > limit else None)

    async def create(self, request: NewRuntime, *, idempotency_key: str | None) -> Runtime:
        claim = Claim(idempotency_key, "runtimes", request)
        if earlier := await self._db.read(claim.earlier):
            return await self.get(earlier)
        source = self._snapshot(request.workspace, request.snapshot, home=request.home)
        return await self._make(request.name, request, source, claim)

    async def upload(self, name: str, fields: RuntimeFields, archive: AsyncIterable[bytes]) -> Runtime:
        return await self._make(name, fields, self._archive(archive), Claim(None, "runtimes", fields))

    async def delete(self, name: str) -> None:
        _refuse_builtin(name)
        if not await self._db.write(partial(runtimes.discard, name=name)):
            raise runtimes.missing(name)

    async def _make(self, name: str, fields: RuntimeFields, source: Source, claim: Claim) -> Runtime:
        _refuse_builtin(name)
        if not fields.replace:
            await self._db.read(partial(runtimes.check_name, name=name))
        await self._db.read(partial(self._workspaces.vet_settings, own=fields.settings))
        if fields.setup is None:
            async with source as head:
                return await self._record(name, fields, head, claim)
        async with throwaway(self._worker, self._workspaces) as scratch_id:
            async with source as head:
                await self._workspaces.create_for_setup(
                    scratch_id, name, fields.settings, _DURING_SETUP, head
                )
            command = Command(command=fields.setup, timeout_s=fields.setup_timeout_s)
            await set_up(self._worker, scratch_id, command, "no runtime was made")
            async with self._snapshot(scratch_id, NOW, home=True) as head:
                return await self._record(name, fields, head, claim)

    async def _record(self, name: str, fields: RuntimeFields, head: Head, claim: Claim) -> Runtime:
        size, entries = trees.totals(await self._facilities.in_thread(self._store.tree, head.tree))
        runtime = Runtime(
            name=name,
            description=fields.description,
            settings=layers.chosen(fields.settings),
            setup=fields.setup,
            shared=fields.shared,
            size=size,
            entries=entries,
            created_at=now(),
        )

        def change(tx: Transaction) -> Runtime:
            if earlier := claim.earlier(tx.connection):
                return runtimes.find(tx.connection, earlier).runtime
            layers.effective(tx.connection, fields.settings)  # its profile may have been deleted meanwhile
            if fields.replace:
                runtimes.discard(tx, name)
            runtimes.check_name(tx.connection, name)
            runtimes.add(tx, runtime, head)
            claim.make(tx, name)
            return runtime

        return await self._db.write(change)

    @asynccontextmanager
    async def _snapshot(self, workspace: str | None, snapshot: str, *, home: bool) -> AsyncIterator[Head]:
        if workspace is None:
            yield Head()
            return
        if houses_a_plugin(workspace):  # it holds the data of all that bind it
            raise missing(workspace)
        async with self._worker.copies.locked(workspace) as copy:
            with self._store.holds.hold():
                head = (await self._history.origin(copy, snapshot)).head
                yield Head(head.tree, head.home if home else EMPTY)

    @asynccontextmanager
    async def _archive(self, body: AsyncIterable[bytes]) -> AsyncIterator[Head]:
        with tempfile.TemporaryFile(dir=self._facilities.config.data_dir) as file:
            await reverting.spool_archive(self._worker.copies, body, file)
            with self._store.holds.hold():
                yield await self._facilities.in_thread(self._unpack, file)

    def _unpack(self, file: IO[bytes]) -> Head:
        config = self._facilities.config
        limits = importing.Limits(config.import_max_mb * 2**20, config.import_max_entries)
        with writing(self._store) as writer:
            archive = importing.read(writer, file, limits, lambda _: from_thread.check_cancelled())
            writer.finish()
        return Head(archive.tree)


def _refuse_builtin(name: str) -> None:
    if name in builtin.NAMES:
        raise Conflict(f"the runtime {name} is built in, and stays as it is", hint="make one of another name")
