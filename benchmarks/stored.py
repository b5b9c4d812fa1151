"""A server with many stored workspaces and a long event log, beside one with a tenth as many."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice

import anyio

from benchmarks.report import Row, latency
from benchmarks.servers import new_server
from benchmarks.timing import interleave, milliseconds
from roost.config import Config
from roost.db.database import Transaction
from roost.db.sqlite import open_sqlite
from roost.schema.base import new_id
from roost.schema.workspaces import NewWorkspace
from roost.workspaces.events import EventLog
from roost.workspaces.records import Workspaces
from tests.support.server import STREAM, Server, sse_events

WORKSPACES, EVENTS = 10_000, 1_000_000
WITHIN = 2
PAGE, REPLAYED, FILES, RARE = 100, 1000, 100, 10
# Repeats the commands in a log, numbered onwards, at most until it has `:events`.
REPEAT = """
INSERT INTO events (workspace_id, seq, session_id, type, body)
SELECT workspace_id, place, session_id, type, json_set(body, '$.seq', place) FROM (
    SELECT *, :last + row_number() OVER (ORDER BY seq) AS place FROM events
    WHERE workspace_id = :id AND type = 'command.finished' ORDER BY seq LIMIT :events - :last
)
"""


def stored(large: Server) -> list[Row]:
    with new_server() as small:
        sides = Side(large, WORKSPACES, EVENTS), Side(small, WORKSPACES // 10, EVENTS // 10)

        def row(name: str, measure: Callable[[Side], float], rounds: int = 50) -> Row:
            samples, floor = interleave(*(partial(measure, side) for side in sides), rounds=rounds, warm_up=1)
            return latency(f"{name}, beside a tenth as many", samples, floor, within=WITHIN)

        return [
            row(f"{WORKSPACES:,} workspaces: the first page", lambda side: side.list(PAGE)),
            row("The last page", lambda side: side.list(PAGE, cursor=side.late)),
            row("A page by a common label", lambda side: side.list(PAGE, label="team=all")),
            row("Those with a rare label", lambda side: side.list(RARE, label=["team=all", "user=rare"])),
            row("Those that a scoped token sees", lambda side: side.list(RARE, token=side.token)),
            row(f"{EVENTS:,} events: the first page", lambda side: side.page(0)),
            row("The last page of events", lambda side: side.page(side.events - REPLAYED)),
            row("A stream from the start", lambda side: side.stream(0)),
            row("A stream from a late id", lambda side: side.stream(side.events - REPLAYED)),
            row("The latest events of a rare type", Side.latest),
            row("`/metrics`", Side.metrics),
            row("Waking a stored workspace", Side.wake, rounds=20),
            row("The server's start", Side.start, rounds=3),
        ]


class Side:
    """One server, filled. Each measure checks its answer, and returns milliseconds."""

    def __init__(self, server: Server, workspaces: int, events: int) -> None:
        self._server, self.events = server, events
        self._busy = server.create()
        server.sh(self._busy, f"for n in $(seq {FILES}); do echo $n > $n.txt; done")
        server.evict(self._busy)
        self.token = server.call("POST", "/tokens", json={"label": "user=rare", "permissions": ["read"]})[
            "token"
        ]
        server.stop()
        anyio.run(self._add_workspaces, workspaces - 1)
        self._lengthen_the_log()
        server.start_again()
        self.late = None
        for skipped in range(0, workspaces - PAGE, 1000):
            query = {"limit": min(1000, workspaces - PAGE - skipped)} | (
                {"cursor": self.late} if skipped else {}
            )
            self.late = server.call("GET", "/workspaces", params=query)["next_cursor"]

    def list(self, count: int, token: str | None = None, **query: object) -> float:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self._items("/workspaces", count, params=query | {"limit": PAGE}, headers=headers)

    def page(self, after: int) -> float:
        query = {"after": after, "limit": REPLAYED}
        return self._items(f"/workspaces/{self._busy}/events", REPLAYED, params=query)

    def latest(self) -> float:
        return self._items(f"/workspaces/{self._busy}/events/latest", 1, params={"type": "workspace."})

    def stream(self, after: int) -> float:
        def replay() -> None:
            path, headers = f"/workspaces/{self._busy}/events", STREAM | {"Last-Event-ID": str(after)}
            with self._server.api.stream("GET", path, headers=headers) as response:
                numbers = [each["seq"] for each in islice(sse_events(response), REPLAYED)]
            assert numbers == list(range(after + 1, after + REPLAYED + 1))

        taken = milliseconds(replay)
        self._server.status(self._busy)  # so that it has stopped sending when the other's clock starts
        return taken

    def metrics(self) -> float:
        return milliseconds(lambda: self._server.api.get(f"{self._server.url}/metrics").raise_for_status())

    def wake(self) -> float:
        def count_the_files() -> None:
            assert self._server.sh(self._busy, "cat *.txt | wc -l") == f"{FILES}\n"

        assert self._server.status(self._busy)["state"] == "stored"
        taken = milliseconds(count_the_files)
        self._server.evict(self._busy)
        return taken

    def start(self) -> float:
        self._server.stop()
        return milliseconds(lambda: self._server.start_again().status(self._busy))

    def _items(self, path: str, count: int, **options: object) -> float:
        def get() -> None:
            assert len(self._server.call("GET", path, **options)["items"]) == count

        return milliseconds(get)

    async def _add_workspaces(self, count: int) -> None:
        """As a request would, but all in one transaction."""

        def add(tx: Transaction) -> None:
            for number in range(count):
                user = "rare" if number % (count // RARE + 1) == 0 else str(number)
                records._insert(tx, new_id("w"), NewWorkspace(labels={"team": "all", "user": user}), None)

        async with open_sqlite(self._server.data.database) as db:
            log = EventLog(db)
            records = Workspaces(db, log, Config(data_dir=self._server.data_dir), vet=lambda workspace: None)
            await log.write(add)

    def _lengthen_the_log(self) -> None:
        with closing(sqlite3.connect(self._server.data.database)) as db, db:
            [last] = db.execute("SELECT last_event FROM workspaces WHERE id = ?", [self._busy]).fetchone()
            while last < self.events:
                added = db.execute(REPEAT, {"id": self._busy, "last": last, "events": self.events}).rowcount
                assert added
                last += added
            db.execute("UPDATE workspaces SET last_event = ? WHERE id = ?", [last, self._busy])
