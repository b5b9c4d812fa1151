"""A cluster's workers. All of this takes the admin's token."""

from collections.abc import AsyncIterator

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.client.portable import async_sleep
from roost.errors import WorkerLost
from roost.schema.base import Page
from roost.schema.workers import WorkerStatus

_LOOK_EVERY_S = 0.25


class AsyncWorkers:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    def list(self) -> AsyncIterator[WorkerStatus]:
        """By id, with those that have gone in the last week. An embedded server has none."""
        return self._http.items(Page[WorkerStatus], "/workers")

    async def get(self, id: str) -> WorkerStatus:
        return await self._http.call(WorkerStatus, "GET", f"/workers/{wire.segment(id)}")

    async def drain(self, id: str, *, wait: bool = False) -> WorkerStatus:
        """Have it take no new work, and hand its workspaces over.

        With `wait`, return once it has; or raise WorkerLost if it is lost or restarted first.
        """
        status = await self._http.call(WorkerStatus, "POST", f"/workers/{wire.segment(id)}/drain")
        while wait and status.state == "draining":
            await async_sleep(_LOOK_EVERY_S)
            status = await self.get(id)
        if status.state in ("lost", "ready"):
            fate = "lost" if status.state == "lost" else "restarted"
            raise WorkerLost(
                f"the worker {id} was {fate} before it was seen to be drained",
                hint="see `roost workers list`",
            )
        return status
