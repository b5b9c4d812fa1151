"""The one place where the parts are built and wired together."""

import gc
import importlib.metadata
import logging
import os
import resource
import shlex
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import anyio
import uvicorn

from roost.access.vault import Vault
from roost.api.access.visits import Visits
from roost.api.app import create_app
from roost.api.e2b.keys import E2bKeys
from roost.api.e2b.lifecycle import Lifecycle
from roost.api.gate import Keys
from roost.api.previews.access import Previews
from roost.api.services import Services
from roost.api.traffic import Traffic
from roost.backends.base import Backend
from roost.backends.local import examine, open_backends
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
from roost.schema.base import MAX_JSON_BYTES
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

__all__ = ["check", "examine", "serve"]

_GRACE_S = 2
_WANTED_FILES = 2**16


def serve(config: Config, *, background: bool = False) -> None:
    """Serve until told to stop. In the `background`, also stop when idle."""
    handler = logging.StreamHandler()
    handler.setFormatter(MaskingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    _allow_more_files()
    sys.setswitchinterval(0.001)  # or each turn of the event loop could wait 5 ms for a thread that saves
    with config.data.locked(), _listen(config) as listener:
        storage = Storage(config.data)
        backends = open_backends(config, storage)
        _require(backends[config.backend])
        anyio.run(_run, config, listener, storage, backends, background, backend_options={"use_uvloop": True})


def check(config: Config, *, rebuild: bool) -> Checked:
    """For a data folder on which no server runs."""

    async def work() -> Checked | RoostError:
        async with open_database(config.data.database) as db, open_event_log(db) as log:
            storage = Storage(config.data)
            planner = Planner(
                config, open_backends(config, storage) if rebuild else {}, await Vault.open(db, config)
            )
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
        if isinstance(outcome := anyio.run(work), RoostError):
            raise outcome
        return outcome


@asynccontextmanager
async def _open_services(
    config: Config, db: Database, storage: Storage, backends: dict[str, Backend], keys: Keys
) -> AsyncIterator[Services]:
    planner, store = Planner(config, backends, await Vault.open(db, config)), open_store(config, db)
    try:
        await anyio.to_thread.run_sync(lambda: store.bucket)
    except (StoreUnavailable, NoSpace) as error:  # the copies on disk can be worked in meanwhile
        logging.getLogger(__name__).warning("%s", error)
    system = System(
        version=importlib.metadata.version("roost"),
        provider=config.provider,
        default_backend=config.backend,
        backends=[backend.examine() for backend in backends.values()],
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
            hooks = HookRunner(worker, log, dialer)
            dispatcher = Dispatcher(worker, log, Clearance(worker, approvals), hooks)
            registry, knowledge = await Registry.open(db, planner.vault), Knowledge(plugins, workspaces)
            mcp_servers = McpServers(worker, log, dialer, registry, config, plugins.all)
            kits = Kits(worker, [Skills(worker), mcp_servers, Offering(plugins, knowledge)])
            parts = Parts(log, worker, history, dispatcher, kits, approvals, hooks, Models(config, dialer))
            async with (
                open_engine(config, db, parts) as engine,
                anyio.create_task_group() as chores,
            ):
                chores.start_soon(Janitor(worker, workspaces, engine.cancel_all).run)
                e2b = Lifecycle(worker, engine.cancel_all)
                chores.start_soon(e2b.keep_deadlines)
                volumes, previews = Volumes(storage, workspaces), Previews(config.preview_domain, keys.token)
                runtimes = Runtimes(worker, history, workspaces)
                profiles = Profiles(db, log, planner.vet, needs_restart)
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
                    volumes,
                    Creation(copies.facilities, workspaces),
                    runtimes,
                    profiles,
                    SharedPackages(worker, workspaces, runtimes, profiles, chores),
                    previews,
                    e2b,
                    E2bKeys(keys.token),
                    Visits(db),
                    planner.vault,
                    system,
                )
                chores.cancel_scope.cancel()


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
    config: Config, listener: socket.socket, storage: Storage, backends: dict[str, Backend], background: bool
) -> None:
    token = config.token.get_secret_value() if config.token else config.data.secret("token")
    keys = Keys(token, config.data.secret("operator-key"))
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGUSR1) as signals:
        async with (
            open_database(config.data.database) as db,
            _open_services(config, db, storage, backends, keys) as services,
            anyio.create_task_group() as tasks,
        ):
            traffic = Traffic(create_app(services, keys))
            http = _Http(traffic)
            tasks.start_soon(http.serve, [listener])
            gc.freeze()  # what has been imported is here to stay, and full collections need not walk it
            url = _url(listener)
            config.data.announce(
                ServerRecord(url, os.getpid(), keys.token, keys.operator_key, config.backend, background)
            )
            _greet(config, services.system, url)

            await _time_to_stop(signals, services, traffic, background)
            http.should_exit = True
            with anyio.move_on_after(_GRACE_S):
                while traffic.busy:  # noqa: ASYNC110 - once, at shutdown
                    await anyio.sleep(0.02)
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
        unwanted = received == signal.SIGUSR1 or traffic.quiet_s >= idle_s
        if background and unwanted and not (traffic.busy or services.engine.busy):
            return


class _Http(uvicorn.Server):
    def __init__(self, app: Traffic) -> None:
        super().__init__(
            uvicorn.Config(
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
                timeout_graceful_shutdown=_GRACE_S + 5,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise a signal again at its own end, before the sandboxes are stopped."""
        yield


def _listen(config: Config) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InvalidConfig(
            f"cannot listen on {config.host}:{config.port}: {cause}", hint="choose another --port or --host"
        ) from error


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _require(backend: Backend) -> None:
    """Roost never falls back to less isolation by itself."""
    for check in backend.examine().checks:
        if check.status == "failed":
            raise Unsupported(f"the {backend.name} backend cannot run: {check.detail}", hint=check.fix)


def _greet(config: Config, system: System, url: str) -> None:
    default = next(report for report in system.backends if report.name == config.backend)
    found = config.data_dir == default_data_dir().resolve()
    first = "" if found else f"after `export ROOST_DATA_DIR={shlex.quote(str(config.data_dir))}`, "
    lines = [
        f"Roost {system.version} is serving at {url}",
        f"  data     {config.data_dir}",
        f"  backend  {config.backend}",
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
