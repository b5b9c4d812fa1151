"""When a copy's S3 mounts are filled and written back. The caller has the copy's lock."""

from pathlib import Path
from typing import Literal

import anyio
from anyio import from_thread

from roost.backends.storage import remove
from roost.errors import Conflict, RoostError
from roost.sandbox.link import Link
from roost.schema.events import MountSynced
from roost.schema.mounts import S3Mount
from roost.worker.copies.copy import Copy
from roost.worker.objects.ledger import Ledger, file_of

_LISTED = 100


async def fill(copy: Copy) -> None:
    """Before a sandbox starts."""
    mounts = {
        copy.folders.objects(each.url): each
        for each in copy.workspace.settings.mounts
        if isinstance(each, S3Mount)
    }
    if not (mounts or copy.folders.all_objects.exists()):
        return
    for folder, ledger in await anyio.to_thread.run_sync(_ledgers, copy):
        try:
            await _write_back(copy, folder, ledger)
        except RoostError:
            if folder in mounts:
                raise
            continue  # it is no longer needed for a start, and the next flush tries again
        if ledger.filling or folder not in mounts:
            await anyio.to_thread.run_sync(_discard, folder)
    for folder, mount in mounts.items():
        known = await anyio.to_thread.run_sync(Ledger.of, folder)
        ledger = Ledger(
            url=mount.url, writable=not mount.read_only, filling=True, keys=known.keys if known else {}
        )
        await _exchange(copy, folder, ledger, "in")


async def write_back(copy: Copy) -> None:
    """It goes by what is on disk, so that a mount which the settings have lost is written back too."""
    for folder, ledger in await anyio.to_thread.run_sync(_ledgers, copy):
        await _write_back(copy, folder, ledger)


def discard_all(copy: Copy) -> None:
    """After `write_back`. This blocks."""
    for _, ledger in _ledgers(copy):
        if ledger.unsent:
            raise Conflict(
                f"the copy cannot be evicted: {ledger.unsent} cannot be written to {ledger.url}",
                hint="the sandbox is stopped and the rest is saved; move or delete that to evict it",
            )
    for folder, _ in _ledgers(copy):
        _discard(folder)


async def _write_back(copy: Copy, folder: Path, ledger: Ledger) -> None:
    if ledger.writable and not ledger.filling:
        await _exchange(copy, folder, ledger, "out")


async def _exchange(copy: Copy, folder: Path, ledger: Ledger, direction: Literal["in", "out"]) -> None:
    facilities = copy.facilities

    def work(link: Link) -> None:
        from roost.worker.objects.exchange import Exchange  # slow, and few servers need it

        disk_mb = copy.workspace.settings.limits.disk_mb or facilities.config.default_limits.disk_mb
        with facilities.progresses.of(copy.id, "s3_mount", None) as advance:
            exchange = Exchange(ledger.url, facilities.config, link, ledger.keys, advance)
            if direction == "in":
                ledger.store(folder)
                exchange.fill(disk_mb and disk_mb * 2**20)
            try:
                if direction == "out":
                    exchange.write_back()
            finally:
                unsent = next(iter(exchange.report.skipped), None) if direction == "out" else None
                ledger.model_copy(update={"filling": False, "keys": exchange.keys, "unsent": unsent}).store(
                    folder
                )
        if any(vars(report := exchange.report).values()):
            listed = {"conflicts": report.conflicts[:_LISTED], "skipped": report.skipped[:_LISTED]}
            event = (
                {"workspace_id": copy.id, "url": ledger.url, "direction": direction} | vars(report) | listed
            )
            from_thread.run_sync(facilities.log.emit, MountSynced.model_validate(event))

    async with copy.maintenance(focus=folder) as link:
        await facilities.in_thread(work, link)


def _ledgers(copy: Copy) -> list[tuple[Path, Ledger]]:
    folders = (file.with_suffix("") for file in copy.folders.all_objects.glob("*.json"))
    # A folder that has gone is fetched anew, and never taken for one whose files were all deleted.
    return [
        (folder, ledger if folder.is_dir() else ledger.model_copy(update={"filling": True}))
        for folder in folders
        if (ledger := Ledger.of(folder))
    ]


def _discard(folder: Path) -> None:
    if ledger := Ledger.of(folder):
        ledger.model_copy(update={"filling": True}).store(folder)
    remove(folder)
    file_of(folder).unlink(missing_ok=True)
