"""Running one command."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from roost.client import wire
from roost.client.endpoint import Endpoint
from roost.client.lean.events import Event, Exited, event_of
from roost.client.lean.http import DirectHttp
from roost.loading import loading

if TYPE_CHECKING:
    from roost.client.sync.http import Http
    from roost.schema.sandboxes import SandboxStatus


class LeanSandbox:
    """Its methods do as `SandboxHandle`'s. A `command` has the fields of the schema's `Command`.

    It is never closed: a thread may be using it until this process ends.
    """

    def __init__(self, endpoint: Endpoint, id: str) -> None:
        self._http = _http_for(endpoint)
        self._path = f"/sandboxes/{wire.segment(id)}"

    def info(self) -> "SandboxStatus":
        with loading():
            from roost.schema.sandboxes import SandboxStatus

        return wire.parse(SandboxStatus, self._http.send("GET", self._path))

    @contextmanager
    def stream(self, command: Mapping[str, object]) -> Iterator[Iterator[Event]]:
        with self._http.events("POST", f"{self._path}/commands", json=command) as entries:
            yield _until_exit(entry.data for entry in entries)

    def spawn(self, command: Mapping[str, object]) -> "LeanProcess":
        answer = self._http.send("POST", f"{self._path}/commands", json={**command, "background": True})
        with _reading():
            return self.process(json.loads(answer)["process_id"])

    def process(self, id: str) -> "LeanProcess":
        return LeanProcess(self._http, f"{self._path}/processes", id)


class LeanProcess:
    def __init__(self, http: "DirectHttp | Http", collection: str, id: str) -> None:
        self.id = id
        self._http = http
        self._path = f"{collection}/{wire.segment(id)}"

    def write(self, data: bytes, *, close: bool = False) -> None:
        self._http.send("POST", f"{self._path}/input", params={"close": close}, content=data)

    def kill(self) -> None:
        self._http.send("DELETE", self._path)


def _http_for(endpoint: Endpoint) -> "DirectHttp | Http":
    if endpoint.is_direct:
        return DirectHttp(endpoint)
    with loading():
        from roost.client.sync.http import Http

        return Http(endpoint)


def _until_exit(documents: Iterator[bytes | str]) -> Iterator[Event]:
    exited = False
    for document in documents:
        with _reading():
            event = event_of(json.loads(document))
        if event is not None:
            exited = exited or isinstance(event, Exited)
            yield event
    if not exited:
        raise wire.no_exit()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise wire.unexpected(f"it lacks {error}") from error
    except (ValueError, TypeError) as error:
        raise wire.unexpected(str(error)) from error
