"""Installed skills. Each start of a sandbox and each step of a run looks, so they are in memory."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import groupby

import sqlalchemy as sa

from roost.catalog.shapes import suggestion
from roost.catalog.skills import DeclaredSkill
from roost.db.database import Transaction
from roost.db.portable import Bytewise
from roost.db.tables import skill_versions
from roost.errors import NotFound
from roost.schema.extensions import bound
from roost.schema.settings import Settings
from roost.schema.skills import Skill, SkillVersion
from roost.store.trees import Id


@dataclass(frozen=True)
class Installed:
    """A skill, and the version of it that is in use."""

    skill: Skill
    declared: DeclaredSkill
    tree: Id


class SkillRecords:
    def __init__(self, connection: sa.Connection) -> None:
        self.all: Mapping[str, Installed] = _read(connection)
        """By name. Replaced, and never changed."""

    def get(self, name: str) -> Installed:
        if found := self.all.get(name):
            return found
        raise NotFound(
            f"there is no skill {name[:80]!r}{suggestion(name, self.all)}",
            hint="`roost skill list` shows those that are installed",
        )

    def bound_by(self, settings: Settings) -> dict[str, Installed]:
        binding, every = settings.extensions.skills, self.all
        return {name: every[name] for name in bound(binding, every)} if binding else {}

    def is_stale(self, connection: sa.Connection) -> bool:
        return _read(connection) != self.all

    def reread(self, tx: Transaction) -> Mapping[str, Installed]:
        """The last step of any change."""
        every = _read(tx.connection)
        tx.after_commit(lambda: setattr(self, "all", every))
        return every


def put(tx: Transaction, declared: DeclaredSkill, tree: Id, version: SkillVersion) -> bool:
    """Have this tree in use, and say whether it was not. It is numbered here, unless it has been before."""
    columns = skill_versions.c
    rows = tx.execute(
        sa.select(columns.number, columns.tree, columns.in_use).filter_by(name=declared.name)
    ).all()
    if known := next((row for row in rows if row.tree == tree), None):
        use(tx, declared.name, known.number)
        return not known.in_use
    number = max((row.number for row in rows), default=0) + 1
    body = version.model_copy(update={"number": number}).model_dump_json()
    row = {"name": declared.name, "number": number, "tree": tree, "declared": asdict(declared), "body": body}
    tx.execute(sa.insert(skill_versions), row | {"in_use": True})
    use(tx, declared.name, number)
    return True


def use(tx: Transaction, name: str, number: int) -> None:
    if not tx.execute(sa.select(skill_versions.c.number).filter_by(name=name, number=number)).first():
        raise NotFound(
            f"the skill {name} has no version {number}", hint=f"`roost skill show {name}` lists them"
        )
    tx.execute(
        sa.update(skill_versions).filter_by(name=name).values(in_use=skill_versions.c.number == number)
    )


def discard(tx: Transaction, name: str) -> None:
    tx.execute(sa.delete(skill_versions).filter_by(name=name))


def _read(connection: sa.Connection) -> dict[str, Installed]:
    columns, found = skill_versions.c, {}
    every = connection.execute(sa.select(columns.name, columns.body).order_by(columns.name, columns.number))
    versions = {
        name: [SkillVersion.model_validate_json(row.body) for row in rows]
        for name, rows in groupby(every, lambda row: row.name)
    }
    in_use = sa.select(skill_versions).filter_by(in_use=True).order_by(Bytewise(columns.name))
    for row in connection.execute(in_use):
        declared = DeclaredSkill(**row.declared)
        skill = Skill(
            name=row.name, description=declared.description, version=row.number, versions=versions[row.name]
        )
        found[row.name] = Installed(skill, declared, row.tree)
    return found
