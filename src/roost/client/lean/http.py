"""`Http.send` and `Http.events` on http.client, for an endpoint that `is_direct`."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from roost.client import wire
from roost.client.endpoint import CONNECT_S, SILENCE_S, Endpoint

_EVENTS = "text/event-stream"


class ServerSentEvent(NamedTuple):
    data: bytes


class DirectHttp:
    """Each request has a connection of its own, so threads can share this and nothing needs closing."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._api = urlsplit(endpoint.api_url)

    def send(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, object] | None = None,
        json: Mapping[str, object] | None = None,
        content: bytes | None = None,
    ) -> bytes:
        target = f"{path}?{urlencode(params)}" if params else path
        with self._open(method, target, content if json is None else json) as response, self._errors():
            return response.read()

    @contextmanager
    def events(
        self, method: str, path: str, *, json: Mapping[str, object]
    ) -> Iterator[Iterator[ServerSentEvent]]:
        with self._open(method, path, json, accept=_EVENTS) as response:
            if (kind := response.headers.get_content_type()) != _EVENTS:
                raise wire.lost(self._endpoint.url, f"it sent {kind} in place of events")
            yield self._events(response)

    def _events(self, response: HTTPResponse) -> Iterator[ServerSentEvent]:
        """Roost sends an event's name and then its data, in a line each."""
        failed = False
        with self._errors():
            for line in response:
                if line.startswith(b"event: "):
                    failed = line == b"event: error\n"
                elif line.startswith(b"data: "):
                    data = line.removeprefix(b"data: ")
                    if failed:
                        raise wire.stream_failure(data)
                    yield ServerSentEvent(data)

    @contextmanager
    def _open(
        self, method: str, target: str, body: Mapping[str, object] | bytes | None, accept: str = "*/*"
    ) -> Iterator[HTTPResponse]:
        """A successful response. The caller's block stays outside `_errors`: its OSError is its own."""
        headers = {**self._endpoint.headers, "Accept": accept}
        if isinstance(body, Mapping):
            headers["Content-Type"], body = "application/json", wire.json_body(body)
        with closing(self._connect()) as connection:
            socket = connection.sock
            socket.settimeout(None)  # the workspace may have to be unpacked first
            with self._errors():
                with suppress(ConnectionError):  # a server may refuse, and hang up, before it has read it all
                    connection.request(method, self._api.path + target, body, headers)
                response = connection.getresponse()
            with response:
                if not HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES:
                    url = self._endpoint.api_url + target.partition("?")[0]
                    with self._errors():
                        raise wire.refusal(url, response.status, response.reason, response.read())
                if accept == _EVENTS:
                    socket.settimeout(SILENCE_S)
                yield response

    def _connect(self) -> HTTPConnection:
        connection = HTTPConnection(self._api.netloc, timeout=CONNECT_S)
        try:
            connection.connect()
        except OSError as error:
            raise wire.unreachable(self._endpoint.url, error) from error
        return connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except IncompleteRead as error:
            raise wire.lost(self._endpoint.url, "its answer was cut short") from error
        except (OSError, HTTPException) as error:
            raise wire.lost(self._endpoint.url, error) from error
