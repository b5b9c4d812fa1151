"""What would take a real server too long to show."""

from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import types
from mcp.shared.message import SessionMessage

from roost.extensions.mcp import connection
from roost.extensions.mcp.connection import Connection
from roost.extensions.mcp.lines import Dropped
from roost.extensions.mcp.screen import screened

pytestmark = pytest.mark.anyio


class DeadLine:
    @asynccontextmanager
    async def open(self):
        await anyio.lowlevel.checkpoint()
        raise Dropped("nobody is there")
        yield

    async def stderr(self, size):
        return ""


async def test_one_that_was_given_up_is_tried_and_awaited_when_it_is_wanted(monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_PAUSE_S", 0)
    dead = Connection("it", DeadLine, start_s=60)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(dead.live)
        for restarts in (5, 6):
            await anyio.wait_all_tasks_blocked()
            assert (dead.status.state, dead.status.restarts) == ("failed", restarts)
            await dead.settle(60)
            assert (dead.status.state, dead.status.restarts) == ("failed", restarts + 1)
        dead.close("the test is over")


async def test_requests_whose_answers_are_never_read_do_not_pile_up():
    say, said = anyio.create_memory_object_stream()
    tell, unread = anyio.create_memory_object_stream()
    with say, said, tell, unread, anyio.fail_after(60):
        async with screened((said, tell)):
            for number in range(100):
                await say.send(SessionMessage(types.JSONRPCRequest(jsonrpc="2.0", id=number, method="ping")))
            answers = []
            while tell.statistics().tasks_waiting_send:
                answers.append(await unread.receive())
                await anyio.wait_all_tasks_blocked()
    assert 0 < len(answers) < 20
