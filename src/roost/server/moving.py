"""`roost migrate`: from an embedded installation to the database and the store of a cluster.

The packs go first and the tables last, in one transaction. So after an interruption the database is empty
or complete, and the next attempt goes on with the packs that are there.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import anyio
import psycopg
import sqlalchemy as sa
from anyio import from_thread

from roost.backends.computers.registry import Computers
from roost.backends.local import open_backends, settle
from roost.backends.storage import Storage
from roost.config import Config
from roost.db import tables, transfer
from roost.db.database import Database
from roost.db.postgres import Postgres, cause_of, open_postgres
from roost.db.sqlite import open_sqlite
from roost.errors import Conflict, Corrupt, DatabaseUnavailable, InvalidConfig, RoostError
from roost.server.parts import Site, open_copies
from roost.server.process import ungrouped
from roost.store import checking, copying
from roost.store.store import Store, open_bucket
from roost.worker.copies.copies import Copies
from roost.workspaces import footprints, leases
from roost.workspaces.events import open_event_log
from roost.workspaces.roots import roots

logger = logging.getLogger(__name__)


class Moved(NamedTuple):
    workspaces: int
    packs: int
    bytes: int
    worker_id: str
    """Of the worker that has the copies."""
    unsaved: list[str]
    """The workspaces whose latest changes are only on their computers."""


def migrate(config: Config, database_url: str, target: Config) -> Moved:
    """`config` has the embedded server's settings, and `target` the same with the cluster's store."""
    if config.database_url:
        raise InvalidConfig(
            "these settings name a cluster already", hint="run this with those of the embedded server"
        )
    if not database_url.startswith(("postgresql://", "postgres://")):
        raise InvalidConfig("--database-url cannot be read", hint="write postgresql://USER@HOST/NAME")
    if _place_of(target) == _place_of(config):
        raise InvalidConfig(
            f"{target.store_url} is the embedded server's own store",
            hint="give another prefix; and leave store_url as it was until the move is done",
        )
    if not config.data.database.exists():
        raise InvalidConfig(f"{config.data_dir} holds no Roost database", hint="check --data-dir")
    with config.data.locked():
        storage = Storage(config.data)
        with ungrouped():
            moved = anyio.run(_migrate, config, storage, database_url, target)
        for name, given in (("token", config.token), ("secret-key", config.secret_key)):
            if not given:
                config.data.secret(name)  # a cluster needs it, even if this server never has
        return moved


def _place_of(config: Config) -> object:
    return config.store_folder or str(config.store_url).rstrip("/")


async def _migrate(config: Config, storage: Storage, database_url: str, target: Config) -> Moved:
    backends = await anyio.to_thread.run_sync(open_backends, config, storage)
    config = settle(config, lambda name: backends[name].examine().usable)
    async with open_sqlite(config.data.database) as source, open_postgres(database_url, config.lease_s) as db:
        async with open_event_log(source) as log:
            site = Site(config, source, storage, backends)
            copies, _ = await open_copies(site, log, await Computers.open(source))
            unsaved = await _flush(copies)
        move = _Move(config, source, db)
        return await anyio.to_thread.run_sync(move.run, copies.facilities.store, target, unsaved)


async def _flush(copies: Copies) -> list[str]:
    """Returns the workspaces that it cannot: no computer is connected while no server runs."""
    facilities, unsaved = copies.facilities, []
    db, among = facilities.db, leases.everywhere
    facilities.interrupted.update(await db.read(partial(footprints.interrupted, among=among)))
    for workspace_id, record in (await db.write(partial(facilities.records.load, among=among))).items():
        if record.flushed:
            continue
        name = (await copies.get(workspace_id)).workspace.name
        if record.remote and record.remote.backend == "computer":
            unsaved.append(name)
            continue
        logger.info("saving workspace %s", name)
        try:
            await copies.flush(workspace_id)
        except RoostError as error:
            raise type(error)(f"cannot save workspace {name}: {error.message}", hint=error.hint) from error
    return unsaved


class _Move:
    """In a thread."""

    def __init__(self, config: Config, source: Database, target: Postgres) -> None:
        self._data = config.data
        self._worker_id = config.worker_id or config.data.worker_id()
        self._source = source
        self._engine = target.engine("READ COMMITTED", {"enable_seqscan": "on"}, poolclass=sa.NullPool)

    def run(self, store: Store, target: Config, unsaved: list[str]) -> Moved:
        if problems := self._source.problems():
            raise Corrupt(f"{self._data.database} is damaged: {problems[0]}", hint="restore a backup")
        self._with_both(_is_to_be_filled)  # better refused now than after hours of copying

        logger.info("copying the packs to %s", target.store_url)
        copying.copy(store, bucket := open_bucket(target))
        logger.info("reading them back")
        named = partial(self._source.read_now, roots)
        checked = checking.check(
            Store(bucket, store.index), named, from_thread.check_cancelled, rebuild=False
        )
        if not checked.ok:
            raise Corrupt(
                f"the copy of the store is not sound: {checked.problems[0]}",
                hint="mend what `roost check` finds here, and then give an empty prefix",
            )

        logger.info("copying the tables")
        self._with_both(_fill)
        listed = sa.select(sa.func.count()).select_from(tables.workspaces)
        count = self._source.read_now(lambda connection: connection.execute(listed).scalar_one())
        return Moved(count, checked.packs, checked.bytes, self._worker_id, unsaved)

    def _with_both(self, work: Callable[[sa.Connection, transfer.Rows], object]) -> None:
        def query(source: sa.Connection) -> None:
            with _translating(), self._engine.begin() as target:
                work(target, partial(self._rows, source))

        self._source.read_now(query)

    def _rows(self, source: sa.Connection, table: sa.Table) -> Iterable[transfer.Row]:
        """Those of the source, but that the copies are now a worker's: the one that has this data folder."""
        from_thread.check_cancelled()
        if table is tables.leases:
            lease = {"worker_id": self._worker_id, "epoch": 0, "active": False}
            return [tuple(map((lease | {"key": key}).get, table.c.keys())) for key in self._keys(source)]
        rows = transfer.rows_of(source, table)
        if table is tables.copies:
            at, disk = table.c.keys().index("disk"), self._data.owner()
            return ((*row[:at], disk, *row[at + 1 :]) for row in rows)
        return rows

    def _keys(self, source: sa.Connection) -> set[str]:
        """Of the leases under which something lies here. Private mounts outlast their copy's record."""
        workspaces = tables.workspaces.c
        recorded = workspaces.id.in_(sa.select(tables.copies.c.workspace_id))
        query = sa.select(
            workspaces.id, leases.key_for(workspaces.id), recorded | workspaces.attach.is_not(None)
        )
        return {
            key for name, key, here in source.execute(query) if here or (self._data.copies / name).exists()
        }


def _is_to_be_filled(target: sa.Connection, wanted: transfer.Rows) -> bool:
    """False if an earlier attempt has done that."""
    if transfer.is_empty(target):
        return True
    if transfer.difference(target, wanted):
        raise Conflict("the database is not empty", hint="create a new one, and start no cluster on it yet")
    return False


def _fill(target: sa.Connection, wanted: transfer.Rows) -> None:
    transfer.lock(target)
    if _is_to_be_filled(target, wanted):
        transfer.fill(target, wanted)
        target.exec_driver_sql("ANALYZE")


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (sa.exc.DBAPIError, psycopg.Error) as error:
        raise DatabaseUnavailable(
            f"cannot copy the tables: {cause_of(error)}", hint="check PostgreSQL, and run this again"
        ) from error
