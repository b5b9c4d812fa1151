"""A copy's storage, be it on the worker's disk or with a remote backend. The caller has the copy's lock."""

from functools import partial

import anyio

from roost.backends.base import Condition, RemoteBackend, SandboxPlan, TendedBackend
from roost.errors import Unsupported
from roost.worker.copies.copy import Copy, Facilities
from roost.worker.copies.records import Remote


async def make(copy: Copy) -> Remote | None:
    """Storage where the settings want it. That on the worker's disk is made by the first launch."""
    if (backend := copy.destination) is None:
        return None
    await anyio.to_thread.run_sync(partial(copy.folders.stat_index.parent.mkdir, parents=True, exist_ok=True))
    return Remote(backend=backend.name, address=await backend.make(_wish(copy)))


async def condition(copy: Copy) -> Condition:
    """Of a copy that has a record."""
    if copy.remote is None:
        return "gone" if copy.folders.missing() else "there"
    if backend := keeper(copy.facilities, copy.remote):
        return await backend.find(copy.remote.address)
    if copy.record and copy.record.flushed:
        return "gone"
    raise Unsupported(
        f"the workspace may have unsaved files at {copy.remote.backend}, and this server has no such backend",
        hint=f"serve once more with the {copy.remote.backend}_* settings, so that they are saved",
    )


def is_misplaced(copy: Copy) -> bool:
    here, wanted = copy.remote, copy.destination
    if here and wanted:
        return here.backend != wanted.name or not wanted.suits(here.address, _wish(copy))
    return bool(here or wanted)


async def release(copy: Copy) -> None:
    """Destroy what a remote backend has of it."""
    if copy.remote and (backend := keeper(copy.facilities, copy.remote)):
        await backend.destroy(copy.remote.address)


async def sweep(facilities: Facilities) -> None:
    """Destroy the remote copies that a crash has left without a record."""
    for backend in facilities.planner.backends.values():
        if isinstance(backend, RemoteBackend):
            await backend.sweep(
                {each.remote.address for each in facilities.records.all.values() if each.remote}
            )


async def tend(facilities: Facilities, backend: TendedBackend) -> None:
    remotes = (each.remote for each in facilities.records.all.values())
    await backend.tend({each.address for each in remotes if each and each.backend == backend.name})


def keeper(facilities: Facilities, remote: Remote) -> RemoteBackend | None:
    """None if the server has been started without it."""
    backend = facilities.planner.backends.get(remote.backend)
    return backend if isinstance(backend, RemoteBackend) else None


def _wish(copy: Copy) -> SandboxPlan:
    return copy.facilities.planner.sketch(copy.workspace)
