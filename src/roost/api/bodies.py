"""Bounding a request's body before anything parses or stores it."""

import json
from collections.abc import AsyncIterator

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Receive, Scope

from roost.config import Config
from roost.errors import InvalidRequest, RoostError, TooLarge
from roost.schema import jsonsize
from roost.schema.base import MAX_JSON_BYTES

_AS_A_FILE = "send bulk as a file, which has no such limit"


class BodyRefused(HTTPException):
    """The only kind that FastAPI lets out of the reading of a body."""

    def __init__(self, error: RoostError) -> None:
        super().__init__(error.status, error.message)
        self.error = error


def declared_size(headers: Headers) -> int:
    """0 if the body comes in chunks. The HTTP parser has refused all but digits."""
    return int(headers.get("content-length", "").lstrip("0") or 0)


def archive_in(request: Request, config: Config) -> AsyncIterator[bytes]:
    """One that declares too large a size is refused unread. Its reader counts the bytes of any other."""
    if declared_size(request.headers) > config.import_max_mb * 2**20:
        raise TooLarge(
            f"the archive is over {config.import_max_mb} MB, the server's import_max_mb",
            hint="nothing was changed",
        )
    return request.stream()


def as_bounded_json(scope: Scope, receive: Receive) -> Receive:
    """What it returns gives the whole body in one message, or raises `BodyRefused`."""
    headers = Headers(scope=scope)
    if declared_size(headers) > MAX_JSON_BYTES:
        raise _too_large()
    # `curl -d` calls its body a form. No route takes one, and the token keeps other sites' forms out.
    if "json" not in headers.get("content-type", ""):
        MutableHeaders(scope=scope)["content-type"] = "application/json"
    pieces: list[bytes] = []  # out here, since a reader may be cancelled and come again
    received = 0

    async def bounded() -> Message:
        nonlocal received
        while (message := await receive())["type"] == "http.request":
            pieces.append(message.get("body", b""))
            if (received := received + len(pieces[-1])) > MAX_JSON_BYTES:
                raise BodyRefused(_too_large())
            if not message.get("more_body"):
                _check_shape(body := b"".join(pieces))
                pieces.clear()
                return {**message, "body": body}
        return message

    return bounded


def _check_shape(body: bytes) -> None:
    if not (encoding := json.detect_encoding(body)).startswith("utf-8"):
        body = body.decode(encoding, "replace").encode()
    if jsonsize.has_too_many_values(body):
        raise BodyRefused(
            TooLarge(f"the request's body has over {jsonsize.MAX_VALUES:,} JSON values", hint=_AS_A_FILE)
        )
    if jsonsize.is_too_deep(body):
        raise BodyRefused(
            InvalidRequest(f"the request's body is nested over {jsonsize.MAX_DEPTH} deep", hint=_AS_A_FILE)
        )


def _too_large() -> TooLarge:
    return TooLarge(f"the request's body is over {MAX_JSON_BYTES // 2**20} MiB", hint=_AS_A_FILE)
