"""Profile records.

A workspace's row has its effective settings beside its own, so that using it never reads a profile. A change
to a profile rewrites those of all its workspaces in one transaction: all have it, or none.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from roost.db.database import Database, Transaction
from roost.db.tables import copies, profiles, runtimes, tokens, workspaces
from roost.errors import Busy, NotFound, RoostError
from roost.schema.base import Page, now
from roost.schema.events import WorkspaceChanged
from roost.schema.profiles import Profile
from roost.schema.settings import Settings
from roost.schema.workspaces import Workspace
from roost.workspaces import layers, versions
from roost.workspaces.events import EventLog
from roost.workspaces.layers import Layer
from roost.workspaces.records import Vet, stand_in

_AT_ONCE = 900
_USERS = sa.select(sa.func.count()).where(workspaces.c.profile == profiles.c.name).scalar_subquery()
_SHOWN = sa.select(profiles, _USERS.label("workspaces")).order_by(profiles.c.name)


class _Effect(NamedTuple):
    """What a change does to every workspace that has the same settings of its own."""

    settings: Layer
    names: list[str]
    drastic: bool
    columns: dict[str, Any]


class Profiles:
    def __init__(
        self, db: Database, log: EventLog, vet: Vet, needs_restart: Callable[[Settings, Settings], bool]
    ) -> None:
        self._db = db
        self._log = log
        self._vet = vet
        self._needs_restart = needs_restart

    async def get(self, name: str) -> Profile:
        return await self._db.read(lambda connection: _get(connection, name))

    async def page(self, *, cursor: str | None, limit: int) -> Page[Profile]:
        query = _SHOWN.where(profiles.c.name > (cursor or "")).limit(limit + 1)
        rows = await self._db.read(lambda connection: connection.execute(query).all())
        items = [Profile.model_validate(row._mapping) for row in rows[:limit]]
        return Page(items=items, next_cursor=items[-1].name if len(rows) > limit else None)

    async def put(self, name: str, settings: Settings) -> tuple[Profile, dict[str, bool]]:
        """Also the workspaces that have changed, children among them, and whether each needs a restart."""
        layer = layers.chosen(settings)

        def change(tx: Transaction) -> tuple[Profile, dict[str, bool]]:
            self._vet(stand_in(settings))
            moment = now()
            row = {"name": name, "settings": layer, "updated_at": moment}
            if not tx.execute(sa.update(profiles).where(profiles.c.name == name).values(row)).rowcount:
                tx.execute(sa.insert(profiles), row | {"created_at": moment})
            changed = self._pass_on(tx, name, layer)
            return _get(tx.connection, name), changed

        return await self._log.write(change)

    async def delete(self, name: str) -> None:
        def change(tx: Transaction) -> None:
            _get(tx.connection, name)
            for table, user, its_profile in (
                (workspaces, workspaces.c.name, workspaces.c.profile),
                (runtimes, runtimes.c.name, runtimes.c.settings["profile"].as_string()),
                (tokens, tokens.c.id, tokens.c.settings["profile"].as_string()),
            ):
                if users := tx.execute(sa.select(user).where(its_profile == name).limit(5)).scalars().all():
                    raise Busy(
                        f"profile {name} is in use by {table.name} such as {', '.join(users)}",
                        hint="give them another, or delete them",
                    )
            tx.execute(sa.delete(profiles).where(profiles.c.name == name))

        await self._db.write(change)

    def _pass_on(self, tx: Transaction, name: str, layer: Layer) -> dict[str, bool]:
        known: dict[tuple[str, str | None], _Effect] = {}
        changed = []
        for row in tx.execute(sa.select(workspaces).where(workspaces.c.profile == name)).all():
            alike = json.dumps(row.own_settings), row.attach
            if alike not in known:
                known[alike] = self._effect(Workspace.model_validate(row._mapping), layer)
            if known[alike].names or known[alike].settings != row.settings:
                changed.append((row.id, known[alike], row.expires_at))
        drastic = {workspace_id: effect.drastic for workspace_id, effect, _ in changed}
        for start in range(0, len(changed), _AT_ONCE):
            batch = changed[start : start + _AT_ONCE]
            self._rewrite(tx, name, batch)
            theirs = workspaces.c.parent_id.in_([workspace_id for workspace_id, *_ in batch])
            children = tx.execute(sa.select(workspaces.c.id, workspaces.c.parent_id).where(theirs))
            drastic |= {child.id: drastic[child.parent_id] for child in children}
        if reopened := [
            {"which": each} for each in drastic if drastic[each]
        ]:  # other paths may be in sight now
            tx.execute(
                sa.update(copies).filter_by(workspace_id=sa.bindparam("which")).values(flushed=False),
                reopened,
            )
        return drastic

    def _effect(self, old: Workspace, layer: Layer) -> _Effect:
        try:
            new = layers.combined(layer, old.own_settings)
            names = layers.differing(old.settings, new)
            # One that cannot start as it is, say for a lost folder, must not hold back all the others.
            objection = self._objection(old.model_copy(update={"settings": new})) if names else None
            if objection and not self._objection(old):
                raise objection
        except RoostError as error:
            raise type(error)(f"in workspace {old.name}, {error.message}", hint=error.hint) from error
        columns = {"expires_at": layers.deadline(new)} if "ttl_s" in names else {}
        return _Effect(layers.chosen(new), names, self._needs_restart(old.settings, new), columns)

    def _objection(self, workspace: Workspace) -> RoostError | None:
        try:
            self._vet(workspace)
        except RoostError as error:
            return error
        return None

    def _rewrite(self, tx: Transaction, name: str, batch: Sequence[tuple[str, _Effect, object]]) -> None:
        moment = now()
        rows = [
            {"which": which, "settings": effect.settings, "updated_at": moment, "expires_at": expires_at}
            | effect.columns
            for which, effect, expires_at in batch
        ]
        tx.execute(sa.update(workspaces).where(workspaces.c.id == sa.bindparam("which")), rows)
        if told := {which: effect for which, effect, _ in batch if effect.names}:
            changes = {which: versions.of_settings(each.names, name) for which, each in told.items()}
            versions.add_to_each(tx, changes)
            self._log.append_to_each(
                tx,
                [
                    WorkspaceChanged(workspace_id=which, fields=["settings", *effect.columns])
                    for which, effect in told.items()
                ],
            )


def _get(connection: sa.Connection, name: str) -> Profile:
    if row := connection.execute(_SHOWN.where(profiles.c.name == name)).first():
        return Profile.model_validate(row._mapping)
    raise NotFound(f"there is no profile {name!r}", hint="`roost profile list` shows those that exist")
