"""Judges a scoped token's request by its route's rule, before any of its body is read."""

from contextlib import suppress
from functools import partial

import sqlalchemy as sa
from starlette.types import ASGIApp, Receive, Scope, Send

from roost.access import tokens
from roost.access.grants import Grant, covers
from roost.api import routes
from roost.api.access.rules import NO_WORKSPACE, Subject, rule_of
from roost.api.access.visits import Visits
from roost.api.failures import respond
from roost.db.database import Database
from roost.errors import Forbidden, NotFound, RoostError
from roost.schema.base import printable

GRANT = "roost.grant"
"""The key in a request's scope that holds a scoped token's grant. The admin's requests lack it."""


class Guard:
    def __init__(self, db: Database, visits: Visits) -> None:
        self._db = db
        self._visits = visits

    async def serve(self, bearer: str, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            grant = scope[GRANT] = await self._db.read(partial(tokens.authenticate, bearer=bearer))
            workspace_id = await self._admit(grant, scope)
        except RoostError as error:
            await respond(error)(scope, receive, send)
        else:
            await self._visits.serve(grant, workspace_id, app, scope, receive, send)

    async def _admit(self, grant: Grant, scope: Scope) -> str | None:
        """The id of the workspace that the request is about."""
        if (found := routes.match(scope)) is None:
            asked = printable(f"{scope.get('method', 'GET')} {scope['path'][:200]}")
            raise NotFound(f"there is no route {asked}", hint="/docs describes every route")
        route, parameters = found
        if (rule := rule_of(route.endpoint)) is None:
            raise Forbidden(
                f"only the admin's token may use {scope.get('method', 'GET')} {route.path}",
                hint="ask the server's admin to do it",
            )
        subject, workspace_id = rule.subject, None
        if subject is not NO_WORKSPACE:
            workspace_id = await self._db.read(partial(_find, grant, subject, parameters[subject.parameter]))
            if subject.noun == "workspace":  # a name could pass to another workspace before the route looks
                scope["path"] = str(route.path_format).format(
                    **parameters | {subject.parameter: workspace_id}
                )
        if missing := rule.permissions - grant.permissions:
            raise Forbidden(
                f"the token lacks the permission to {' and to '.join(sorted(missing))}",
                hint="ask the server's admin for one that has it",
            )
        return workspace_id


def _find(grant: Grant, subject: Subject, value: str, connection: sa.Connection) -> str:
    """What is another's and what is absent get the same words."""
    with suppress(NotFound):
        if (found := subject.workspace_of(connection, value)) and covers(connection, grant, found):
            return found
    raise NotFound(
        f"there is no {subject.noun} {value[:100]!r}", hint="a scoped token sees only its own workspaces"
    )
