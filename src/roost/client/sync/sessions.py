# Generated from ../aio/sessions.py by scripts/unasync. Do not edit.
"""Sessions with the built-in agent, and their runs."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing

from roost.client.portable import sync_sleep
from roost.client.sync import events
from roost.client.sync.handle import Handle
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.events import Event, RunFinished
from roost.schema.sessions import Accepted, Message, Run, Session
from roost.schema.snapshots import Difference

_FIRST_POLL_S = 0.02
_SLOWEST_POLL_S = 0.5


class RunHandle(Handle):
    def __init__(self, http: Http, id: str) -> None:
        super().__init__(http, "/runs", id)

    def info(self) -> Run:
        return self._http.call(Run, "GET", self._path)

    def wait(self, *, timeout_s: float = math.inf) -> Run:
        """The run once it has finished, or as it stands after `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        pause = _FIRST_POLL_S
        while (run := self.info()).finished_at is None and (left := deadline - time.monotonic()) > 0:
            sync_sleep(min(pause, left))
            pause = min(2 * pause, _SLOWEST_POLL_S)
        return run

    def follow(self) -> AbstractContextManager[Iterator[Event]]:
        """Its events from the first, as they happen, up to `RunFinished`."""
        return closing(self._events())

    def steps(self) -> Iterator[Message]:
        return self._http.items(Page[Message], f"{self._path}/steps")

    def diff(self, *, patches: bool = True) -> Iterator[Difference]:
        """What it has changed, without what others changed meanwhile."""
        return self._http.items(Page[Difference], f"{self._path}/diff", patches=patches)

    def cancel(self) -> Run:
        """End it, and return once it has ended. One that had ended already stays as it is."""
        return self._http.call(Run, "POST", f"{self._path}/cancel")

    def _events(self) -> Generator[Event, None]:
        session = SessionHandle(self._http, (self.info()).session_id)
        with session.follow() as log:
            for event in log:
                if event.run_id == self.id:
                    yield event
                    if isinstance(event, RunFinished):
                        return


class SessionHandle(Handle):
    def __init__(self, http: Http, id: str) -> None:
        super().__init__(http, "/sessions", id)

    def info(self) -> Session:
        return self._http.call(Session, "GET", self._path)

    def send(self, content: str, *, idempotency_key: str | None = None) -> RunHandle:
        """Give the agent a message. Its run starts once the session's earlier ones have finished."""
        accepted = self._http.call(
            Accepted,
            "POST",
            f"{self._path}/messages",
            json={"content": content},
            headers={"Idempotency-Key": idempotency_key},
        )
        return RunHandle(self._http, accepted.run_id)

    def delete(self) -> None:
        """Cancel its runs and delete its history. The workspace's files stay."""
        self._http.send("DELETE", self._path)

    def messages(self) -> Iterator[Message]:
        return self._http.items(Page[Message], f"{self._path}/messages")

    def runs(self) -> Iterator[Run]:
        return self._http.items(Page[Run], f"{self._path}/runs")

    def follow(self, *, after: int = 0) -> AbstractContextManager[Iterator[Event]]:
        """The events of all its runs whose `seq` is past `after`, and then each new one as it happens."""
        return closing(events.follow(self._http, f"{self._path}/events", after))
