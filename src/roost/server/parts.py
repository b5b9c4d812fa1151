"""Building the services, alike for an embedded server and for each process of a cluster."""

import importlib.metadata
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from roost.access.vault import Vault
from roost.api.access.visits import Visits
from roost.api.e2b.keys import E2bKeys
from roost.api.e2b.lifecycle import Lifecycle
from roost.api.e2b.metrics import Metrics
from roost.api.e2b.parts import E2b
from roost.api.gate import Keys
from roost.api.previews.access import Previews
from roost.api.services import Services
from roost.backends.base import Backend
from roost.backends.computers.backend import OnComputers
from roost.backends.computers.registry import Computers
from roost.backends.storage import Storage
from roost.config import Config
from roost.db.database import Database
from roost.engine.engine import open_engine
from roost.engine.models.model import Models
from roost.engine.runner import Parts
from roost.errors import NoSpace, StoreUnavailable
from roost.extensions.hooks import HookRunner
from roost.extensions.kits import Kits
from roost.extensions.mcp.registry import Registry
from roost.extensions.mcp.servers import McpServers
from roost.extensions.packages import Packages
from roost.extensions.plugins.knowledge import Knowledge
from roost.extensions.plugins.offering import Offering
from roost.extensions.plugins.peers import Peers
from roost.extensions.plugins.plugins import open_plugins
from roost.extensions.skills.library import Library
from roost.extensions.skills.skills import Skills
from roost.schema.sandboxes import System
from roost.schema.workspaces import Workspace
from roost.store.holds import Holds
from roost.store.store import open_store
from roost.tools.approvals import Approvals
from roost.tools.clearance import Clearance
from roost.tools.dispatcher import Dispatcher
from roost.worker.copies.copies import Copies
from roost.worker.copies.copy import Facilities
from roost.worker.copies.progress import Progresses
from roost.worker.copies.records import CopyRecords
from roost.worker.copies.watches import Watches
from roost.worker.egress.dialer import Dialer
from roost.worker.egress.overlays.providers import open_overlays
from roost.worker.errands import Errands
from roost.worker.history.history import History
from roost.worker.janitor import Janitor
from roost.worker.plans import Planner, needs_restart
from roost.worker.runtimes.creation import Creation
from roost.worker.runtimes.packages import SharedPackages
from roost.worker.runtimes.runtimes import Runtimes
from roost.worker.tenure import Tenure
from roost.worker.volumes import Volumes
from roost.worker.worker import open_worker
from roost.workspaces.events import EventLog, open_event_log
from roost.workspaces.leases import everywhere
from roost.workspaces.profiles import Profiles
from roost.workspaces.records import Vet, Workspaces
from roost.workspaces.skills import SkillRecords

if TYPE_CHECKING:
    from roost.api.routing.relay import Relay


@dataclass(frozen=True)
class Site:
    """What a process has before it has any services."""

    config: Config
    db: Database
    storage: Storage
    backends: dict[str, Backend]
    """None at all in a server without a worker."""
    tenure: Tenure = field(default_factory=Tenure)
    holds: Holds = field(default_factory=Holds)
    relay: "Relay | None" = None
    peers: Peers | None = None
    is_for_another_worker: Callable[[Workspace], bool] = lambda workspace: False


@asynccontextmanager
async def open_embedded(site: Site, keys: Keys, tls_port: int | None) -> AsyncIterator[Services]:
    async with open_services(site, keys, tls_port) as services, anyio.create_task_group() as chores:
        await services.workspaces.doom_setups(everywhere)
        await services.worker.take_up(everywhere)
        services.computers.expect_all()
        await services.plugins.resume()
        await services.engine.take_up(everywhere)
        chores.start_soon(do_chores, services)
        yield services
        chores.cancel_scope.cancel()


@asynccontextmanager
async def open_services(site: Site, keys: Keys, tls_port: int | None) -> AsyncIterator[Services]:
    """They have yet to take up any workspace, and do nothing unasked."""
    config, db = site.config, site.db
    computers = await Computers.open(db, site.peers.spread if site.peers else None)
    async with open_overlays(config.overlays if site.backends else {}) as overlays, open_event_log(db) as log:
        copies, workspaces = await open_copies(site, log, computers)
        planner = copies.facilities.planner
        try:
            await anyio.to_thread.run_sync(lambda: copies.facilities.store.bucket)
        except (StoreUnavailable, NoSpace) as error:  # the copies on disk can be worked in meanwhile
            logging.getLogger(__name__).warning("%s", error)
        dialer, history, approvals = Dialer(config, overlays), History(copies, workspaces), Approvals(db, log)
        async with (
            open_worker(workspaces, copies, dialer) as worker,
            open_plugins(worker, workspaces, site.peers) as plugins,
        ):
            hooks, errands = HookRunner(worker, log), Errands(worker, computers, dialer)
            dispatcher = Dispatcher(worker, errands, log, Clearance(worker, errands, approvals), hooks)
            registry, knowledge = await Registry.open(db, planner.vault), Knowledge(plugins, workspaces)
            mcp_servers = McpServers(worker, log, registry, config, plugins.all)
            kits = Kits(worker, [Skills(worker), mcp_servers, Offering(plugins, knowledge)])
            models = Models(config, worker.outlet)
            parts = Parts(log, worker, history, dispatcher, kits, approvals, hooks, models)
            async with (
                open_engine(config, db, parts) as engine,
                anyio.create_task_group() as chores,
            ):
                e2b = E2b(E2bKeys(keys.token), Lifecycle(worker, engine.cancel_all), Metrics(worker))
                runtimes = Runtimes(worker, history, workspaces)
                profiles = Profiles(db, log, _vet(site, planner), needs_restart)
                packages = SharedPackages(worker, workspaces, runtimes, profiles, chores)
                chores.start_soon(packages.provide_at_each_start)
                yield Services(
                    config,
                    db,
                    workspaces,
                    log,
                    worker,
                    history,
                    dispatcher,
                    kits,
                    Library(worker, Packages(worker, workspaces)),
                    mcp_servers,
                    plugins,
                    knowledge,
                    approvals,
                    engine,
                    Volumes(config, site.storage, workspaces),
                    Creation(copies.facilities, workspaces),
                    runtimes,
                    profiles,
                    packages,
                    Previews(config.preview_domain, keys.token, tls_port),
                    e2b,
                    Visits(db),
                    planner.vault,
                    computers,
                    await anyio.to_thread.run_sync(_describe, site),
                    site.relay,
                )
                chores.cancel_scope.cancel()


async def open_copies(site: Site, log: EventLog, computers: Computers) -> tuple[Copies, Workspaces]:
    config, db = site.config, site.db
    planner = Planner(
        config, site.backends | {"computer": OnComputers(computers)}, await Vault.open(db, config)
    )
    facilities = Facilities(
        config,
        db,
        log,
        open_store(config, db, site.holds),
        site.storage,
        planner,
        site.tenure,
        CopyRecords(),
        await db.read(SkillRecords),
        Progresses(log.emit),
        Watches(config.max_watched),
    )
    workspaces = Workspaces(db, log, config, _vet(site, planner))
    return Copies(facilities, workspaces), workspaces


async def do_chores(services: Services) -> None:
    """What a worker does unasked."""
    services.worker.spares.open()
    async with anyio.create_task_group() as chores:
        chores.start_soon(Janitor(services.worker, services.workspaces, services.engine.cancel_all).run)
        chores.start_soon(services.e2b.lifecycle.keep_deadlines)
        chores.start_soon(services.e2b.metrics.keep_sampling)


def _vet(site: Site, planner: Planner) -> Vet:
    def vet(workspace: Workspace) -> None:
        if not site.is_for_another_worker(workspace):  # which checks it as it starts the sandbox
            planner.vet(workspace)

    return vet


def _describe(site: Site) -> System:
    config = site.config
    return System(
        version=importlib.metadata.version("roost"),
        provider=config.provider,
        default_backend=config.backend,
        backends=[site.backends[config.backend].examine()] if site.backends else [],
        model=config.model,
    )
