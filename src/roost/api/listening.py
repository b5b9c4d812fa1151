"""The ports: a server's plain one, one with TLS if the operator has given a certificate, and a worker's."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from roost.api.heads import BoundedHeads
from roost.config import Config
from roost.errors import InvalidConfig
from roost.schema.base import MAX_JSON_BYTES

GRACE_S = 2

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    tls: ssl.SSLContext | None = None

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    @property
    def is_on_every_address(self) -> bool:
        return self.socket.getsockname()[0] in _LOOPBACK_OF

    @property
    def url(self) -> str:
        return self.url_at(None)

    def url_at(self, host: str | None) -> str:
        bound = self.socket.getsockname()[0]
        host = host or _LOOPBACK_OF.get(bound, bound)
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"


@contextmanager
def listen_as_a_worker(config: Config) -> Iterator[Listener]:
    tls = _tls("cluster", config.cluster_cert, config.cluster_key)
    with _bind(config.worker_host or config.host, config.worker_port, "worker_port or worker_host") as bound:
        yield Listener(bound, tls)


@contextmanager
def listen(config: Config) -> Iterator[list[Listener]]:
    """The plain one comes first."""
    with ExitStack() as stack:
        found = [Listener(stack.enter_context(_bind(config.host, config.port, "--port or --host")))]
        if tls := _tls("tls", config.tls_cert, config.tls_key):
            bound = _bind(config.tls_host or config.host, config.tls_port, "tls_port or tls_host")
            found.append(Listener(stack.enter_context(bound), tls))
        yield found


class Http(uvicorn.Server):
    def __init__(self, app: ASGIApp, listener: Listener) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=BoundedHeads,
            ws="websockets-sansio",
            ws_max_size=MAX_JSON_BYTES,
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=330,  # longer than clients keep one, so they never write to a closed one
            timeout_graceful_shutdown=GRACE_S + 5,
        )
        config.load()
        config.ssl = listener.tls
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise a signal again at its own end, before the sandboxes are stopped."""
        yield


def _bind(host: str, port: int, settings: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InvalidConfig(
            f"cannot listen on {host}:{port}: {cause}", hint=f"choose another {settings}"
        ) from error


def _tls(kind: str, cert: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if cert is None:
        if key:
            raise InvalidConfig(f"{kind}_key is set, and {kind}_cert is not", hint="name the certificate too")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")  # or it would ask for one
    except OSError as error:
        cause = (
            error.reason or "it is not PEM, or lacks the key"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise InvalidConfig(
            f"cannot use the certificate {cert} with the key {key or 'in it'}: {cause}",
            hint=f"{kind}_cert is a PEM chain, and {kind}_key its PEM key, without a passphrase",
        ) from error
    return context
