"""A worker in the test's own process, for parts that are called with a sandbox."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

from roost.access.vault import Vault
from roost.backends.local import open_backends
from roost.backends.storage import Storage
from roost.config import Config
from roost.db.database import open_database
from roost.schema.workspaces import NewWorkspace
from roost.server import _facilities
from roost.store.store import open_store
from roost.worker.copies.copies import Copies
from roost.worker.egress.dialer import Dialer
from roost.worker.plans import Planner
from roost.worker.worker import Worker, open_worker
from roost.workspaces.events import EventLog, open_event_log
from roost.workspaces.records import Workspaces


@dataclass
class Inside:
    worker: Worker
    workspaces: Workspaces
    log: EventLog
    dialer: Dialer

    async def create(self, files=None, **settings):
        workspace = await self.workspaces.create(NewWorkspace(settings=settings))
        for path, text in (files or {}).items():
            async with self.worker.use(workspace.id) as sandbox:
                await sandbox.files.write(path, text.encode())
        return workspace


@asynccontextmanager
async def open_inside(data_dir, **settings):
    config = Config(data_dir=data_dir, **{"upstream_proxy": None, **settings})
    with config.data.locked():
        storage, dialer = Storage(config.data), Dialer(config)
        async with open_database(config.data.database) as db, open_event_log(db) as log:
            planner = Planner(config, open_backends(config, storage), await Vault.open(db, config))
            workspaces = Workspaces(db, log, config, planner.vet)
            facilities = await _facilities(config, db, open_store(config, db), log, storage, planner)
            async with open_worker(workspaces, Copies(facilities, workspaces), dialer) as worker:
                yield Inside(worker, workspaces, log, dialer)
