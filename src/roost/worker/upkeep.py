"""The store as a whole: what it takes, whether it is sound, and giving back what nothing needs."""

from contextlib import suppress
from functools import partial

import anyio
import sqlalchemy as sa
from anyio import from_thread

from roost.db import tables
from roost.db.database import Transaction
from roost.errors import NotFound, RoostError
from roost.schema.store import Checked, Collected, StoreUsage
from roost.store import checking, collection
from roost.store.store import FORMAT
from roost.worker.copies.copies import Copies
from roost.worker.copies.copy import Facilities
from roost.worker.copies.saving import Occasion, save
from roost.workspaces import artifacts, footprints, snapshots
from roost.workspaces.roots import roots


async def usage(copies: Copies) -> StoreUsage:
    facilities = copies.facilities
    requested = tables.snapshots.c.reason == "requested"

    def query(connection: sa.Connection) -> StoreUsage:
        def count(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
            return connection.scalar(sa.select(sa.func.count()).select_from(table).where(*conditions)) or 0

        return StoreUsage(
            url=facilities.store.url,
            format=FORMAT,
            bytes=int(connection.scalar(sa.select(sa.func.sum(tables.packs.c.size))) or 0),
            packs=count(tables.packs),
            snapshots=count(tables.snapshots, requested),
            checkpoints=count(tables.snapshots, ~requested),
            artifacts=count(tables.artifacts),
            copies=count(tables.copies),
            free_bytes=facilities.storage.free_bytes(),
        )

    return await facilities.db.read(query)


async def collect(copies: Copies, *, thorough: bool) -> Collected:
    """Apply retention, and then collect."""
    facilities = copies.facilities
    db, config = facilities.db, facilities.config
    for workspace_id in await db.read(partial(snapshots.crowded, config=config)):
        with suppress(NotFound):
            async with (
                await copies.get(workspace_id)
            ).lock:  # or a fork could take up what has just been let go
                await db.write(partial(snapshots.thin, workspace_id=workspace_id, config=config))

    def expire(tx: Transaction) -> None:
        footprints.thin(tx, config)
        artifacts.expire(tx)

    await db.write(expire)
    return await anyio.to_thread.run_sync(
        lambda: collection.collect(
            facilities.store, partial(db.read_now, roots), from_thread.check_cancelled, thorough=thorough
        ),
        limiter=facilities.tending,
    )


async def check(copies: Copies, *, rebuild: bool) -> Checked:
    facilities = copies.facilities
    checked = await _check_store(facilities, rebuild=rebuild)
    if checked.ok or not rebuild:
        return checked
    for workspace_id in list(facilities.records.all):
        with suppress(RoostError):  # the second check tells what is still lost
            async with copies.locked(workspace_id) as copy:
                if copy.record:
                    copy.scanner.index.erase()
                    await facilities.db.write(partial(copy.update_record, flushed=False))
                    await save(copy, Occasion("flush"))
    again = await _check_store(facilities, rebuild=False)
    return again.model_copy(update={"repairs": checked.repairs})


async def _check_store(facilities: Facilities, *, rebuild: bool) -> Checked:
    db, store = facilities.db, facilities.store

    def work() -> Checked:
        findings = db.problems()
        checked = checking.check(
            store, partial(db.read_now, roots), from_thread.check_cancelled, rebuild=rebuild
        )
        problems = [f"the database: {each}" for each in findings] + checked.problems
        return checked.model_copy(update={"ok": not problems, "problems": problems})

    return await anyio.to_thread.run_sync(work, limiter=facilities.tending)
