"""Getting a request to the worker that it is for, and waiting while there is none."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio
import sqlalchemy as sa
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from roost import metrics
from roost.api import failures
from roost.api.bodies import BodyRefused
from roost.api.routing import hops
from roost.api.routing.exchange import Exchange
from roost.api.routing.lines import Lines, Unreachable
from roost.cluster import members
from roost.cluster.bell import until
from roost.cluster.fleet import Fleet
from roost.cluster.members import Member
from roost.cluster.rollcall import RollCall
from roost.config import Config
from roost.db.database import Database
from roost.errors import NotFound, RoostError, WorkerLost
from roost.workspaces import leases

Whose = str | Callable[[sa.Connection], str | None]
"""A workspace's id, or how to find it."""
Respond = Callable[[RoostError], ASGIApp]

_PAUSE_S = 0.25


@dataclass
class _Journey:
    key: str
    """Empty if any worker will do."""
    worker: Member | None = None
    refused: set[str] = field(default_factory=set)
    obstacle: str = "none is ready"
    inner: bool = False


class Relay:
    def __init__(
        self, config: Config, db: Database, fleet: Fleet, rollcall: RollCall, tls_port: int | None
    ) -> None:
        assert config.secret_key
        self.seal = hops.Seal(config.secret_key.get_secret_value())
        self.lines = Lines(config)
        self._db = db
        self._fleet = fleet
        self._rollcall = rollcall
        self._tls_port = tls_port
        self._patience_s = max(config.queue_s, 2 * config.lease_s)
        self._drain_s = config.drain_s

    def to_any(self, respond: Respond = failures.respond, *, spread: bool = False) -> ASGIApp:
        """With `spread`, every worker has taken on what the request changed before it is answered."""
        return partial(self._pass, _Journey(""), respond, spread)

    def to_steward(self, *, spread: bool = False, inner: bool = False) -> ASGIApp:
        return partial(self._pass, _Journey(leases.STEWARD, inner=inner), failures.respond, spread)

    async def spread(self) -> None:
        """Return once every worker has reread what it keeps in memory."""
        with suppress(RoostError):  # each also looks by itself, now and then
            await self._rollcall.call("refresh")

    def to_owner_of(
        self,
        whose: Whose,
        *,
        or_else: ASGIApp,
        respond: Respond = failures.respond,
        only_if_held: bool = False,
    ) -> ASGIApp:
        """`or_else` answers if there is no such workspace, or if it has no owner and is not to get one."""

        def find(connection: sa.Connection) -> _Journey | None:
            with suppress(NotFound):
                workspace_id = whose if isinstance(whose, str) else whose(connection)
                if workspace_id and (key := leases.key_by_id(connection, workspace_id)):
                    return _Journey(key, members.holder(connection, key))
            return None

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                journey = await self._db.read(find)
            except RoostError as error:
                return await respond(error)(scope, receive, send)
            if journey is None or (only_if_held and journey.worker is None):
                return await or_else(scope, receive, send)
            return await self._pass(journey, respond, False, scope, receive, send)

        return app

    async def _pass(
        self, journey: _Journey, respond: Respond, spread: bool, scope: Scope, receive: Receive, send: Send
    ) -> None:
        async def before_success() -> None:
            if spread:
                await self.spread()

        exchange = Exchange(scope, receive, send, before_success)
        try:
            with suppress(ClientDisconnect):
                await exchange.prepare()
                await self._persist(journey, exchange, scope)
        except BodyRefused as refusal:
            await respond(refusal.error)(scope, receive, send)
        except RoostError as error:
            await respond(error)(scope, receive, send)

    async def _persist(self, journey: _Journey, exchange: Exchange, scope: Scope) -> None:
        began = anyio.current_time()
        deadline = began + self._patience_s
        while True:
            with anyio.CancelScope(deadline=deadline):
                journey.worker = journey.worker or await self._find(journey)
            if (worker := journey.worker) is None:
                metrics.FAILED_RELAYS["no_worker"].inc()
                raise WorkerLost(
                    f"no worker can serve this: {journey.obstacle}", hint="see `roost workers list`"
                )
            move, key = self._fleet.next_move(journey.key), journey.key
            if await self._attempt(journey, worker, exchange, scope):
                return
            if worker.state == "draining":
                deadline = began + self._patience_s + self._drain_s
            if key and journey.key == key:
                await until(move, at_most_s=_PAUSE_S)
            journey.worker = None

    async def _find(self, journey: _Journey) -> Member:
        if journey.key:
            return await self._fleet.owner(journey.key)
        while (worker := self._fleet.any_but(journey.refused)) is None:
            await until(self._fleet.changes.next, at_most_s=_PAUSE_S)
            journey.refused.clear()
        return worker

    async def _attempt(self, journey: _Journey, worker: Member, exchange: Exchange, scope: Scope) -> bool:
        """Whether that was the end of it."""
        hop = hops.Hop(journey.key, scope["scheme"] in ("https", "wss"), self._tls_port, journey.inner)
        journey.refused.add(worker.term)
        needed = None
        try:
            with self._fleet.while_alive(worker):
                needed = await exchange.attempt(
                    self.lines, worker.url, self.seal.close(hop, worker.term, scope)
                )
        except Unreachable as cause:
            metrics.FAILED_RELAYS["unreachable"].inc()
            journey.obstacle = f"{worker.id} is out of reach at {worker.url}: {cause}"
            return False
        if exchange.over:
            return True
        if exchange.spent or (needed is None and not exchange.is_harmless_to_repeat):
            metrics.FAILED_RELAYS["lost"].inc()
            raise WorkerLost(
                f"the worker {worker.id} was lost during the request",
                hint="it may have partly run; another worker takes over, from the last checkpoint",
            )
        journey.obstacle = f"{worker.id} does not take it; it is handing work over, or has just restarted"
        if needed and await self._exists(needed):
            journey.key = needed
        return False

    async def _exists(self, key: str) -> bool:
        """One that a worker made for the request, and could not start, is gone again."""
        return key == leases.STEWARD or bool(await self._db.read(partial(leases.key_by_id, workspace_id=key)))
