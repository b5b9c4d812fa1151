"""New workspaces, from a runtime and a spec.

The trees are in the store first, and one transaction then makes all the records. So a failure or a crash
leaves garbage at most. The hold keeps a collection from taking a runtime that is deleted meanwhile.
"""

from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from roost.errors import Forbidden, NotFound
from roost.schema.base import new_id, now
from roost.schema.runtimes import Runtime
from roost.schema.settings import Settings
from roost.schema.snapshots import Snapshot
from roost.schema.workspaces import NewWorkspace, Workspace
from roost.store import trees
from roost.store.writer import writing
from roost.worker.copies.copy import Facilities
from roost.worker.runtimes import builtin, spec
from roost.workspaces import layers, runtimes, snapshots
from roost.workspaces.heads import Head
from roost.workspaces.records import Origin, Workspaces


class Creation:
    def __init__(self, facilities: Facilities, workspaces: Workspaces) -> None:
        self._facilities = facilities
        self._store = facilities.store
        self._workspaces = workspaces

    async def create(
        self,
        request: NewWorkspace,
        *,
        idempotency_key: str | None = None,
        by_operator: bool = False,
        scoped: bool = False,
    ) -> Workspace:
        """For a caller with a `scoped` token, the request's settings are those that the admin fixed on it."""
        if request.is_plain:
            return await self._workspaces.create(
                request, idempotency_key=idempotency_key, by_operator=by_operator
            )
        if earlier := await self._workspaces.made_by(request, idempotency_key):  # its runtime may be gone
            return earlier
        with self._store.holds.hold():
            origin = await self._facilities.in_thread(self._origin, request, scoped)
            return await self._workspaces.create(request, idempotency_key=idempotency_key, origin=origin)

    async def get_or_create(
        self, name: str, request: NewWorkspace, *, by_operator: bool = False, scoped: bool = False
    ) -> tuple[Workspace, bool]:
        if request.is_plain:
            return await self._workspaces.get_or_create(name, request, by_operator=by_operator)
        if request.name in (None, name):
            with suppress(NotFound):
                return await self._workspaces.get(name), False
        with self._store.holds.hold():
            origin = await self._facilities.in_thread(self._origin, request, scoped)
            return await self._workspaces.get_or_create(name, request, origin=origin)

    async def scoped_settings(self, fixed: Settings, runtime: str | None) -> tuple[Settings, Settings]:
        """The own and the effective settings that a scoped token gets, with `runtime` if it may use that."""

        def query(connection: sa.Connection) -> tuple[Settings, Settings]:
            own = fixed
            if runtime is not None:
                with suppress(NotFound, Forbidden):
                    found = (
                        builtin.load(runtime)
                        if runtime in builtin.NAMES
                        else runtimes.find(connection, runtime)
                    )
                    _admit(fixed, found.runtime, connection)
                    own = layers.combined(found.runtime.settings, layers.chosen(fixed))
            return own, layers.effective(connection, own)

        return await self._facilities.db.read(query)

    def _origin(self, request: NewWorkspace, scoped: bool) -> Origin:
        head, name = Head(), request.runtime
        runtime: Runtime | None = None
        with writing(self._store) as writer:
            if name in builtin.NAMES:
                shipped = builtin.load(name)
                runtime, head = shipped.runtime, Head(shipped.write(writer))
                writer.finish()
            elif name is not None:
                runtime, head = self._facilities.db.read_now(
                    lambda connection: runtimes.find(connection, name)
                )
            if scoped and runtime:
                self._facilities.db.read_now(partial(_admit, request.settings, runtime))
            if request.spec:
                head = head._replace(tree=spec.lay_over(writer, head.tree, request.spec))
                writer.finish()
        detail = " with ".join(filter(None, [name and f"runtime {name}", "a spec" if request.spec else None]))
        size, entries = trees.totals(self._store.tree(head.tree))
        first = Snapshot(
            id=new_id(snapshots.ID_PREFIX),
            workspace_id="",
            reason="start",
            created_at=now(),
            size=size,
            entries=entries,
        )
        return Origin(None, detail, head, first, runtime.settings if runtime else None)


def _admit(fixed: Settings, runtime: Runtime, connection: sa.Connection) -> None:
    """A runtime would override the token's profile, and add to its mappings, such as the network's."""
    if not runtime.shared:
        raise runtimes.missing(runtime.name)
    decided = layers.chosen(layers.effective(connection, fixed))
    offered = layers.chosen(layers.effective(connection, Settings.model_validate(runtime.settings)))
    for name, value in offered.items():
        theirs = decided.get(name)
        if theirs is None and value and name in ("computer", "computers"):
            raise Forbidden(
                f"the runtime sets {name}, and only the admin may point a workspace at a computer",
                hint="ask the server's admin for a token that has the same setting",
            )
        if theirs is None or theirs == value:
            continue
        if (
            name == "env"
            and isinstance(value, dict)
            and isinstance(theirs, dict)
            and all(value[variable] == theirs[variable] for variable in value.keys() & theirs)
        ):
            continue
        raise Forbidden(
            f"the runtime sets {name}, which the admin has fixed on this token",
            hint="use another runtime, or ask the server's admin for another token",
        )
