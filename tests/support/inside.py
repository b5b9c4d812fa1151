"""A worker in the test's own process, for parts that are called with a sandbox."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

from roost.backends.computers.registry import Computers
from roost.backends.local import open_backends
from roost.backends.storage import Storage
from roost.config import Config
from roost.db.sqlite import open_sqlite
from roost.schema.workspaces import NewWorkspace
from roost.server.parts import Site, open_copies
from roost.worker.egress.dialer import Dialer
from roost.worker.worker import Worker, open_worker
from roost.workspaces.events import EventLog, open_event_log
from roost.workspaces.records import Workspaces


@dataclass
class Inside:
    worker: Worker
    workspaces: Workspaces
    log: EventLog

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
        storage, dialer = Storage(config.data), Dialer(config, {})
        async with open_sqlite(config.data.database) as db, open_event_log(db) as log:
            site = Site(config, db, storage, open_backends(config, storage))
            copies, workspaces = await open_copies(site, log, await Computers.open(db))
            async with open_worker(workspaces, copies, dialer) as worker:
                yield Inside(worker, workspaces, log)
