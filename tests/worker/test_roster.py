"""The order of things in a roster, which real sandboxes would show only by their timing."""

import time
from functools import partial
from types import SimpleNamespace

import anyio
import pytest

from roost.config import Config
from roost.schema.settings import Settings
from roost.worker.dozing import Dozing
from roost.worker.roster import Roster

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

    async def stopping():
        await anyio.wait_all_tasks_blocked()
        while not (found := [name for name, life in roster.lives.items() if life.sandbox is None]):
            await anyio.lowlevel.checkpoint()
        return found

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(start, "x")
        assert await stopping() == ["a"]
        tasks.start_soon(start, "y")
        tasks.start_soon(start, "z")
        assert await stopping() == ["a"]
        lives[0].may_end.set()
        while "x" not in roster.lives:
            await anyio.lowlevel.checkpoint()
        assert await stopping() == ["c", "d"]
        for life in lives:
            life.may_end.set()
    assert list(roster.lives) == ["b", "e", "x", "y", "z"]


async def test_a_use_ends_a_doze_and_prevents_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr("roost.worker.dozing._LONGEST_S", None)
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
