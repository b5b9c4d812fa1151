"""From arguments to requests, and from responses to models and errors.

httpx, pydantic and the schema are imported where they are used, so that `roost.client.lean` can do without.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from roost.errors import InvalidRequest, RoostError, ServerUnreachable, Unavailable

if TYPE_CHECKING:
    import httpx2
    from pydantic import TypeAdapter, ValidationError

    from roost.schema.base import Model

M = TypeVar("M", bound="Model")
T = TypeVar("T")

_GATEWAY_FAILURES = (502, 503, 504)


def segment(ref: str) -> str:
    """`ref` as one segment of a URL's path."""
    # Quoting cannot protect these: a server unquotes a path before it routes it.
    if "/" in ref or ref in ("", ".", ".."):
        raise InvalidRequest(f"{ref!r} is neither a name nor an id", hint="`roost ws list` shows both")
    return quote(ref, safe="", errors="backslashreplace")


def given(**values: object) -> dict[str, Any]:
    """The values that are not None, so that the server's defaults hold for the rest."""
    return {name: value for name, value in values.items() if value is not None}


def several(paths: Sequence[str] | None) -> list[str] | None:
    """A lone string passes for a sequence of strings, and must not be taken letter by letter."""
    return None if paths is None else [paths] if isinstance(paths, str) else list(paths)


def as_bytes(content: str | bytes | T) -> bytes | T:
    """Text in UTF-8, any buffer as bytes, and a stream as it is."""
    if not isinstance(content, str):
        return bytes(content) if isinstance(content, bytearray | memoryview) else content
    try:
        return content.encode()
    except UnicodeError as error:
        raise InvalidRequest(f"the text is not Unicode: {error}", hint="pass bytes") from error


def json_body(document: Mapping[str, object]) -> bytes:
    return json.dumps(dict(document), default=_plain).encode()


def _plain(value: object) -> object:
    from roost.schema.base import Model

    if isinstance(value, Model):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def parse(model: type[M], document: bytes | str) -> M:
    from pydantic import ValidationError

    try:
        return model.model_validate_json(document, extra="ignore")
    except ValidationError as error:
        raise _invalid(error) from error


def parse_event(kinds: "TypeAdapter[T]", document: str) -> T | None:
    """The event in `document`, or None if its type is newer than this client."""
    from pydantic import ValidationError

    try:
        return kinds.validate_json(document, extra="ignore")
    except ValidationError as error:
        if error.errors()[0]["type"] == "union_tag_invalid":
            return None
        raise _invalid(error) from error


def _invalid(error: "ValidationError") -> RoostError:
    from roost.schema.base import explain

    return unexpected(explain(error.errors()))


def unexpected(finding: str) -> RoostError:
    return RoostError(
        f"the server's answer is not what Roost sends: {finding}", hint="check the server's URL and version"
    )


def stream_failure(document: bytes | str) -> RoostError:
    """What an event named `error` says."""
    from roost.schema.commands import StreamFailed

    return parse(StreamFailed, document).error.exception()


def no_exit() -> RoostError:
    return ServerUnreachable("the output ended before the command did", hint="see the server's log")


def length(response: "httpx2.Response") -> int | None:
    return int(response.headers.get("Content-Length", 0)) or None


def error_in(response: "httpx2.Response") -> RoostError:
    url = response.url.copy_with(query=None)
    return refusal(str(url), response.status_code, response.reason_phrase, response.content)


def refusal(url: str, status: int, reason: str, body: bytes) -> RoostError:
    from pydantic import ValidationError

    from roost.schema.base import ErrorResponse

    try:
        return ErrorResponse.model_validate_json(body).error.exception()
    except ValidationError:
        kind = Unavailable if status in _GATEWAY_FAILURES else RoostError
        return kind(
            f"{url} answered {status} {reason}",
            hint="that is not Roost's answer; check the server's URL, and any proxy before it",
        )


@contextmanager
def http_errors(url: str) -> Iterator[None]:
    """Turn httpx's errors into Roost's."""
    import httpx2

    try:
        yield
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        raise unreachable(url, error) from error
    except httpx2.RequestError as error:
        raise lost(url, error) from error


@contextmanager
def websocket_errors(url: str) -> Iterator[None]:
    from websockets.exceptions import InvalidStatus, WebSocketException

    try:
        yield
    except InvalidStatus as error:
        answer = error.response
        raise refusal(url, answer.status_code, answer.reason_phrase, bytes(answer.body)) from error
    except (WebSocketException, OSError, EOFError) as error:
        raise lost(url, error) from error


def unreachable(url: str, error: Exception) -> RoostError:
    return ServerUnreachable(
        f"cannot reach the server at {url}: {str(error) or 'timed out'}",
        hint="start it with `roost serve`, or check ROOST_URL",
    )


def lost(url: str, cause: Exception | str) -> RoostError:
    return ServerUnreachable(
        f"lost the server at {url}: {str(cause) or type(cause).__name__}",
        hint="the call may have taken effect; see the server's log",
    )


def console_link(url: str, token: str | None) -> str:
    """With a token it signs in. A browser sends no fragment to the server."""
    return f"{url}/console/" + (f"#token={quote(token, safe='')}" if token else "")
