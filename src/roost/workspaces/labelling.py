"""Finding workspaces by their labels, without reading those that lack them.

A label is indexed under two terms, `KEY` and `KEY=VALUE`. A term is cut to a length that every database can
index, so the index only narrows a search, and the labels themselves decide.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from roost.db.database import Transaction
from roost.db.portable import LabelOf
from roost.db.tables import label_terms, workspaces
from roost.schema.workspaces import Workspace

Wanted = tuple[str, str | None]
"""A label's key and value. None matches any value."""

ORDER = (label_terms.c.created_at, label_terms.c.workspace_id)
"""Of a query that has the conditions of `having`."""

_TERM_LENGTH = 256
_COMMON = 1000


def add(tx: Transaction, workspace: Workspace) -> None:
    terms = {_term(key, each) for key, value in workspace.labels.items() for each in (None, value)}
    if terms:
        row = {"created_at": workspace.created_at, "workspace_id": workspace.id}
        tx.execute(sa.insert(label_terms), [row | {"term": term} for term in terms])


def replace(tx: Transaction, workspace: Workspace) -> None:
    tx.execute(sa.delete(label_terms).where(label_terms.c.workspace_id == workspace.id))
    add(tx, workspace)


def having(connection: sa.Connection, wanted: Sequence[Wanted]) -> list[sa.ColumnElement[bool]]:
    """The conditions for workspaces that have all of these, which are at least one. The rarest leads."""

    def frequency(term: str) -> int:
        some = sa.select(label_terms.c.term).filter_by(term=term).limit(_COMMON).subquery()
        return connection.scalar(sa.select(sa.func.count()).select_from(some)) or 0

    terms = {_term(*each) for each in wanted}
    rarest = min(terms, key=frequency) if len(terms) > 1 else terms.pop()
    joined = [label_terms.c.term == rarest, label_terms.c.workspace_id == workspaces.c.id]
    return joined + [_has(*each) for each in wanted]


def _term(key: str, value: str | None) -> str:
    return (key if value is None else f"{key}={value}")[:_TERM_LENGTH]


def _has(key: str, value: str | None) -> sa.ColumnElement[bool]:
    label = LabelOf(workspaces.c.labels, key)
    return label.is_not(None) if value is None else label == value
