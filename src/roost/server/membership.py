"""Building a process of a cluster: a server, a worker, or both."""

import hmac
import importlib.metadata
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import anyio
import sqlalchemy as sa

from roost.api.app import create_app, create_probes
from roost.api.gate import Keys
from roost.api.listening import Listener
from roost.api.routing.door import Door
from roost.api.routing.inner import Inner, RelayedPeers
from roost.api.routing.relay import Relay
from roost.api.services import Services
from roost.backends.base import Backend
from roost.backends.cdi import registry as cdi
from roost.backends.storage import Storage
from roost.cluster.controller import Controller
from roost.cluster.fleet import Fleet
from roost.cluster.holdings import Bystander, Holdings
from roost.cluster.rollcall import RollCall, SharedHolds
from roost.cluster.stewardship import Stewardship
from roost.cluster.tenancy import Tenancy
from roost.cluster.term import Self, Term
from roost.config import Config
from roost.db.postgres import Postgres, open_postgres
from roost.errors import RoostError
from roost.schema.workers import Offer
from roost.server import gauges
from roost.server.parts import Site, do_chores, open_services
from roost.server.ports import Ports, Serving

_REFRESH_EVERY_S = 30


@asynccontextmanager
async def open_member(
    config: Config, storage: Storage, backends: dict[str, Backend], ports: Ports, keys: Keys
) -> AsyncIterator[Serving]:
    assert config.database_url
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        db = await enter(
            open_postgres(config.database_url.get_secret_value(), config.lease_s, _digests(config))
        )
        fleet, rollcall = Fleet(db), RollCall(db)
        relay, holds = Relay(config, db, fleet, rollcall, ports.tls_port), SharedHolds(rollcall)
        site = Site(config, db, storage, backends, Bystander(db), holds, relay, RelayedPeers(relay))
        holdings = None
        if ports.worker:
            me = await anyio.to_thread.run_sync(_introduce, config, db, backends, ports.worker)
            holdings = Holdings(db, fleet, me)
            gauges.of_leases(holdings)
            site = replace(site, tenure=holdings, is_for_another_worker=holdings.is_for_another)
            await enter((term := Term(db, config.lease_s, lambda: holdings.sandboxes)).serve(me))
        await fleet.look()

        services = await enter(open_services(site, keys, ports.tls_port))
        tasks = await enter(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        refresh, app = partial(_refresh, services), create_app(services, keys)
        for duty in (fleet.keep_looking, relay.lines.keep_tidy, services.visits.keep_reviewing):
            tasks.start_soon(duty)
        tasks.start_soon(_now_and_then, refresh)
        if ports.public:
            controller = Controller(db, config.lease_s)
            gauges.of_the_fleet(fleet, controller.duty)
            tasks.start_soon(controller.run)
        if holdings is None:
            tasks.start_soon(partial(rollcall.answer, refresh=refresh))
            yield Serving(services, app)
            return

        tasks.start_soon(partial(rollcall.answer, refresh=refresh, outwait=holds.outwait_own))
        await services.plugins.refresh()
        stewardship = Stewardship(holdings, services.worker, services.plugins, services.computers)
        tenancy = Tenancy(holdings, fleet, services.worker, services.workspaces, services.engine, stewardship)
        await tasks.start(tenancy.run)
        tasks.start_soon(do_chores, services)

        async def leave() -> None:
            term.is_the_last = True
            await tenancy.drain()

        door = Door(Inner(app, services.plugins), create_probes(services), holdings, relay.seal)
        yield Serving(services, app, door, leave, me.url)


def _digests(config: Config) -> dict[str, int]:
    """Any user of the database sees them, and a token may be short. So its digest depends on the key."""
    assert config.secret_key
    assert config.token
    key = config.secret_key.get_secret_value().encode()
    said = {"secret_key": "", "token": config.token.get_secret_value()}
    return {
        name: int.from_bytes(hmac.digest(key, f"roost digest {text}".encode(), "sha256")[:4]) >> 1
        for name, text in said.items()
    }


async def _refresh(services: Services) -> None:
    """Take on what other processes have changed of the things that are kept in memory."""
    worker = services.worker
    for name in await services.vault.reread():
        await worker.renew_secret(name)
    await services.skills.refresh()
    await services.mcp_servers.refresh()
    if worker.tenure.worker_id:  # a server has no use for them, or for the MCP SDK
        await services.plugins.refresh()
        await services.computers.refresh()
    await worker.renew_settings()


async def _now_and_then(refresh: Callable[[], Awaitable[None]]) -> None:
    """In case the server that should have called for it has died first."""
    while True:
        await anyio.sleep(_REFRESH_EVERY_S)
        with suppress(RoostError):
            await refresh()


def _introduce(config: Config, db: Postgres, backends: dict[str, Backend], listener: Listener) -> Self:
    """This blocks."""
    offer = Offer(
        version=importlib.metadata.version("roost"),
        default_backend=config.backend,
        backends=["computer", *(name for name, each in backends.items() if each.examine().usable)],
        devices=[each.name for each in cdi.listing(config).offered if each.allowed],
        max_active=config.max_active,
    )
    disk = config.data.owner()
    url = config.worker_url or listener.url_at(_own_address(db) if listener.is_on_every_address else None)
    return Self(config.worker_id or config.data.worker_id(), disk, url, offer)


def _own_address(db: Postgres) -> str | None:
    """The one by which this machine reaches the database, as the servers do."""

    def query(connection: sa.Connection) -> str | None:
        with socket.socket(fileno=os.dup(connection.connection.fileno())) as line:
            return None if line.family == socket.AF_UNIX else str(line.getsockname()[0])

    return db.read_now(query)
