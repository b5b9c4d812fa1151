"""Everything in the database that names something in the store. What is not listed here is garbage."""

import sqlalchemy as sa

from roost.db.tables import artifacts, copies, footprints, heads, runtimes, skill_versions, snapshots
from roost.store.marking import Root
from roost.workspaces.artifacts import content_of

_TREES = (
    ("the latest state", sa.literal(""), heads, ("tree", "home", "next_system")),
    ("the restore under way", sa.literal(""), copies, ("target", "target_system")),
    ("snapshot ", snapshots.c.id, snapshots, ("tree", "home", "system")),
    ("the record of run ", footprints.c.run_id, footprints, ("before", "after")),
)


def roots(connection: sa.Connection) -> list[Root]:
    """The connection's one transaction makes them those of one moment."""
    found = []
    for what, name, table, columns in _TREES:
        query = sa.select(name, table.c.workspace_id, *(table.c[column] for column in columns))
        for its_name, workspace_id, *trees in connection.execute(query):
            found += [Root(f"{what}{its_name} of workspace {workspace_id}", tree) for tree in trees if tree]
    skill = skill_versions.c
    for name, number, tree in connection.execute(sa.select(skill.name, skill.number, skill.tree)):
        found.append(Root(f"version {number} of skill {name}", tree))
    for name, *trees in connection.execute(sa.select(runtimes.c.name, runtimes.c.tree, runtimes.c.home)):
        found += [Root(f"runtime {name}", tree) for tree in trees]
    for row in connection.execute(sa.select(artifacts.c.id, artifacts.c.workspace_id, artifacts.c.content)):
        found.append(
            Root(f"artifact {row.id} of workspace {row.workspace_id}", content=content_of(row.content))
        )
    return found
