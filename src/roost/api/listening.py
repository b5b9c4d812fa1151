"""The server's ports: the plain one, and one with TLS if the operator has given a certificate."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp

from roost.config import Config
from roost.errors import InvalidConfig
from roost.schema.base import MAX_JSON_BYTES

GRACE_S = 2


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    tls: ssl.SSLContext | None = None

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    @property
    def url(self) -> str:
        host = self.socket.getsockname()[0]
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"


@contextmanager
def listen(config: Config) -> Iterator[list[Listener]]:
    """The plain one comes first."""
    with ExitStack() as stack:
        found = [Listener(stack.enter_context(_bind(config.host, config.port, "--port or --host")))]
        if tls := _tls(config):
            bound = _bind(config.tls_host or config.host, config.tls_port, "tls_port or tls_host")
            found.append(Listener(stack.enter_context(bound), tls))
        yield found


class Http(uvicorn.Server):
    def __init__(self, app: ASGIApp, listener: Listener) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http="httptools",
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


def _tls(config: Config) -> ssl.SSLContext | None:
    if config.tls_cert is None:
        if config.tls_key:
            raise InvalidConfig("tls_key is set, and tls_cert is not", hint="name the certificate too")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")  # or it would ask for one
    except OSError as error:
        cause = (
            error.reason or "it is not PEM, or lacks the key"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise InvalidConfig(
            f"cannot use the certificate {config.tls_cert} with the key {config.tls_key or 'in it'}: {cause}",
            hint="tls_cert is a PEM chain, and tls_key its PEM key, without a passphrase",
        ) from error
    return context
