"""Sessions with the built-in agent, and their runs."""

import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing
from typing import Literal

from roost.client import wire
from roost.client.aio import events
from roost.client.aio.handle import AsyncHandle
from roost.client.aio.http import AsyncHttp
from roost.client.attachments import Attachments, encoded
from roost.client.portable import async_call, async_sleep
from roost.schema.base import Page
from roost.schema.events import Event, MessageCompleted, MessageDelta, RunFinished, RunQueued, RunSteered
from roost.schema.sessions import Accepted, Message, Run, RunLimits, Session
from roost.schema.snapshots import Difference, Rewound

_FIRST_POLL_S = 0.02
_SLOWEST_POLL_S = 0.5


class AsyncRunHandle(AsyncHandle):
    def __init__(self, http: AsyncHttp, id: str, message_id: str | None = None) -> None:
        super().__init__(http, "/runs", id)
        self._message_id = message_id

    async def info(self) -> Run:
        return await self._http.call(Run, "GET", self._path)

    async def wait(self, *, timeout_s: float = math.inf, or_approval: bool = False) -> Run:
        """The run once it has finished, or as it stands after `timeout_s`.

        With `or_approval`, also as soon as it waits for one.
        """
        deadline = time.monotonic() + timeout_s
        pause = _FIRST_POLL_S
        while (run := await self.info()).finished_at is None and (left := deadline - time.monotonic()) > 0:
            if or_approval and run.status == "waiting_approval":
                break
            await async_sleep(min(pause, left))
            pause = min(2 * pause, _SLOWEST_POLL_S)
        return run

    def follow(self, *, after: int = 0) -> AbstractAsyncContextManager[AsyncIterator[Event]]:
        """Its events as they happen, up to `RunFinished`. `after` is a `seq` before that one's."""
        return aclosing(self._events(after))

    def replies(self) -> AbstractAsyncContextManager[AsyncIterator[str]]:
        """The model's words, a whole reply at a time, so without any that broke off.

        If this handle is from a message that steered the run, those from before that message are left out.
        """
        return aclosing(self._replies())

    def steps(self) -> AsyncIterator[Message]:
        return self._http.items(Page[Message], f"{self._path}/steps")

    def diff(self, *, patches: bool = True) -> AsyncIterator[Difference]:
        """What it has changed, without what others changed meanwhile."""
        return self._http.items(Page[Difference], f"{self._path}/diff", patches=patches)

    async def cancel(self) -> Run:
        """End it, and return once it has ended. One that had ended already stays as it is."""
        return await self._http.call(Run, "POST", f"{self._path}/cancel")

    async def retry(self, *, idempotency_key: str | None = None) -> "AsyncRunHandle":
        """A new run that goes on from where this one, its session's last, failed or was cancelled."""
        return await begin_run(self._http, f"{self._path}/retry", {}, idempotency_key)

    async def _replies(self) -> AsyncGenerator[str, None]:
        heard = self._message_id is None
        pieces: dict[str, list[str]] = {}
        async with self.follow() as log:
            async for event in log:
                match event:
                    case RunQueued() | RunSteered() if event.message_id == self._message_id:
                        heard = True
                    case MessageDelta():
                        pieces.setdefault(event.message_id, []).append(event.text)
                    case MessageCompleted():
                        if (text := "".join(pieces.pop(event.message_id, []))) and heard:
                            yield text

    async def _events(self, after: int) -> AsyncGenerator[Event, None]:
        session = AsyncSessionHandle(self._http, (await self.info()).session_id)
        async with session.follow(after=after) as log:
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

    async def send(
        self,
        content: str,
        *,
        attachments: Attachments = (),
        when_busy: Literal["queue", "interrupt", "steer"] | None = None,
        limits: RunLimits | Mapping[str, object] | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncRunHandle:
        """Give the agent a message. By default its run starts once the session's earlier ones have finished.

        `interrupt` cancels those. `steer` joins the one that is running, and returns that.
        """
        files = await async_call(encoded, attachments) if attachments else None
        body = wire.given(content=content, attachments=files, when_busy=when_busy, limits=limits)
        return await begin_run(self._http, f"{self._path}/messages", body, idempotency_key)

    async def compact(
        self, focus: str | None = None, *, idempotency_key: str | None = None
    ) -> AsyncRunHandle:
        """A run that replaces what the model sees of the history with a summary, which is its output."""
        return await begin_run(self._http, f"{self._path}/compact", wire.given(focus=focus), idempotency_key)

    async def rewind(self, run: str, *, force: bool = False, dry_run: bool = False) -> Rewound:
        """Take the files and the conversation back to before a run.

        Files that someone else has changed since are a `Conflict`, unless they are forced.
        """
        body = {"run": run, "force": force, "dry_run": dry_run}
        return await self._http.call(Rewound, "POST", f"{self._path}/rewind", json=body)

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


async def begin_run(
    http: AsyncHttp, path: str, body: Mapping[str, object], idempotency_key: str | None
) -> AsyncRunHandle:
    headers = {"Idempotency-Key": idempotency_key}
    accepted = await http.call(Accepted, "POST", path, json=body, headers=headers)
    return AsyncRunHandle(http, accepted.run_id, accepted.message_id)
