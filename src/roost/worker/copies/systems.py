"""A container's system, between its backend and the store. The caller has the copy's lock.

A stored system is a tree of three files. One that is restored waits in the store until the sandbox starts.
"""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from anyio import from_thread

from roost.backends.base import LastingBackend, SandboxPlan, System
from roost.errors import Conflict, NoSpace, Unsupported
from roost.schema.events import SystemDiscarded
from roost.schema.snapshots import SavedSystem
from roost.schema.workspaces import Workspace
from roost.store.chunks import expanded
from roost.store.store import Store
from roost.store.trees import File, Id
from roost.store.writer import writing
from roost.worker.copies.copy import Copy, Facilities
from roost.workspaces import heads

_IMAGE, _FACTS, _TAR = b"image", b"facts", b"system.tar"
_FILES_ONLY = "system=false (--no-system) takes only the files"
_MB = 2**20


class StoredSystem(NamedTuple):
    tree: Id
    info: SavedSystem


def vet(facilities: Facilities, workspace: Workspace, wanted: SavedSystem | None = None) -> LastingBackend:
    """Raise unless the workspace has a system to store, or can take the one that is `wanted`."""
    planner, otherwise = facilities.planner, _FILES_ONLY if wanted else "or leave system out"
    backend = planner.backend(workspace)
    if not (isinstance(backend, LastingBackend) and "system" in backend.abilities):
        able = ", ".join(each.name for each in planner.backends.values() if "system" in each.abilities)
        raise Unsupported(
            f"the {backend.name} backend cannot honour system",
            hint=f"give the workspace one of the backends {able}; {otherwise}",
        )
    if not workspace.settings.root:
        raise Conflict(
            "a sandbox has a system of its own only with the setting root",
            hint=f"turn that on; {otherwise}",
        )
    if wanted and (image := backend.image(planner.sketch(workspace))) != wanted.image:
        raise Conflict(
            f"the snapshot's system comes from {wanted.image}, and the workspace has {image}",
            hint=f"give the workspace that image; {_FILES_ONLY}",
        )
    return backend


async def capture(copy: Copy) -> StoredSystem:
    """The caller has a hold on the store until a record names the tree."""
    facilities = copy.facilities
    backend, plan = vet(facilities, copy.workspace), facilities.planner.sketch(copy.workspace)
    if tree := await _waiting(copy):
        info = await facilities.in_thread(_describe, facilities.store, tree)
        if info.image == backend.image(plan):
            return StoredSystem(tree, info)
    async with backend.export_system(plan) as system:
        tree = await facilities.in_thread(_store, copy, system)
    return StoredSystem(tree, await facilities.in_thread(_describe, facilities.store, tree))


async def planned(copy: Copy, plan: SandboxPlan) -> SandboxPlan:
    """With the system that is waiting, if this launch can take it. `taken` must follow the launch."""
    facilities = copy.facilities

    def tell(reason: str) -> None:
        facilities.log.emit(SystemDiscarded(workspace_id=copy.id, reason=reason))

    plan = replace(plan, on_discard=tell)
    if plan.root and "system" in copy.backend.abilities and (tree := await _waiting(copy)):
        return replace(plan, system=await facilities.in_thread(_load, copy, tree))
    return plan


async def taken(copy: Copy) -> None:
    await copy.facilities.db.write(partial(heads.set_next_system, workspace_id=copy.id, system=None))


async def discard(copy: Copy, reason: str) -> None:
    """On every backend, since the workspace may have had another. Its sandbox has been stopped."""
    backends = [
        each for each in copy.facilities.planner.backends.values() if isinstance(each, LastingBackend)
    ]
    had = [await backend.discard_system(copy.id) for backend in backends]
    if waiting := await _waiting(copy):
        await taken(copy)
    if waiting or any(had):
        event = SystemDiscarded(workspace_id=copy.id, reason=reason)
        await copy.facilities.log.write(lambda tx: copy.facilities.log.append(tx, event))


async def _waiting(copy: Copy) -> Id | None:
    return await copy.facilities.db.read(partial(heads.next_system, workspace_id=copy.id))


def _store(copy: Copy, system: System) -> Id:
    facilities = copy.facilities
    with writing(facilities.store) as writer, facilities.progresses.of(copy.id, "snapshot", None) as advance:

        def pieces() -> Iterator[bytes]:
            while system.tar and (batch := from_thread.run(_batch, system.tar)):
                if facilities.storage.free_bytes() < facilities.config.reserve_mb * _MB:
                    raise NoSpace("the server's disk has no room for the system", hint="nothing was changed")
                advance(len(batch))
                yield batch

        files = {_IMAGE: [system.image.encode()], _FACTS: [system.facts], _TAR: pieces()}
        tree = writer.add_tree(
            {name: File(0o644, 0, *writer.add_content(data)) for name, data in files.items()}
        )
        writer.finish()
    return tree


async def _batch(tar: AsyncIterator[bytes]) -> bytes:
    """An engine sends a few kilobytes at a time, and each trip between threads costs."""
    batch = bytearray()
    while len(batch) < _MB and (piece := await anext(tar, None)) is not None:
        batch += piece
    return bytes(batch)


def _load(copy: Copy, tree: Id) -> System:
    facilities = copy.facilities
    store, info = facilities.store, _describe(facilities.store, tree)

    async def tar() -> AsyncIterator[bytes]:
        source = await facilities.in_thread(_read, store, tree, _TAR)
        while piece := await facilities.in_thread(next, source, b""):
            yield piece

    return System(info.image, b"".join(_read(store, tree, _FACTS)), tar() if info.size else None)


def _describe(store: Store, tree: Id) -> SavedSystem:
    return SavedSystem(
        image=b"".join(_read(store, tree, _IMAGE)).decode(), size=_file(store, tree, _TAR).size
    )


def _read(store: Store, tree: Id, name: bytes) -> Iterator[bytes]:
    return expanded(store.pieces([_file(store, tree, name).content]))


def _file(store: Store, tree: Id, name: bytes) -> File:
    entry = store.tree(tree)[name]
    assert isinstance(entry, File)
    return entry
