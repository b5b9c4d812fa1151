import asyncio

import anyio
import pytest

from roost.backends.computers.line import Line
from roost.backends.computers.protocol import VERSION, Answer, Greeting, Launch, Order
from roost.schema.computers import Terms

pytestmark = pytest.mark.anyio


class Socket:
    def __init__(self):
        self.sent, self.coming = asyncio.Queue(), asyncio.Queue()
        self.send, self.receive = self.sent.put, self.coming.get


async def test_a_launch_that_is_cancelled_still_sees_its_guest_out(server, workspace):
    environment = server.call("GET", f"/sandboxes/{workspace}/environment")
    terms = Terms(**server.computer.listed["terms"])
    socket, stream, scope, over = Socket(), Socket(), anyio.CancelScope(), anyio.Event()
    line = Line("slow", Greeting(version=VERSION, terms=terms, mark="a"), socket)

    async def launch():
        with scope:
            async with line.launch(Launch(folder="copy", purpose="maintenance")):
                await anyio.sleep_forever()
        over.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(line.listen)
        tasks.start_soon(launch)
        ticket = Order.model_validate_json(await socket.sent.get()).ticket
        scope.cancel()
        await anyio.wait_all_tasks_blocked()
        line.take_stream(ticket, stream)
        answer = Answer.model_validate({"ticket": ticket, "environment": environment}, extra="ignore")
        socket.coming.put_nowait(answer.model_dump_json())
        assert (await stream.sent.get(), over.is_set()) == ("", False)
        stream.coming.put_nowait("")
        await over.wait()
        line.dismiss("the test is over")
