"""A cluster: how long a takeover lasts, and what its work costs the workers, the servers and the database."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psutil

from benchmarks.report import Row
from benchmarks.timing import interleave, milliseconds
from tests.support.chat import Chat, until
from tests.support.cluster import Cluster
from tests.support.minio import Minio
from tests.support.model import Reply, ScriptedModel, call
from tests.support.postgres import Postgres
from tests.support.server import Server
from tests.support.waiting import wait_for

TAKEOVERS, TAKEOVER_S = 5, 15
ROUNDS, SESSIONS, STEPS = 3, 6, 20
STORED = 300
IDLE_S = 10


def cluster(embedded: Server) -> list[Row]:
    scratch = embedded.data_dir.parent
    with Postgres(durable=True) as postgres, Minio(scratch / "minio") as minio, ScriptedModel() as model:
        ours = Cluster(scratch / "cluster", postgres, minio, **model.environment())
        with closing(ours.start()):
            meter = _Meter(ours, postgres)
            rows = [
                _warm(ours, embedded),
                *_steps(ours, model, meter),
                _stored(ours, meter),
                _idle(ours, meter),
            ]
            return [*rows, _takeover(ours, model)]


class _Meter:
    def __init__(self, ours: Cluster, postgres: Postgres) -> None:
        self._cluster, self._postgres = ours, psutil.Process(postgres.process.pid)

    def cost(self, work: Callable[[], object], units: float) -> dict[str, float]:
        before = self._read()
        work()
        return {name: (value - before[name]) / units for name, value in self._read().items()}

    def _read(self) -> dict[str, float]:
        def own_ms(processes: list[psutil.Process]) -> float:
            return 1000 * sum(sum(each.cpu_times()[:2]) for each in processes)

        ours, database = self._cluster, self._postgres
        [(size, commits)] = ours.ask("SELECT pg_database_size(current_database()), sum(commits) FROM writers")
        return {
            "workers": own_ms([psutil.Process(each.pid) for each in ours.workers.values()]),
            "servers": own_ms([psutil.Process(each.pid) for each in ours.servers]),
            "database": own_ms([database, *database.children()]) + 1000 * sum(database.cpu_times()[2:4]),
            "commits": float(commits),
            "kB": size / 1000,
        }


def _figure(name: str, unit: str, samples: list[float], floor: list[float] | None = None) -> Row:
    return Row(name, unit, samples, floor, "none", met=True)


def _warm(ours: Cluster, embedded: Server) -> Row:
    measures = [partial(milliseconds, partial(each.sh, each.create(), "true")) for each in (ours, embedded)]
    return _figure(
        "`true` through a cluster, beside an embedded server",
        "ms",
        *interleave(*measures, rounds=300, warm_up=20),
    )


def _steps(ours: Cluster, model: ScriptedModel, meter: _Meter) -> list[Row]:
    chats = [Chat(ours) for _ in range(SESSIONS)]

    def run(turn: int, chat: Chat) -> None:
        task, session = f"{chat.id} {turn}", chat.another()
        model.script(
            *(call("exec", command=f"echo {task} > {step}") for step in range(STEPS)), "Done.", prompt=task
        )
        with session.stream() as events:
            session.send(task)
            assert until(events, "run.finished")[-1]["status"] == "completed"

    with ThreadPoolExecutor(SESSIONS) as pool:
        _, *costs = [
            meter.cost(lambda turn=turn: list(pool.map(partial(run, turn), chats)), SESSIONS * STEPS)
            for turn in range(1 + ROUNDS)
        ]
    return [
        _figure(f"A step in a cluster: {what}", unit, [each[name] for each in costs])
        for what, unit, name in (
            ("its worker's CPU", "ms", "workers"),
            ("the CPU of a server that streams it", "ms", "servers"),
            ("PostgreSQL's CPU", "ms", "database"),
            ("commits", "", "commits"),
            ("the database's growth", "kB", "kB"),
        )
    ]


def _stored(ours: Cluster, meter: _Meter) -> Row:
    costs = [meter.cost(lambda: [ours.create() for _ in range(STORED)], STORED) for _ in range(ROUNDS)]
    return _figure("A new workspace in the database", "kB", [each["kB"] for each in costs])


def _idle(ours: Cluster, meter: _Meter) -> Row:
    costs = [meter.cost(partial(time.sleep, IDLE_S), IDLE_S * len(ours.processes)) for _ in range(ROUNDS)]
    return _figure(
        "PostgreSQL's CPU for each idle process, a second", "ms", [each["database"] for each in costs]
    )


def _takeover(ours: Cluster, model: ScriptedModel) -> Row:
    samples = []
    for turn in range(TAKEOVERS):
        chat, task = Chat(ours), f"Outlive worker {turn}"
        model.script(
            call("exec", command="date > note"),
            Reply("Still at it.", gate=model.gate()),
            prompt=task,
        )
        model.script("Done.")  # by then the last that it has heard is of the loss
        run = chat.send(task)
        wait_for(lambda task=task: len(model.asked(task)) == 2)
        owner = ours.owner_of(chat.workspace)
        began = time.perf_counter()
        owner.kill()
        chat.wait(run)
        samples.append(time.perf_counter() - began)
        owner.start()
    return Row(
        "From a worker's death to its run's end",
        "s",
        samples,
        None,
        f"under {TAKEOVER_S} s",
        max(samples) < TAKEOVER_S,
    )
