"""How a route says what it needs of a scoped token. One that says nothing is the admin's alone.

    @router.get("/sessions/{session_id}")
    @needs("read")
    async def get_session(...)

The workspace follows from the path's `workspace`, `sandbox`, `session_id` or `run_id`. For another kind of
thing, say how to find it: `needs("approve", of=row_in(approvals, "approval_id", "approval"))`. A route that
is about no one workspace says `of=NO_WORKSPACE`, and then it is up to the route to keep to its `Caller`.
"""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from roost.db.tables import runs, sessions, workspaces
from roost.schema.access import Permission

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


@dataclass(frozen=True)
class Subject:
    """What a route is about."""

    parameter: str
    noun: str
    workspace_of: Callable[[sa.Connection, str], str | None]
    """From the parameter's value to a workspace's id. What is absent gives None, or raises NotFound."""


@dataclass(frozen=True)
class Rule:
    permissions: frozenset[Permission]
    subject: Subject


def row_in(table: sa.Table, parameter: str, noun: str) -> Subject:
    """A row of a table that has `id` and `workspace_id`."""

    def workspace_of(connection: sa.Connection, row_id: str) -> str | None:
        return connection.scalars(sa.select(table.c.workspace_id).where(table.c.id == row_id)).first()

    return Subject(parameter, noun, workspace_of)


def _named(connection: sa.Connection, ref: str) -> str | None:
    named = (workspaces.c.id == ref) | (workspaces.c.name == ref)
    return connection.scalars(sa.select(workspaces.c.id).where(named)).first()


NO_WORKSPACE = Subject("", "", lambda connection, value: None)

_USUAL = (
    Subject("workspace", "workspace", _named),
    Subject("sandbox", "workspace", _named),
    row_in(sessions, "session_id", "session"),
    row_in(runs, "run_id", "run"),
)
_RULES: dict[object, Rule] = {}


def needs(*permissions: Permission, of: Subject | None = None) -> Callable[[Endpoint], Endpoint]:
    """Open a route to the tokens that have all of `permissions`, and cover the workspace that it is about."""

    def classify(endpoint: Endpoint) -> Endpoint:
        taken = inspect.signature(endpoint).parameters
        subjects = [of] if of else [each for each in _USUAL if each.parameter in taken]
        if len(subjects) != 1:
            raise TypeError(f"{endpoint.__name__} must say which workspace it is about, with `of`")
        _RULES[endpoint] = Rule(frozenset(permissions), subjects[0])
        return endpoint

    return classify


def subject_in(parameters: Collection[str]) -> Subject | None:
    """Of a path that has these parameters."""
    return next((each for each in _USUAL if each.parameter in parameters), None)


def rule_of(endpoint: object) -> Rule | None:
    return _RULES.get(endpoint)
