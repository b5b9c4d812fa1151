"""A serving process, from its start to its end."""

import gc
import logging
import os
import resource
import shlex
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

import anyio

from roost.api.app import create_app
from roost.api.e2b.keys import E2bKeys
from roost.api.gate import Keys
from roost.api.listening import GRACE_S, Http
from roost.api.services import Services
from roost.api.traffic import Traffic
from roost.backends.base import Backend
from roost.backends.local import open_backends, settle
from roost.backends.storage import Storage
from roost.client.wire import console_link
from roost.config import Config
from roost.datadir import ServerRecord, default_data_dir
from roost.db.sqlite import open_sqlite
from roost.errors import InvalidConfig, RoostError, Unsupported
from roost.server import gauges, memory
from roost.server.logs import Log
from roost.server.parts import Site, open_embedded
from roost.server.ports import Ports, Serving, open_ports

logger = logging.getLogger(__name__)

_WANTED_FILES = 2**16
_LAST_FLUSH_S = 30


def serve(config: Config, *, server: bool = True, worker: bool = True, background: bool = False) -> None:
    """Serve until told to stop. In the `background`, also stop when idle. Only a cluster splits the roles."""
    log = Log(config)
    with log.to_the_end():
        if not (config.database_url or (server and worker)):
            raise InvalidConfig(
                "servers and workers apart need a database to share",
                hint="set database_url; see docs/cluster.md",
            )
        _allow_more_files()
        sys.setswitchinterval(0.001)  # or each turn of the event loop could wait 5 ms for a thread that saves
        with config.data.locked(), open_ports(config, server=server, worker=worker) as ports:
            if ports.worker:
                log.sign_as(config.worker_id or config.data.worker_id())
            storage = Storage(config.data, config.volumes_dir)
            config, backends = _equip(config, storage, log) if worker else (config, {})
            with ungrouped():
                run = partial(_run, config, ports, storage, backends, log, background)
                anyio.run(run, backend_options={"use_uvloop": True})


@contextmanager
def ungrouped() -> Iterator[None]:
    """Not by `except*`, from which an error comes out in a new group on the first releases of Python 3.11."""
    try:
        yield
    except BaseExceptionGroup as failures:
        if failures.split(RoostError)[1]:
            raise
        raise _first_of(failures) from None


def _first_of(failure: BaseException) -> BaseException:
    return _first_of(failure.exceptions[0]) if isinstance(failure, BaseExceptionGroup) else failure


def _equip(config: Config, storage: Storage, log: Log) -> tuple[Config, dict[str, Backend]]:
    backends = open_backends(config, storage)
    if config.database_url:  # only now that the former sandboxes are gone for certain
        from roost.cluster.term import outwait_an_outage

        outwait_an_outage(config.database_url.get_secret_value())
    settled = settle(config, lambda name: backends[name].examine().usable)
    if settled.backend != config.backend:
        cause = backends[config.backend].examine().checks[0].detail
        log.tell(f"Sandboxes will be Docker's containers: {cause}")
    _require(backends[settled.backend])
    return settled, backends


@asynccontextmanager
async def _open(
    config: Config, storage: Storage, backends: dict[str, Backend], ports: Ports, keys: Keys
) -> AsyncIterator[Serving]:
    if config.database_url:
        from roost.server.membership import open_member  # an embedded server does without its imports

        async with open_member(config, storage, backends, ports, keys) as serving:
            yield serving
    else:
        async with (
            open_sqlite(config.data.database) as db,
            open_embedded(Site(config, db, storage, backends), keys, ports.tls_port) as services,
        ):
            yield Serving(services, create_app(services, keys))


async def _run(
    config: Config, ports: Ports, storage: Storage, backends: dict[str, Backend], log: Log, background: bool
) -> None:
    token = config.token.get_secret_value() if config.token else config.data.secret("token")
    keys = Keys(token, config.data.secret("operator-key"))
    if config.e2b_api_key and E2bKeys(token).is_the_admins(config.e2b_api_key.get_secret_value()):
        raise InvalidConfig(
            "e2b_api_key is this server's own key", hint="give that of E2B, or of another Roost"
        )
    with (
        anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGUSR1) as signals,
        memory.trimming(),
    ):
        async with (
            _open(config, storage, backends, ports, keys) as serving,
            anyio.create_task_group() as tasks,
        ):
            if backends:
                gauges.of_sandboxes(serving.services)
            traffic, passed_on = Traffic(serving.app), Traffic(serving.door or serving.app)
            listeners = dict.fromkeys(ports.public, traffic) | (
                {ports.worker: passed_on} if ports.worker else {}
            )
            servers = {Http(app, each): each.socket for each, app in listeners.items()}
            for http, bound in servers.items():
                tasks.start_soon(http.serve, [bound])
            gc.freeze()  # what has been imported is here to stay, and full collections need not walk it
            url = next(iter(listeners)).url
            config.data.announce(
                ServerRecord(
                    url,
                    os.getpid(),
                    keys.token,
                    keys.operator_key,
                    config.backend,
                    background,
                    not ports.public,
                )
            )
            # A log that is kept, or gathered from many machines, is no place for the token.
            in_sight = not (background or config.database_url or config.log_format == "json")
            _greet(config, serving, ports, log, keys.token if in_sight else None)

            await _time_to_stop(signals, serving.services, traffic, background)
            if serving.drain:
                await _drain(serving.drain, signals, config.drain_s + _LAST_FLUSH_S)
            for http in servers:
                http.should_exit = True
            with anyio.move_on_after(GRACE_S):
                while traffic.busy or passed_on.busy:  # noqa: ASYNC110 - once, at shutdown
                    await anyio.sleep(0.02)
            waits = serving.services.worker.copies.facilities.waits
            waits.close()  # a change of settings cannot be interrupted
            traffic.interrupt()
            passed_on.interrupt()


async def _drain(
    drain: Callable[[], Awaitable[None]], signals: AsyncIterator[signal.Signals], at_most_s: float
) -> None:
    """A second signal cuts it short."""

    async def hurry() -> None:
        with anyio.move_on_after(at_most_s):
            await anext(signals)
        logger.warning("this worker ends before all its workspaces are handed over")
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(hurry)
        await drain()
        tasks.cancel_scope.cancel()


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


def _greet(config: Config, serving: Serving, ports: Ports, log: Log, token: str | None) -> None:
    system, worker_id = serving.services.system, serving.services.worker.tenure.worker_id
    found = config.data_dir == default_data_dir().resolve()
    first = "" if found else f"after `export ROOST_DATA_DIR={shlex.quote(str(config.data_dir))}`, "
    facts = {
        "data": config.data_dir,
        "worker": worker_id,
        "address": serving.address,
        "provider" if config.provider == "e2b" else "backend": system.backends and config.backend,
        "model": system.backends and (config.model or "none; set ROOST_MODEL to use `roost run`"),
        "console": ports.public and console_link(ports.public[-1].url, token),
        "token": ports.public and f"{first}`roost env` prints it and the other commands find it",
    }
    urls = " and ".join(each.url for each in ports.public)
    log.tell(
        f"Roost {system.version} " + (f"is serving at {urls}" if urls else "has joined its cluster"),
        logging.INFO,
        **{name: str(fact) for name, fact in facts.items() if fact},
    )
    for check in (check for each in system.backends for check in each.checks if check.status == "warning"):
        log.tell(check.detail, logging.WARNING)


def _allow_more_files() -> None:
    """Each sandbox and each connection takes descriptors, and the usual soft limit is 1024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
