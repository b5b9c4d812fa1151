"""Sessions with the built-in agent, and their runs."""

import math
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing

from roost.client.aio import events
from roost.client.aio.handle import AsyncHandle
from roost.client.aio.http import AsyncHttp
from roost.client.portable import async_sleep
from roost.schema.base import Page
from roost.schema.events import Event, RunFinished
from roost.schema.sessions import Accepted, Message, Run, Session
from roost.schema.snapshots import Difference

_FIRST_POLL_S = 0.02
_SLOWEST_POLL_S = 0.5


class AsyncRunHandle(AsyncHandle):
    def __init__(self, http: AsyncHttp, id: str) -> None:
        super().__init__(http, "/runs", id)

    async def info(self) -> Run:
        return await self._http.call(Run, "GET", self._path)

    async def wait(self, *, timeout_s: float = math.inf) -> Run:
        """The run once it has finished, or as it stands after `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        pause = _FIRST_POLL_S
        while (run := await self.info()).finished_at is None and (left := deadline - time.monotonic()) > 0:
            await async_sleep(min(pause, left))
            pause = min(2 * pause, _SLOWEST_POLL_S)
        return run

    def follow(self) -> AbstractAsyncContextManager[AsyncIterator[Event]]:
        """Its events from the first, as they happen, up to `RunFinished`."""
        return aclosing(self._events())

    def steps(self) -> AsyncIterator[Message]:
        return self._http.items(Page[Message], f"{self._path}/steps")

    def diff(self, *, patches: bool = True) -> AsyncIterator[Difference]:
        """What it has changed, without what others changed meanwhile."""
        return self._http.items(Page[Difference], f"{self._path}/diff", patches=patches)

    async def cancel(self) -> Run:
        """End it, and return once it has ended. One that had ended already stays as it is."""
        return await self._http.call(Run, "POST", f"{self._path}/cancel")

    async def _events(self) -> AsyncGenerator[Event, None]:
        session = AsyncSessionHandle(self._http, (await self.info()).session_id)
        async with session.follow() as log:
            async for event in log:
                if event.run_id == self.id:
                    yield event
                    if isinstance(event, RunFinished):
                        return


class AsyncSessionHandle(AsyncHandle):
    def __init__(self, http: AsyncHttp, id: str) -> None:
        super().__init__(http, "/sessions", id)

    async def info(self) -> Session:
        return await self._http.call(Session, "GET", self._path)

    async def send(self, content: str, *, idempotency_key: str | None = None) -> AsyncRunHandle:
        """Give the agent a message. Its run starts once the session's earlier ones have finished."""
        accepted = await self._http.call(
            Accepted,
            "POST",
            f"{self._path}/messages",
            json={"content": content},
            headers={"Idempotency-Key": idempotency_key},
        )
        return AsyncRunHandle(self._http, accepted.run_id)

    async def delete(self) -> None:
        """Cancel its runs and delete its history. The workspace's files stay."""
        await self._http.send("DELETE", self._path)

    def messages(self) -> AsyncIterator[Message]:
        return self._http.items(Page[Message], f"{self._path}/messages")

    def runs(self) -> AsyncIterator[Run]:
        return self._http.items(Page[Run], f"{self._path}/runs")

    def follow(self, *, after: int = 0) -> AbstractAsyncContextManager[AsyncIterator[Event]]:
        """The events of all its runs whose `seq` is past `after`, and then each new one as it happens."""
        return aclosing(events.follow(self._http, f"{self._path}/events", after))
