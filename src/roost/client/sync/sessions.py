# Generated from ../aio/sessions.py by scripts/unasync. Do not edit.
"""Sessions with the built-in agent, and their runs."""

import math
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from typing import Literal

from roost.client import wire
from roost.client.attachments import Attachments, encoded
from roost.client.portable import sync_call, sync_sleep
from roost.client.sync import events
from roost.client.sync.handle import Handle
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.events import Event, MessageCompleted, MessageDelta, RunFinished, RunQueued, RunSteered
from roost.schema.sessions import Accepted, Message, Run, RunLimits, Session
from roost.schema.snapshots import Difference, Rewound

_FIRST_POLL_S = 0.02
_SLOWEST_POLL_S = 0.5


class RunHandle(Handle):
    def __init__(self, http: Http, id: str, message_id: str | None = None) -> None:
        super().__init__(http, "/runs", id)
        self._message_id = message_id

    def info(self) -> Run:
        return self._http.call(Run, "GET", self._path)

    def wait(self, *, timeout_s: float = math.inf, or_approval: bool = False) -> Run:
        """The run once it has finished, or as it stands after `timeout_s`.

        With `or_approval`, also as soon as it waits for one.
        """
        deadline = time.monotonic() + timeout_s
        pause = _FIRST_POLL_S
        while (run := self.info()).finished_at is None and (left := deadline - time.monotonic()) > 0:
            if or_approval and run.status == "waiting_approval":
                break
            sync_sleep(min(pause, left))
            pause = min(2 * pause, _SLOWEST_POLL_S)
        return run

    def follow(self, *, after: int = 0) -> AbstractContextManager[Iterator[Event]]:
        """Its events as they happen, up to `RunFinished`. `after` is a `seq` before that one's."""
        return closing(self._events(after))

    def replies(self) -> AbstractContextManager[Iterator[str]]:
        """The model's words, a whole reply at a time, so without any that broke off.

        If this handle is from a message that steered the run, those from before that message are left out.
        """
        return closing(self._replies())

    def steps(self) -> Iterator[Message]:
        return self._http.items(Page[Message], f"{self._path}/steps")

    def diff(self, *, patches: bool = True) -> Iterator[Difference]:
        """What it has changed, without what others changed meanwhile."""
        return self._http.items(Page[Difference], f"{self._path}/diff", patches=patches)

    def cancel(self) -> Run:
        """End it, and return once it has ended. One that had ended already stays as it is."""
        return self._http.call(Run, "POST", f"{self._path}/cancel")

    def retry(self, *, idempotency_key: str | None = None) -> "RunHandle":
        """A new run that goes on from where this one, its session's last, failed or was cancelled."""
        return begin_run(self._http, f"{self._path}/retry", {}, idempotency_key)

    def _replies(self) -> Generator[str, None]:
        heard = self._message_id is None
        pieces: dict[str, list[str]] = {}
        with self.follow() as log:
            for event in log:
                match event:
                    case RunQueued() | RunSteered() if event.message_id == self._message_id:
                        heard = True
                    case MessageDelta():
                        pieces.setdefault(event.message_id, []).append(event.text)
                    case MessageCompleted():
                        if (text := "".join(pieces.pop(event.message_id, []))) and heard:
                            yield text

    def _events(self, after: int) -> Generator[Event, None]:
        session = SessionHandle(self._http, (self.info()).session_id)
        with session.follow(after=after) as log:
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

    def send(
        self,
        content: str,
        *,
        attachments: Attachments = (),
        when_busy: Literal["queue", "interrupt", "steer"] | None = None,
        limits: RunLimits | Mapping[str, object] | None = None,
        idempotency_key: str | None = None,
    ) -> RunHandle:
        """Give the agent a message. By default its run starts once the session's earlier ones have finished.

        `interrupt` cancels those. `steer` joins the one that is running, and returns that.
        """
        files = sync_call(encoded, attachments) if attachments else None
        body = wire.given(content=content, attachments=files, when_busy=when_busy, limits=limits)
        return begin_run(self._http, f"{self._path}/messages", body, idempotency_key)

    def compact(self, focus: str | None = None, *, idempotency_key: str | None = None) -> RunHandle:
        """A run that replaces what the model sees of the history with a summary, which is its output."""
        return begin_run(self._http, f"{self._path}/compact", wire.given(focus=focus), idempotency_key)

    def rewind(self, run: str, *, force: bool = False, dry_run: bool = False) -> Rewound:
        """Take the files and the conversation back to before a run.

        Files that someone else has changed since are a `Conflict`, unless they are forced.
        """
        body = {"run": run, "force": force, "dry_run": dry_run}
        return self._http.call(Rewound, "POST", f"{self._path}/rewind", json=body)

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


def begin_run(http: Http, path: str, body: Mapping[str, object], idempotency_key: str | None) -> RunHandle:
    headers = {"Idempotency-Key": idempotency_key}
    accepted = http.call(Accepted, "POST", path, json=body, headers=headers)
    return RunHandle(http, accepted.run_id, accepted.message_id)
