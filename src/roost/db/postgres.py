"""The database that a cluster shares.

Writes are serializable, and are tried again after a conflict or a lost connection. Each begins by counting
itself in its process's row of `writers`. That row tells whether a commit went through whose answer was lost,
and it is the fence: once a worker's row is deleted, nothing that the worker writes can commit.
"""

import math
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import Any, NoReturn, TypeVar, get_args

import anyio
import psycopg
import sqlalchemy as sa
from anyio.abc import TaskStatus
from psycopg.abc import Buffer
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown
from sqlalchemy.dialects.postgresql import insert

from roost import metrics
from roost.db.database import READERS, Database, Topic, Transaction
from roost.db.migrate import migrate
from roost.db.tables import writers
from roost.errors import DatabaseUnavailable, InvalidConfig, NoSpace
from roost.schema.base import new_id

T = TypeVar("T")

_OLDEST = 14
_CHANNEL = "roost_"
_LONGEST_PAUSE_S = 0.25
_FAILURES = (sa.exc.OperationalError, sa.exc.InternalError, psycopg.OperationalError, psycopg.InternalError)
_COUNTED = {"commits": writers.c.commits + 1, "used_at": sa.func.now()}
_COUNT = sa.update(writers).where(writers.c.id == sa.bindparam("me")).values(_COUNTED)
_COUNT_ANYWAY = (
    insert(writers)
    .values(id=sa.bindparam("me"), commits=1, used_at=sa.func.now())
    .on_conflict_do_update(index_elements=["id"], set_=_COUNTED)
)
_NOTIFY = sa.text(
    "SELECT pg_notify(channel, subject) FROM unnest(:channels, :subjects) AS _(channel, subject)"
)
_NOTIFY = _NOTIFY.bindparams(
    sa.bindparam("channels", type_=sa.ARRAY(sa.Text)), sa.bindparam("subjects", type_=sa.ARRAY(sa.Text))
)
# Without the probes, the line of a machine that has died would keep its locks for hours.
_LISTEN = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET idle_session_timeout = 0;"
    + "".join(f"LISTEN {_CHANNEL}{topic};" for topic in get_args(Topic))
)
_PROFESS = "SELECT pg_advisory_lock_shared(hashtext('roost ' || %s), %s::int)"
_DISSENT = """
SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database AND datname = current_database()
WHERE locktype = 'advisory' AND objsubid = 2 AND classid = hashtext('roost ' || %s)::oid AND objid <> %s::oid
"""


class Postgres(Database):
    is_shared = True

    def __init__(self, url: str, lease_s: float) -> None:
        super().__init__()
        self._given = _parse(url)
        self.identity = new_id("p")
        """Of this process's row in `writers`."""
        self._lease_s = lease_s
        self._fenced: Callable[[], NoReturn] | None = None
        self._writing: sa.Connection | None = None
        self._for_reading = self.engine("REPEATABLE READ", pool_size=READERS, max_overflow=-1)
        # A process that freezes in a transaction must not keep others, or the end of its own term, waiting.
        impatient = {"idle_in_transaction_session_timeout": f"{lease_s * 1000:.0f}"}
        self._for_writing = self.engine("SERIALIZABLE", impatient, poolclass=sa.NullPool)

    def engine(self, isolation: str, settings: dict[str, str] | None = None, **options: Any) -> sa.Engine:
        """For those who need connections of their own."""
        return sa.create_engine(
            "postgresql+psycopg://",
            creator=partial(self._connect, settings or {}),
            isolation_level=isolation,
            use_native_hstore=False,
            **options,
        )

    def fence(self, fenced: Callable[[], NoReturn]) -> None:
        """From now on a write needs the row that an earlier one made. Without that, it calls `fenced`."""
        self._fenced = fenced

    def read_now(self, query: Callable[[sa.Connection], T]) -> T:
        def attempt() -> T:
            with self._for_reading.connect() as connection:
                return query(connection)

        with metrics.READS.time():
            return self._persistently(attempt)

    def problems(self) -> list[str]:
        return []  # PostgreSQL reports damage as it reads, and a check reads all that matters

    def close(self) -> None:
        super().close()
        self._hang_up()
        self._for_reading.dispose()

    def url_for_others(self) -> str:
        given = self._parameters()
        name = self.read_now(lambda connection: connection.scalar(sa.select(sa.func.current_database())))
        user, password, _ = (given.pop(each, None) for each in ("user", "password", "dbname"))
        query = {key: str(value) for key, value in given.items()}
        if (hosts := query.get("host", "").count(",") + 1) > 1 and "," not in query.get("port", ","):
            query["port"] = ",".join([query["port"]] * hosts)  # libpq takes one for all, and SQLAlchemy not
        url = sa.URL.create("postgresql", user or "", password, database=name, query=query)
        return url.render_as_string(hide_password=False)

    async def hear(self, digests: Mapping[str, int], *, task_status: TaskStatus[str | None]) -> None:
        """Bring what is announced to the listeners, for as long as this runs.

        It shows the `digests` as locks, which go with the process. It starts with the first that differs.
        """
        is_first = True
        while True:
            with suppress(psycopg.OperationalError):
                async with await psycopg.AsyncConnection.connect(
                    **self._parameters(), autocommit=True
                ) as line:
                    await line.execute(_LISTEN)
                    differing = await _profess(line, digests)
                    if is_first:
                        is_first = False
                        task_status.started(differing)
                    for topic in self._listeners:
                        self._tell(topic, None)
                    async for notice in line.notifies():
                        self._tell(notice.channel.removeprefix(_CHANNEL), notice.payload)
            await anyio.sleep(_LONGEST_PAUSE_S)

    def _tell(self, topic: str, subject: str | None) -> None:
        for listener in self._listeners.get(topic, ()):
            listener(subject)

    def _commit(self, change: Callable[[Transaction], T]) -> tuple[T, Transaction]:
        in_doubt: dict[int, tuple[T, Transaction]] = {}

        def attempt() -> tuple[T, Transaction]:
            connection = self._writing = self._writing or self._for_writing.connect()
            try:
                with connection.begin():
                    if (number := self._count(connection)) - 1 in in_doubt:
                        in_doubt[number] = in_doubt[number - 1]
                    else:
                        transaction = Transaction(connection)
                        outcome = change(transaction), transaction
                        _announce(transaction)
                        in_doubt[number] = outcome
            except _FAILURES as error:
                if not _is_a_conflict(error):
                    self._hang_up()
                raise
            return in_doubt[number]

        return self._persistently(attempt)

    def _count(self, connection: sa.Connection) -> int:
        count = (_COUNT if self._fenced else _COUNT_ANYWAY).returning(writers.c.commits)
        number: int | None = connection.scalar(count, {"me": self.identity})
        if number is None:
            assert self._fenced
            self._fenced()
        return number

    def _persistently(self, attempt: Callable[[], T]) -> T:
        """It outlasts a lease, so a worker meets its own end before any of these failures."""
        deadline, pause_s = time.monotonic() + 2 * self._lease_s, 0.002
        while True:
            try:
                return attempt()
            except _FAILURES as error:
                if isinstance(getattr(error, "orig", error), psycopg.errors.DiskFull):
                    raise NoSpace("the database's disk is full", hint="give PostgreSQL more") from error
                if time.monotonic() > deadline:
                    raise DatabaseUnavailable(
                        f"the database is out of reach: {cause_of(error)}",
                        hint="check PostgreSQL, and try again",
                    ) from error
                metrics.RETRIES["conflict" if _is_a_conflict(error) else "connection"].inc()
            time.sleep(random.uniform(0, pause_s))
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _hang_up(self) -> None:
        connection, self._writing = self._writing, None
        if connection:
            connection.invalidate()
            connection.close()

    def _connect(self, settings: dict[str, str]) -> psycopg.Connection:
        connection = psycopg.connect(**self._parameters(), autocommit=True)
        connection.adapters.register_dumper(str, _WithoutNul)
        # On a table that is still small, a full scan would make each write conflict with every other.
        for name, value in ({"timezone": "UTC", "enable_seqscan": "off", "jit": "off"} | settings).items():
            connection.execute("SELECT set_config(%s, %s, false)", (name, value))
        connection.autocommit = False
        return connection

    def _parameters(self) -> dict[str, Any]:
        """A connection to a machine that has gone must fail within a lease, and not after TCP's hours."""
        short_s = math.ceil(self._lease_s / 4)
        usual = {
            "application_name": f"roost {self.identity}",
            "client_encoding": "utf8",
            "connect_timeout": max(short_s, 2),
            "keepalives_idle": short_s,
            "keepalives_interval": 1,
            "tcp_user_timeout": 2000 * short_s,
        }
        return usual | self._given


class _WithoutNul(StrDumperUnknown):
    """Text cannot hold NUL here. A name that has one is then simply not found, as in SQLite."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


@asynccontextmanager
async def open_postgres(
    url: str, lease_s: float, digests: Mapping[str, int] | None = None
) -> AsyncIterator[Postgres]:
    """The database at `url`, its tables made or migrated as needed.

    The `digests`, of 31 bits, are of the settings that must be alike in all the processes that run on it.
    """
    with closing(Postgres(url, lease_s)) as database:
        await anyio.to_thread.run_sync(_prepare, database)
        async with anyio.create_task_group() as tasks:
            if not (differing := await tasks.start(database.hear, digests or {})):
                yield database
            tasks.cancel_scope.cancel()
    if differing:
        raise InvalidConfig(
            f"processes that run on this database have another {differing}",
            hint="give all of a cluster's the same; to change it, stop them all first",
        )


def answers(url: str) -> bool:
    with suppress(psycopg.OperationalError), psycopg.connect(url, connect_timeout=5):
        return True
    return False


def cause_of(error: Exception) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]


def _parse(url: str) -> dict[str, Any]:
    try:
        return conninfo_to_dict(url)
    except psycopg.ProgrammingError:  # whose words hold the password
        raise InvalidConfig(
            "database_url cannot be read", hint="write postgresql://USER:PASSWORD@HOST/NAME"
        ) from None


def _prepare(database: Postgres) -> None:
    def facts(connection: sa.Connection) -> tuple[int, str]:
        show = connection.exec_driver_sql
        return int(show("SHOW server_version_num").one()[0]) // 10_000, show("SHOW server_encoding").one()[0]

    version, encoding = database.read_now(facts)
    if version < _OLDEST:
        raise InvalidConfig(f"the database is PostgreSQL {version}", hint=f"Roost needs {_OLDEST} or later")
    if encoding != "UTF8":
        raise InvalidConfig(f"the database's encoding is {encoding}", hint="create it with ENCODING 'UTF8'")
    migrate(database.engine("READ COMMITTED", {"enable_seqscan": "on"}, poolclass=sa.NullPool))


async def _profess(line: psycopg.AsyncConnection, digests: Mapping[str, int]) -> str | None:
    differing = None
    for name, digest in digests.items():
        await line.execute(_PROFESS, (name, digest))
        if (await line.execute(_DISSENT, (name, digest))).rowcount:
            differing = differing or name
    return differing


def _announce(tx: Transaction) -> None:
    if notices := dict.fromkeys(tx.notices):
        channels, subjects = [_CHANNEL + topic for topic, _ in notices], [subject for _, subject in notices]
        tx.execute(_NOTIFY, {"channels": channels, "subjects": subjects})


def _is_a_conflict(error: Exception) -> bool:
    conflicts = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)
    return isinstance(getattr(error, "orig", error), conflicts)
