"""Failures, in the shape that E2B's SDKs read."""

from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import JSONResponse, Response

from roost.api import failures
from roost.errors import RoostError, Unsupported
from roost.schema.base import printable

SEE_THE_TABLE = "Roost's docs/e2b.md has a table of what differs from E2B"


def failure(status: int, message: str, **more: object) -> Response:
    return JSONResponse({"code": status, "message": printable(message), **more}, status)


def respond(error: RoostError) -> Response:
    return failure(error.status, str(error))


def not_running(sandbox_id: str) -> Response:
    """The SDKs look for these very words."""
    return failure(502, "The sandbox was not found", sandboxId=printable(sandbox_id[:100]))


def not_offered(what: str, instead: str = SEE_THE_TABLE) -> Unsupported:
    return Unsupported(f"Roost does not offer {what}", hint=instead)


async def _ours(_: HTTPConnection, error: RoostError) -> Response:
    return respond(error)


async def _invalid(_: HTTPConnection, error: RequestValidationError) -> Response:
    return failure(400, failures.what_is_invalid(error))


async def _routing(connection: HTTPConnection, error: HTTPException) -> Response:
    route = f"{connection.scope.get('method', 'GET')} {connection.scope['path'][:200]}"
    if error.status_code in (404, 405):  # to the SDKs, a 404 would mean that a sandbox or a file is missing
        return failure(501, str(not_offered(route)))
    return failure(error.status_code, f"{route}: {error.detail}")


async def _unexpected(_: HTTPConnection, error: Exception) -> Response:
    return failure(500, "the request met a fault in Roost (see the server's log)")


HANDLERS: dict[Any, Any] = {
    RoostError: _ours,
    RequestValidationError: _invalid,
    HTTPException: _routing,
    ClientDisconnect: failures.HANDLERS[ClientDisconnect],
    Exception: _unexpected,
}
