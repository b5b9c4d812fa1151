"""What a process listens on, and what it serves there."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from starlette.types import ASGIApp

from roost.api.listening import Listener, listen, listen_as_a_worker
from roost.api.services import Services
from roost.config import Config


class Ports(NamedTuple):
    public: list[Listener]
    """A server's, the plain one first."""
    worker: Listener | None
    """In a cluster, where servers reach this process's worker."""

    @property
    def tls_port(self) -> int | None:
        return next((each.port for each in self.public if each.tls), None)


class Serving(NamedTuple):
    services: Services
    app: ASGIApp
    door: ASGIApp | None = None
    """For the worker's port."""
    drain: Callable[[], Awaitable[None]] | None = None
    address: str | None = None
    """Where servers are told to reach the worker."""


@contextmanager
def open_ports(config: Config, *, server: bool, worker: bool) -> Iterator[Ports]:
    with ExitStack() as stack:
        yield Ports(
            stack.enter_context(listen(config)) if server else [],
            stack.enter_context(listen_as_a_worker(config)) if worker and config.database_url else None,
        )
