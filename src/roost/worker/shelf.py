"""The folder in which a sandbox finds the skills that its workspace has bound.

Mounts are fixed at launch, and bindings are not. So every sandbox has this one folder, read-only and empty at
first, and a maintenance guest fills it through the channel. It lies outside what snapshots cover.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping

import anyio
from anyio import from_thread

from roost.guest import treewire
from roost.sandbox import trees as guest
from roost.sandbox.link import Link
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.trees import Step
from roost.schema.settings import Settings
from roost.store import trees
from roost.store.trees import Id
from roost.worker.copies import steps
from roost.worker.copies.copy import Copy

_STAGING = b".new"
_UNKNOWN = b""


class Shelf:
    """That of one sandbox."""

    def __init__(self, copy: Copy, settings: Callable[[], Settings]) -> None:
        self._copy = copy
        self._settings = settings
        self._facilities = copy.facilities
        self._turn = anyio.Lock(fast_acquire=True)
        self._held: dict[bytes, Id] = {}
        """Every name that may be there. One that was being changed as something failed is `_UNKNOWN`."""

    @property
    def holds_unbound(self) -> bool:
        return bool(self._held.keys() - self._wanted() - {_STAGING})

    async def stock(self, sandbox: Sandbox, *, sealed: bool) -> None:
        """Have it hold what is bound, and nothing else. If it does, this costs nothing."""
        async with self._turn:
            with self._facilities.store.holds.hold():  # a skill may be deleted while it is being sent
                if (wanted := self._wanted()) == self._held or sandbox.ending:
                    return
                # Where no mount makes it read-only, modes at least prevent accidents.
                modes = 0o777 if sealed else 0o555
                async with self._copy.lock, self._copy.maintenance(focus="skills") as link:
                    await self._facilities.in_thread(self._exchange, link, wanted, modes)

    def _wanted(self) -> dict[bytes, Id]:
        bound = self._facilities.skills.bound_by(self._settings())
        return {name.encode(): each.tree for name, each in bound.items()}

    def _exchange(self, link: Link, wanted: Mapping[bytes, Id], modes: int) -> None:
        """Removal comes first, since it does not depend on the store. No skill is ever seen half written."""
        self._remove(link, self._held.keys() - wanted)
        if new := {name: tree for name, tree in wanted.items() if self._held.get(name) != tree}:
            self._held[_STAGING] = _UNKNOWN
            guest.apply(link, self._staging(new, modes), durable=False)
            self._remove(link, new.keys() & self._held)
            self._held |= dict.fromkeys(new, _UNKNOWN)
            guest.apply(link, steps.bare(_moving_in(new, modes)), durable=False)
            self._held = dict(wanted)

    def _remove(self, link: Link, names: Iterable[bytes]) -> None:
        for name in names:
            self._held[name] = _UNKNOWN
            guest.discard(link, name)
            del self._held[name]

    def _staging(self, new: Mapping[bytes, Id], modes: int) -> steps.Steps:
        store = self._facilities.store
        yield Step(treewire.FOLDER, _STAGING), ()
        for name, tree in new.items():
            folder = trees.join(_STAGING, name)
            yield Step(treewire.FOLDER, folder), ()
            for step, pieces in steps.filling(store, tree, lambda _: from_thread.check_cancelled()):
                yield step._replace(path=trees.join(folder, step.path), mode=step.mode & modes), pieces


def _moving_in(names: Iterable[bytes], modes: int) -> Iterator[Step]:
    for name in names:
        yield Step(treewire.MOVE, name, argument=trees.join(_STAGING, name))
        yield Step(treewire.STAMP, name, 0o755 & modes, time.time_ns())
    yield Step(treewire.RMDIR, _STAGING)
