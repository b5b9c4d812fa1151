import pytest
from anyio.from_thread import start_blocking_portal

from roost.db.sqlite import open_sqlite
from roost.store.buckets import Disk
from roost.store.index import Index
from roost.store.store import Store


@pytest.fixture
def store(tmp_path):
    """A store on disk with a real database. Tests call it directly, as the worker's threads do."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_sqlite(tmp_path / "roost.db")) as db,
    ):
        yield Store(Disk(tmp_path / "store", keep_free=0), Index(db))
