"""One sandbox's way out: its proxy and its forwards, under rules that can change at any time."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup, TaskStatus

from roost.errors import Forbidden, RoostError
from roost.sandbox.http import BROKEN
from roost.sandbox.ports import Socket
from roost.sandbox.sandbox import Sandbox
from roost.schema.destinations import Destination
from roost.schema.events import Event
from roost.schema.network import Connection, Network, Via
from roost.worker.egress import proxy
from roost.worker.egress.dialer import Dialer, Dialled
from roost.worker.egress.outlet import event_of
from roost.worker.egress.rules import Attempt

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
# Every connection is an event, so a flood is slowed down rather than left out of the log.
_PER_SECOND, _BURST = 100, 2000
_RETRY_S = 0.1


@dataclass(frozen=True)
class _Open:
    attempt: Attempt
    dialled: Dialled
    facts: Connection


class Egress:
    def __init__(
        self, sandbox: Sandbox, port: int, dialer: Dialer, emit: Callable[[Event], None], tasks: TaskGroup
    ) -> None:
        self._sandbox = sandbox
        self._proxy_port = port
        self._dialer = dialer
        self._emit = emit
        self._tasks = tasks
        self._rules = dialer.rules(Network(mode="none"))
        self._accepting: dict[int, anyio.CancelScope] = {}
        self._open: dict[anyio.CancelScope, _Open] = {}
        self._room = anyio.Semaphore(MAX_CONNECTIONS)
        self._paid_until = 0.0

    @property
    def connections(self) -> list[Connection]:
        return [each.facts for each in self._open.values()]

    async def configure(self, network: Network) -> None:
        """Apply `network`, also to the connections that are open. Raises Busy if a port is taken."""
        self._rules = self._dialer.rules(network)
        for scope, each in self._open.items():
            try:
                self._check(each)
            except Forbidden as refusal:
                self._report(each.facts, refusal)
                scope.cancel()
        wanted = {self._proxy_port, *(each.port for each in network.forward)}
        for port in self._accepting.keys() - wanted:
            self._accepting.pop(port).cancel()
            await self._sandbox.ports.unlisten(port)
        for port in wanted - self._accepting.keys():
            await self._sandbox.ports.listen(port)
            self._accepting[port] = anyio.CancelScope()
            self._tasks.start_soon(self._accept_all, port, self._accepting[port])

    async def _accept_all(self, port: int, scope: anyio.CancelScope) -> None:
        with scope:
            while True:
                try:
                    await self._tasks.start(self._take_one, port)
                except RoostError:  # out of descriptors or threads, for now
                    await anyio.sleep(_RETRY_S)
                now = anyio.current_time()
                self._paid_until = max(self._paid_until, now - _BURST / _PER_SECOND) + 1 / _PER_SECOND
                await anyio.sleep_until(self._paid_until)

    async def _take_one(self, port: int, *, task_status: TaskStatus[None]) -> None:
        async with self._sandbox.ports.accept(port) as client, self._room:
            task_status.started()
            try:
                with anyio.CancelScope() as scope:
                    with suppress(*BROKEN):
                        await self._serve(client, port, scope)
                    await client.aclose()
            except Exception:  # a bug must cost one connection, not the sandbox
                logger.exception("a connection of %s failed", self._sandbox.id)

    async def _serve(self, client: Socket, port: int, scope: anyio.CancelScope) -> None:
        if port == self._proxy_port:
            await proxy.serve(client, lambda destination, via: self._reach(destination, via, scope))
        elif destination := self._forwards().get(port):
            with suppress(RoostError):
                async with self._reach(destination, "forward", scope) as far:
                    await proxy.splice(client, far.stream, for_near=far.heard)

    @asynccontextmanager
    async def _reach(
        self, destination: Destination, via: Via, scope: anyio.CancelScope
    ) -> AsyncIterator[Dialled]:
        attempt = Attempt(destination, forwarded=via == "forward")
        facts, dialled = Connection(host=destination.host, port=destination.port, via=via), None
        try:
            try:
                dialled = await self._dialer.dial(attempt, self._rules, plain_http=via == "http")
                facts = dialled.noted_in(facts)
                self._open[scope] = _Open(attempt, dialled, facts)
                self._check(self._open[scope])  # the rules may have changed meanwhile
            except RoostError as error:
                self._report(facts, error)
                raise
            self._emit(event_of(self._sandbox.id, facts, None))
            yield dialled
        finally:
            self._open.pop(scope, None)
            if dialled:
                with anyio.move_on_after(0 if scope.cancel_called else 5, shield=True), suppress(*BROKEN):
                    await dialled.stream.aclose()

    def _forwards(self) -> dict[int, Destination]:
        return {each.port: Destination.parse(each.to) for each in self._rules.network.forward}

    def _check(self, connection: _Open) -> None:
        destination = connection.attempt.destination
        if connection.attempt.forwarded and destination not in self._forwards().values():
            raise Forbidden(f"{destination} is no longer forwarded", hint="see network.forward")
        connection.dialled.check(connection.attempt, self._rules)

    def _report(self, facts: Connection, error: RoostError) -> None:
        self._emit(event_of(self._sandbox.id, facts, error))
        self._sandbox.processes.notice(str(error))
