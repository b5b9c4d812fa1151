import threading

import anyio
import pytest

from roost.worker.copies.threads import Threads

pytestmark = pytest.mark.anyio


async def test_work_that_stalls_makes_way_for_the_next_and_only_once():
    threads, over = Threads(places=1, long_s=0.05), threading.Event()
    began, waited = anyio.current_time(), []

    async def stall():
        waited.append(await threads.run(over.wait, 30))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stall)
        await anyio.wait_all_tasks_blocked()
        await threads.run(over.set)
    assert waited == [True]
    assert anyio.current_time() - began >= 0.04
    assert threads._places.value == 1
