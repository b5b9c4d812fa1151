"""Finding a request's route ahead of the router, for those who must act before its body is read."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.routing import RouteContext, iter_route_contexts
from starlette.routing import Match
from starlette.types import Scope


def match(scope: Scope) -> tuple[RouteContext, dict[str, Any]] | None:
    """Also the parameters in its path."""
    for route in _routes(scope["app"]):
        fit, found = route.matches(scope)
        if fit == Match.FULL:
            return route, found["path_params"]
    return None


@cache
def _routes(app: FastAPI) -> list[RouteContext]:
    return list(iter_route_contexts(app.routes))
