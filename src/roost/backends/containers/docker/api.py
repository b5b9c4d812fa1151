"""Requests to the engine's socket."""

import json
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import httpx2

from roost.errors import Conflict, NotFound, RoostError, SandboxFailed, Unsupported

_PATIENCE_S = 120
_PROBE_S = 5
_ERRORS: dict[int, type[RoostError]] = {404: NotFound, 409: Conflict}
_START = "start Docker or `podman system service`, or name its socket in docker_host"


def usual_sockets() -> list[Path]:
    home, runtime = Path.home(), Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}")
    desktops = (".docker/run", ".docker/desktop", ".orbstack/run", ".colima/default", ".rd")
    return [
        Path("/var/run/docker.sock"),
        *(home / folder / "docker.sock" for folder in desktops),
        *(runtime / "docker.sock", runtime / "podman/podman.sock", Path("/run/podman/podman.sock")),
    ]


class Api:
    """It names no version of the API, since engines drop old ones."""

    def __init__(self, host: str | None) -> None:
        self._host = host

    @property
    def socket(self) -> Path:
        if self._host is None:
            usual = usual_sockets()
            return next((each for each in usual if os.path.exists(each)), usual[0])
        if "://" in (path := self._host.removeprefix("unix://")):
            raise Unsupported(
                f"the engine at {self._host} may be on another machine, and so unable to mount our folders",
                hint="name a unix:// socket in docker_host",
            )
        return Path(path).expanduser()

    def ask(self, path: str) -> Any:
        """This blocks."""
        transport = httpx2.HTTPTransport(uds=str(self.socket), verify=False)
        with (
            self._reaching(),
            httpx2.Client(transport=transport, timeout=_PROBE_S, trust_env=False) as client,
        ):
            return _body(client.get(f"http://engine{path}"))

    async def call(self, method: str, path: str, body: object = None, **query: str) -> Any:
        async with self.stream(method, path, json=body, params=query) as response:
            await response.aread()
        return _body(response)

    @asynccontextmanager
    async def stream(self, method: str, path: str, **options: Any) -> AsyncIterator[httpx2.Response]:
        """Each request has its own connection. That costs little, and the engine may restart meanwhile."""
        transport = httpx2.AsyncHTTPTransport(uds=str(self.socket), verify=False)
        with self._reaching():
            async with (
                httpx2.AsyncClient(transport=transport, timeout=_PATIENCE_S, trust_env=False) as client,
                client.stream(method, f"http://engine{path}", **options) as response,
            ):
                if response.is_error:
                    await response.aread()
                    raise _refusal(response)
                yield response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.TransportError as error:
            socket = self.socket
            if os.path.exists(socket) and not os.access(socket, os.W_OK):
                hint = "join the group docker, which is as good as being root; or use a rootless engine"
                raise SandboxFailed(f"this user may not use {socket}", hint=hint) from error
            cause = (
                str(error) or type(error).__name__ if os.path.exists(socket) else "there is no such socket"
            )
            raise SandboxFailed(f"no container engine answers at {socket}: {cause}", hint=_START) from error


def _body(response: httpx2.Response) -> Any:
    if response.is_error:
        raise _refusal(response)
    try:
        return response.json() if response.content else None
    except ValueError as error:
        raise SandboxFailed("the container engine's answer is not JSON", hint="check docker_host") from error


def _refusal(response: httpx2.Response) -> RoostError:
    try:
        message = json.loads(response.content)["message"]
    except (ValueError, KeyError, TypeError):
        message = response.text.strip() or f"status {response.status_code}"
    kind = _ERRORS.get(response.status_code, SandboxFailed)
    return kind(f"the container engine says: {message[:1000]}", hint="see the engine's log")
