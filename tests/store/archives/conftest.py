import pytest
from anyio.from_thread import start_blocking_portal

from roost.db.sqlite import open_sqlite
from roost.store.buckets import Disk
from roost.store.index import Index
from roost.store.store import Store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Shared, since these tests only add to it, and most take less time than making a database does."""
    folder = tmp_path_factory.mktemp("archives")
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_sqlite(folder / "roost.db")) as db,
    ):
        yield Store(Disk(folder / "store", keep_free=0), Index(db))
