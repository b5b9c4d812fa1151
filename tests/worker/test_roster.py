"""The order of things in a roster, which real sandboxes would show only by their timing."""

import math
import time
from functools import partial
from types import SimpleNamespace

import anyio
import pytest

from roost.backends.base import Strain
from roost.config import Config
from roost.schema.limits import Limits, ResourceUsage
from roost.schema.settings import Settings
from roost.worker.dozing import Dozing
from roost.worker.roster import Roster
from roost.worker.watchdog import Watchdog

pytestmark = pytest.mark.anyio


class SlowToStop:
    def __init__(self, roster, name):
        self.workspace = SimpleNamespace(id=name, name=name, settings=Settings())
        self.copy, self.sandbox = SimpleNamespace(thawed=None), object()
        self.dozing = Dozing(partial(roster.used_at, name))
        self.ready, self.may_end, self._roster = anyio.Event(), anyio.Event(), roster
        self.ready.set()
        roster.add(self)

    async def stop(self, reason):
        self.sandbox = None
        await self.may_end.wait()
        self._roster.remove(self)


async def test_the_idlest_are_stopped_side_by_side_one_for_each_who_waits(tmp_path):
    roster = Roster(Config(data_dir=tmp_path, max_active=5))
    lives = [SlowToStop(roster, name) for name in "abcde"]
    roster.enter("b")

    async def start(name):
        await roster.make_room(patient=True)
        SlowToStop(roster, name)

    async def settled():
        await anyio.wait_all_tasks_blocked()
        return "".join(name.upper() if life.sandbox is None else name for name, life in roster.lives.items())

    async with anyio.create_task_group() as tasks:
        for name in "xyz":
            tasks.start_soon(start, name)
        assert await settled() == "AbCDe"
        lives[2].may_end.set()
        assert await settled() == "AbDey"  # one slow stop holds up nobody else
        lives[4].may_end.set()
        await lives[4].stop("on request")
        tasks.start_soon(start, "w")
        assert await settled() == "AbDyw"
        for life in lives:
            life.may_end.set()
    assert sorted(roster.lives) == [*"bwxyz"]


async def test_a_use_ends_a_doze_and_prevents_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr("roost.worker.dozing._LONGEST_S", math.inf)
    roster = Roster(Config(data_dir=tmp_path))
    dozing, since, awake = SlowToStop(roster, "a").dozing, time.monotonic(), []

    async def doze():
        await dozing.unless_used(since)
        awake.append(True)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(doze)
        tasks.start_soon(doze)
        await anyio.wait_all_tasks_blocked()
        assert not awake
        roster.enter("a")
        await anyio.wait_all_tasks_blocked()
        assert len(awake) == 2
        roster.leave("a")
        await doze()


async def test_one_who_has_made_room_gets_it_however_long_that_took(tmp_path):
    roster = Roster(Config(data_dir=tmp_path, max_active=1, queue_s=0))
    life = SlowToStop(roster, "a")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(partial(roster.make_room, patient=False))
        await anyio.sleep(0.1)  # past its deadline
        life.may_end.set()
    assert not roster.lives


async def test_what_happened_in_a_doze_is_noticed_before_the_next_use(tmp_path):
    roster, notices, kills = Roster(Config(data_dir=tmp_path)), [], [0]
    dozing = SlowToStop(roster, "a").dozing
    sandbox = SimpleNamespace(
        processes=SimpleNamespace(notice=lambda text, **_: notices.append(text)),
        environment=SimpleNamespace(limits=Limits(memory_mb=64)),
    )
    meter = SimpleNamespace(strain=lambda: Strain(kills[0], 0), usage=lambda: ResourceUsage(cpu_s=1))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(Watchdog(sandbox, meter).watch, dozing)
        tasks.start_soon(dozing.unless_used, time.monotonic())
        await anyio.wait_all_tasks_blocked()
        kills[0] = 1
        roster.enter("a")
        assert notices == ["a process ran out of memory and was killed; limits.memory_mb is 64"]
        tasks.cancel_scope.cancel()
