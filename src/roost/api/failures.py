"""Every failure, in one shape."""

from typing import Any

from fastapi.exceptions import RequestValidationError, ValidationException, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response

from roost.api.bodies import BodyRefused
from roost.errors import InvalidRequest, NotFound, RoostError, TooManySandboxes, Unauthorized
from roost.schema.base import ErrorDetail, ErrorResponse, explain, printable

_SEE_DOCS = "/docs describes every route"
_CLIENT_LEFT = 499
_HEADERS: dict[type[RoostError], dict[str, str]] = {
    Unauthorized: {"WWW-Authenticate": "Bearer"},
    TooManySandboxes: {"Retry-After": "5"},
}


def respond(error: RoostError) -> Response:
    return error_response(error.status, ErrorDetail.of(error), _HEADERS.get(type(error)))


def error_response(status: int, detail: ErrorDetail, headers: dict[str, str] | None = None) -> Response:
    return Response(ErrorResponse(error=detail).model_dump_json(), status, headers, "application/json")


async def _ours(_: HTTPConnection, error: RoostError) -> Response:
    return respond(error)


def what_is_invalid(error: ValidationException) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return f"the body is not JSON: {first['ctx']['error']} at character {first['loc'][-1]}"
    return explain({**each, "loc": each["loc"][1:] or each["loc"]} for each in error.errors())[:2000]


async def _invalid(_: HTTPConnection, error: ValidationException) -> Response:
    return respond(InvalidRequest(what_is_invalid(error), hint=f"nothing was changed; {_SEE_DOCS}"))


async def _routing(connection: HTTPConnection, error: HTTPException) -> Response:
    route = printable(f"{connection.scope.get('method', 'GET')} {connection.scope['path'][:200]}")
    if error.status_code == NotFound.status:
        return respond(NotFound(f"there is no route {route}", hint=_SEE_DOCS))
    if isinstance(error, BodyRefused):
        return respond(error.error)
    code = "method_not_allowed" if error.status_code == 405 else InvalidRequest.code
    detail = ErrorDetail(code=code, message=f"{route}: {error.detail.lower()}", hint=_SEE_DOCS)
    return error_response(error.status_code, detail, dict(error.headers or {}))


async def _left(_: HTTPConnection, error: ClientDisconnect) -> Response:
    return Response(status_code=_CLIENT_LEFT)


async def _unexpected(_: HTTPConnection, error: Exception) -> Response:
    return respond(RoostError("the request met a fault in Roost", hint="see the server's log"))


HANDLERS: dict[Any, Any] = {
    RoostError: _ours,
    RequestValidationError: _invalid,
    WebSocketRequestValidationError: _invalid,
    HTTPException: _routing,
    ClientDisconnect: _left,
    Exception: _unexpected,
}
