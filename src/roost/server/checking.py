"""`roost check`, where no server runs."""

from functools import partial

import anyio

from roost.backends.base import Backend
from roost.backends.computers.registry import Computers
from roost.backends.local import open_backends, settle
from roost.backends.storage import Storage
from roost.config import Config
from roost.db.sqlite import open_sqlite
from roost.errors import InvalidConfig, RoostError
from roost.schema.store import Checked
from roost.server.parts import Site, open_copies
from roost.worker import upkeep
from roost.workspaces.events import open_event_log
from roost.workspaces.leases import everywhere


def check(config: Config, *, rebuild: bool) -> Checked:
    async def work(config: Config, backends: dict[str, Backend]) -> Checked | RoostError:
        async with open_sqlite(config.data.database) as db, open_event_log(db) as log:
            site = Site(config, db, storage, backends)
            try:
                copies, _ = await open_copies(site, log, await Computers.open(db))
                await db.write(partial(copies.facilities.records.load, among=everywhere))
                return await upkeep.check(copies, rebuild=rebuild)
            except RoostError as error:  # raised outside, or it would come out wrapped in a group
                return error

    if config.database_url:
        raise InvalidConfig(
            "a cluster's store is checked by its workers", hint="set ROOST_URL to one of its servers"
        )
    if not config.data.database.exists():
        raise InvalidConfig(f"{config.data_dir} holds no Roost database", hint="check --data-dir")
    with config.data.locked():
        storage = Storage(config.data, config.volumes_dir)
        backends = open_backends(config, storage) if rebuild else {}
        settled = settle(config, lambda name: backends[name].examine().usable) if rebuild else config
        if isinstance(outcome := anyio.run(work, settled, backends), RoostError):
            raise outcome
        return outcome
