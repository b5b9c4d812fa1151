"""The one place where the parts are built and wired together."""

import gc
import importlib.metadata
import logging
import os
import resource
import shlex
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from roost.access.vault import Vault
from roost.api.access.visits import Visits
from roost.api.app import create_app
from roost.api.e2b.keys import E2bKeys
from roost.api.e2b.lifecycle import Lifecycle
from roost.api.e2b.metrics import Metrics
from roost.api.e2b.parts import E2b
from roost.api.gate import Keys
from roost.api.listening import GRACE_S, Http, Listener, listen
from roost.api.previews.access import Previews
from roost.api.services import Services
from roost.api.traffic import Traffic
from roost.backends.base import Backend
from roost.backends.computers.backend import OnComputers
from roost.backends.computers.registry import Computers
from roost.backends.local import examine, open_backends, settle
from roost.backends.storage import Storage
from roost.config import Config
from roost.datadir import ServerRecord, default_data_dir
from roost.db.database import Database, open_database
from roost.engine.engine import open_engine
from roost.engine.models.model import Models
from roost.engine.runner import Parts
from roost.errors import InvalidConfig, NoSpace, RoostError, StoreUnavailable, Unsupported
from roost.extensions.hooks import HookRunner
from roost.extensions.kits import Kits
from roost.extensions.mcp.registry import Registry
from roost.extensions.mcp.servers import McpServers
from roost.extensions.packages import Packages
from roost.extensions.plugins.knowledge import Knowledge
from roost.extensions.plugins.offering import Offering
from roost.extensions.plugins.plugins import open_plugins
from roost.extensions.skills.library import Library
from roost.extensions.skills.skills import Skills
from roost.masking import MaskingFormatter
from roost.schema.sandboxes import System
from roost.schema.store import Checked
from roost.store.store import Store, open_store
from roost.tools.approvals import Approvals
from roost.tools.clearance import Clearance
from roost.tools.dispatcher import Dispatcher
from roost.worker import upkeep
from roost.worker.copies.copies import Copies
from roost.worker.copies.copy import Facilities
from roost.worker.copies.progress import Progresses
from roost.worker.copies.records import CopyRecords
from roost.worker.copies.watches import Watches
from roost.worker.egress.dialer import Dialer
from roost.worker.errands import Errands
from roost.worker.history.history import History
from roost.worker.janitor import Janitor
from roost.worker.plans import Planner, needs_restart
from roost.worker.runtimes.creation import Creation
from roost.worker.runtimes.packages import SharedPackages
from roost.worker.runtimes.runtimes import Runtimes
from roost.worker.volumes import Volumes
from roost.worker.worker import open_worker
from roost.workspaces import footprints
from roost.workspaces.events import EventLog, open_event_log
from roost.workspaces.profiles import Profiles
from roost.workspaces.records import Workspaces
from roost.workspaces.skills import SkillRecords

__all__ = ["check", "examine", "serve", "settle"]

_WANTED_FILES = 2**16


def serve(config: Config, *, background: bool = False) -> None:
    """Serve until told to stop. In the `background`, also stop when idle."""
    handler = logging.StreamHandler()
    handler.setFormatter(MaskingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    _allow_more_files()
    sys.setswitchinterval(0.001)  # or each turn of the event loop could wait 5 ms for a thread that saves
    with config.data.locked(), listen(config) as listeners:
        storage = Storage(config.data)
        backends = open_backends(config, storage)
        named, config = config, settle(config, lambda name: backends[name].examine().usable)
        if config.backend != named.backend:
            cause = backends[named.backend].examine().checks[0].detail
            print(f"Sandboxes will be Docker's containers: {cause}", file=sys.stderr)
        _require(backends[config.backend])
        anyio.run(
            _run, config, listeners, storage, backends, background, backend_options={"use_uvloop": True}
        )


def check(config: Config, *, rebuild: bool) -> Checked:
    """For a data folder on which no server runs."""

    async def work(config: Config, backends: dict[str, Backend]) -> Checked | RoostError:
        async with open_database(config.data.database) as db, open_event_log(db) as log:
            planner = await _planner(config, db, backends, await Computers.open(db))
            try:
                facilities = await _facilities(config, db, open_store(config, db), log, storage, planner)
                return await upkeep.check(
                    Copies(facilities, Workspaces(db, log, config, planner.vet)), rebuild=rebuild
                )
            except RoostError as error:  # raised outside, or it would come out wrapped in a group
                return error

    if not config.data.database.exists():
        raise InvalidConfig(f"{config.data_dir} holds no Roost database", hint="check --data-dir")
    with config.data.locked():
        storage = Storage(config.data)
        backends = open_backends(config, storage) if rebuild else {}
        settled = settle(config, lambda name: backends[name].examine().usable) if rebuild else config
        if isinstance(outcome := anyio.run(work, settled, backends), RoostError):
            raise outcome
        return outcome


@asynccontextmanager
async def _open_services(
    config: Config,
    db: Database,
    storage: Storage,
    backends: dict[str, Backend],
    keys: Keys,
    tls_port: int | None,
) -> AsyncIterator[Services]:
    computers, store = await Computers.open(db), open_store(config, db)
    planner = await _planner(config, db, backends, computers)
    try:
        await anyio.to_thread.run_sync(lambda: store.bucket)
    except (StoreUnavailable, NoSpace) as error:  # the copies on disk can be worked in meanwhile
        logging.getLogger(__name__).warning("%s", error)
    system = System(
        version=importlib.metadata.version("roost"),
        provider=config.provider,
        default_backend=config.backend,
        backends=[await anyio.to_thread.run_sync(backends[config.backend].examine)],
        model=config.model,
    )
    async with open_event_log(db) as log:
        workspaces = Workspaces(db, log, config, planner.vet)
        await workspaces.doom_setups()
        copies = Copies(await _facilities(config, db, store, log, storage, planner), workspaces)
        dialer, history, approvals = Dialer(config), History(copies, workspaces), Approvals(db, log)
        async with (
            open_worker(workspaces, copies, dialer) as worker,
            open_plugins(worker, workspaces) as plugins,
        ):
            hooks, errands = HookRunner(worker, log, dialer), Errands(worker, computers, dialer)
            dispatcher = Dispatcher(worker, errands, log, Clearance(worker, errands, approvals), hooks)
            registry, knowledge = await Registry.open(db, planner.vault), Knowledge(plugins, workspaces)
            mcp_servers = McpServers(worker, log, dialer, registry, config, plugins.all)
            kits = Kits(worker, [Skills(worker), mcp_servers, Offering(plugins, knowledge)])
            parts = Parts(log, worker, history, dispatcher, kits, approvals, hooks, Models(config, dialer))
            async with (
                open_engine(config, db, parts) as engine,
                anyio.create_task_group() as chores,
            ):
                chores.start_soon(Janitor(worker, workspaces, engine.cancel_all).run)
                e2b = E2b(E2bKeys(keys.token), Lifecycle(worker, engine.cancel_all), Metrics(worker))
                chores.start_soon(e2b.lifecycle.keep_deadlines)
                chores.start_soon(e2b.metrics.keep_sampling)
                runtimes = Runtimes(worker, history, workspaces)
                profiles = Profiles(db, log, planner.vet, needs_restart)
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
                    Volumes(storage, workspaces),
                    Creation(copies.facilities, workspaces),
                    runtimes,
                    profiles,
                    packages,
                    Previews(config.preview_domain, keys.token, tls_port),
                    e2b,
                    Visits(db),
                    planner.vault,
                    computers,
                    system,
                )
                chores.cancel_scope.cancel()


async def _planner(
    config: Config, db: Database, backends: dict[str, Backend], computers: Computers
) -> Planner:
    return Planner(config, backends | {"computer": OnComputers(computers)}, await Vault.open(db, config))


async def _facilities(
    config: Config, db: Database, store: Store, log: EventLog, storage: Storage, planner: Planner
) -> Facilities:
    records, interrupted = await db.read(CopyRecords), await db.read(footprints.interrupted)
    return Facilities(
        config,
        db,
        log,
        store,
        storage,
        planner,
        records,
        await db.read(SkillRecords),
        Progresses(log.emit),
        Watches(config.max_watched),
        interrupted,
    )


async def _run(
    config: Config,
    listeners: list[Listener],
    storage: Storage,
    backends: dict[str, Backend],
    background: bool,
) -> None:
    token = config.token.get_secret_value() if config.token else config.data.secret("token")
    keys = Keys(token, config.data.secret("operator-key"))
    if config.e2b_api_key and E2bKeys(token).is_the_admins(config.e2b_api_key.get_secret_value()):
        raise InvalidConfig(
            "e2b_api_key is this server's own key", hint="give that of E2B, or of another Roost"
        )
    tls_port = next((each.port for each in listeners if each.tls), None)
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGUSR1) as signals:
        async with (
            open_database(config.data.database) as db,
            _open_services(config, db, storage, backends, keys, tls_port) as services,
            anyio.create_task_group() as tasks,
        ):
            traffic = Traffic(create_app(services, keys))
            servers = {Http(traffic, each): each.socket for each in listeners}
            for http, bound in servers.items():
                tasks.start_soon(http.serve, [bound])
            gc.freeze()  # what has been imported is here to stay, and full collections need not walk it
            url = listeners[0].url
            config.data.announce(
                ServerRecord(url, os.getpid(), keys.token, keys.operator_key, config.backend, background)
            )
            _greet(config, services.system, " and ".join(each.url for each in listeners))

            await _time_to_stop(signals, services, traffic, background)
            for http in servers:
                http.should_exit = True
            with anyio.move_on_after(GRACE_S):
                while traffic.busy:  # noqa: ASYNC110 - once, at shutdown
                    await anyio.sleep(0.02)
            services.worker.copies.facilities.waits.close()  # a change of settings cannot be interrupted
            traffic.interrupt()


async def _time_to_stop(
    signals: AsyncIterator[signal.Signals], services: Services, traffic: Traffic, background: bool
) -> None:
    idle_s = services.config.background_idle_s
    while True:
        received = None
        with anyio.move_on_after(min(idle_s / 2, 5) if background else None):
            received = await anext(signals)
        if received in (signal.SIGINT, signal.SIGTERM):
            return
        unwanted = received == signal.SIGUSR1 or (
            traffic.quiet_s >= idle_s and not await services.e2b.lifecycle.any_running()
        )
        if background and unwanted and not (traffic.busy or services.engine.busy):
            return


def _require(backend: Backend) -> None:
    """Roost never falls back to less isolation by itself."""
    for check in backend.examine().checks:
        if check.status == "failed":
            raise Unsupported(f"the {backend.name} backend cannot run: {check.detail}", hint=check.fix)


def _greet(config: Config, system: System, url: str) -> None:
    [default] = system.backends
    found = config.data_dir == default_data_dir().resolve()
    first = "" if found else f"after `export ROOST_DATA_DIR={shlex.quote(str(config.data_dir))}`, "
    lines = [
        f"Roost {system.version} is serving at {url}",
        f"  data     {config.data_dir}",
        f"  {'backend ' if config.provider == 'embedded' else 'provider'} {config.backend}",
        f"  model    {config.model or 'none; set ROOST_MODEL to use `roost run`'}",
        f"  token    {first}`roost env` prints it and the other commands find it",
        *(f"WARNING: {check.detail}" for check in default.checks if check.status == "warning"),
    ]
    print("\n".join(lines), file=sys.stderr, flush=True)


def _allow_more_files() -> None:
    """Each sandbox and each connection takes descriptors, and the usual soft limit is 1024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
