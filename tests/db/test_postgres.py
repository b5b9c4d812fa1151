"""What the rest of Roost relies on, where several processes share PostgreSQL."""

import math
import socket
import threading
import time
from contextlib import AsyncExitStack, suppress
from urllib.parse import urlsplit

import anyio
import psycopg
import pytest
import sqlalchemy as sa

from roost.cluster import members
from roost.cluster.controller import Controller
from roost.db.postgres import open_postgres
from roost.db.tables import store, writers
from roost.errors import DatabaseUnavailable, InvalidConfig
from roost.schema.workers import Offer
from roost.store.buckets import Disk
from roost.store.index import Index
from roost.store.store import Store
from tests.support.postgres import ask
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio

LEASE_S = 30


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_database()


@pytest.fixture
async def two(url):
    """As two processes have it."""
    async with AsyncExitStack() as stack:
        both = [await stack.enter_async_context(open_postgres(url, LEASE_S)) for _ in range(2)]
        ask(url, "DELETE FROM store; INSERT INTO store VALUES ('counter', 0, 0)")
        yield both


def count(connection):
    return connection.scalar(sa.select(store.c.deletions))


def add_one(tx):
    tx.execute(sa.update(store).values(deletions=(number := count(tx.connection) + 1)))
    return number


async def test_writes_that_read_first_lose_nothing_to_each_other(two):
    async with anyio.create_task_group() as tasks:
        for db in two * 20:
            tasks.start_soon(db.write, add_one)
    assert await two[0].read(count) == 40


async def test_only_what_commits_is_announced_and_a_broken_line_is_owned_up_to(two, url):
    def fail(tx):
        tx.announce("events", "never")
        raise LookupError

    heard = []

    async def hears(subject):
        await two[0].write(lambda tx: tx.announce("events", subject))
        return subject in heard

    two[1].listen("events", heard.append)
    await eventually(lambda: hears("first"))
    with pytest.raises(LookupError):
        await two[0].write(fail)
    await eventually(lambda: hears("second"))
    assert "never" not in heard

    heard.clear()
    ask(
        url,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE %s",
        f"%{two[1].identity}",
    )
    await eventually(lambda: hears("third"))
    assert None in heard[: heard.index("third")]


async def test_nothing_commits_once_a_term_has_been_ended(two):
    def fenced():
        raise PermissionError

    worker, controller = two
    await worker.write(add_one)
    worker.fence(fenced)
    await worker.write(add_one)
    await controller.write(lambda tx: tx.execute(sa.delete(writers).filter_by(id=worker.identity)))
    with pytest.raises(PermissionError):
        await worker.write(add_one)
    assert await controller.read(count) == 2


@pytest.mark.parametrize("arrives", [True, False])
async def test_a_commit_whose_answer_is_lost_counts_once(two, url, arrives):
    with Cutter(url, arrives) as cutter:
        async with open_postgres(cutter.url, LEASE_S) as db:
            done = []

            def change(tx):
                tx.after_commit(lambda: done.append(True))
                return add_one(tx)

            cutter.armed = True
            assert await db.write(change) == 1
            assert (cutter.armed, done, await db.read(count)) == (False, [True], 1)


async def test_an_empty_store_is_not_begun_in_two_places(two, url, tmp_path):
    def claim(db, folder):
        return Store(Disk(tmp_path / folder, keep_free=0), Index(db)).bucket

    ask(url, "DELETE FROM store")
    async with anyio.create_task_group() as tasks:
        for db in two:
            tasks.start_soon(anyio.to_thread.run_sync, claim, db, "shared")
    with pytest.raises(InvalidConfig, match="not the one"):
        await anyio.to_thread.run_sync(claim, two[1], "its own disk")


async def test_no_term_is_ended_for_an_outage_that_began_as_the_controller_looked(two, url):
    worker, db = two
    offer = Offer(version="1", default_backend="bubblewrap", backends=[], devices=[], max_active=1)
    await worker.write(lambda tx: members.join(tx, "late", worker.identity, "disk", "http://w", offer, 0))
    controller, waiting = Controller(db, LEASE_S), "SELECT 1 FROM pg_locks WHERE NOT granted"
    controller.duty.is_held, controller.duty.connected_at = True, -math.inf
    async with anyio.create_task_group() as tasks:
        with psycopg.connect(url) as outage:
            outage.execute("LOCK workers")
            tasks.start_soon(controller._end_lapsed_terms)
            await eventually(lambda: anyio.to_thread.run_sync(ask, url, waiting))
            controller.duty.connected_at = time.monotonic()
    assert [each.id for each in await db.read(members.live)] == ["late"]

    controller.duty.connected_at = -math.inf
    await controller._end_lapsed_terms()
    assert not await db.read(members.live)


async def test_a_database_that_cannot_be_used_is_named_without_its_password(postgres):
    for wrong, kind, words in (
        (
            postgres.url("absent").replace("roost@", "roost:hunter2@"),
            DatabaseUnavailable,
            '"absent" does not exist',
        ),
        ("postgresql://roost:hunter2@[oops/x", InvalidConfig, "cannot be read"),
    ):
        with pytest.raises(kind, match=words) as caught:
            async with open_postgres(wrong, 0.1):
                pass
        assert "hunter2" not in str(caught.value)


class Cutter:
    """Stands before the database. Once `armed`, it hangs up on one COMMIT, before or after that `arrives`."""

    def __init__(self, url, arrives):
        self._place, self._arrives, self.armed = urlsplit(url), arrives, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = self._place._replace(netloc=f"roost@127.0.0.1:{self._listener.getsockname()[1]}").geturl()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                server = socket.create_connection((self._place.hostname, self._place.port))
                for ends in ((client, server, not self._arrives), (server, client, self._arrives)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink, cuts):
        with source, suppress(OSError):
            while data := source.recv(2**16):
                if cuts and self.armed and b"COMMIT" in data:
                    self.armed = False
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
