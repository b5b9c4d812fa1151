"""Staying with a run until it ends: its events, its approvals, and Ctrl-C."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

from roost.cli import consent, terminal
from roost.cli.progress import Waiting
from roost.client.sync.client import Client
from roost.client.sync.sessions import RunHandle
from roost.errors import RoostError
from roost.schema.base import MAX_PAGE
from roost.schema.events import (
    ApprovalDecided,
    ApprovalRequested,
    Event,
    HookFinished,
    MessageCompleted,
    RunDelegated,
    RunFinished,
    RunQueued,
    RunStarted,
    SnapshotCreated,
    TaskProgress,
)
from roost.schema.sessions import Run

_UNSEEN = (RunQueued, RunStarted, MessageCompleted, HookFinished, SnapshotCreated, TaskProgress)
_NAMED = 3


class Watch:
    """Of one run. `show` is given its events, and those of its subagents, in order."""

    def __init__(
        self, client: Client, show: Callable[[Event], None], waiting: Waiting, after: int = 0
    ) -> None:
        """`after` is any `seq` from before the run, and saves reading its session from the start."""
        self.seq = after
        self._client = client
        self._show = show
        self._waiting = waiting
        self._runs: set[str | None] = set()
        self._decided_here: set[str] = set()
        self._ended = False

    def to_the_end(self, begin: Callable[[], RunHandle]) -> Run:
        """Ctrl-C cancels the run, and a second one stops waiting for that."""
        run = None
        with self._waiting:
            try:
                with _interrupt_put_off():  # or a run could begin that nobody knows to cancel
                    run = begin()
                self._follow(run)
            except KeyboardInterrupt:
                if run is None:
                    raise
                if sys.stderr.isatty():
                    print("\r", end="", file=sys.stderr, flush=True)  # over the terminal's own ^C
                run.cancel()
                self._follow(run)
        return run.info()

    def _follow(self, run: RunHandle) -> None:
        if self._ended:
            return
        if not self._runs:
            with run.follow(after=self.seq) as events:
                self.seq = next(events).seq - 1
            self._runs.add(run.id)
        # Only the workspace's log has the subagents' events in order with the run's own.
        with self._client.workspace(run.info().workspace_id).follow(after=self.seq) as events:
            for event in events:
                if isinstance(event, RunDelegated) and event.run_id in self._runs:
                    self._runs.add(event.child_run_id)
                self.seq, self._ended = event.seq, isinstance(event, RunFinished) and event.run_id == run.id
                if event.run_id in self._runs:
                    self._take(event)
                if self._ended:
                    return

    def _take(self, event: Event) -> None:
        if not isinstance(event, _UNSEEN):
            self._waiting.end()
        self._show(event)
        match event:
            case ApprovalRequested() if consent.settle(self._client.approvals, event.approval_id):
                self._decided_here.add(event.approval_id)
            case ApprovalDecided(status="expired"):
                terminal.note("nobody approved the call in time")
            case ApprovalDecided(status="approved" | "denied") if event.approval_id not in self._decided_here:
                terminal.note(f"{event.status} elsewhere" + f": {event.reason}" * bool(event.reason))


def exit_code(run: Run) -> int:
    return {"completed": 0, "cancelled": terminal.INTERRUPTED}.get(run.status, 1)


def json_lines() -> Callable[[Event], None]:
    """A `show` for programs. It leaves out the subagents' events, so that one `run.finished` ends it."""
    first: Event | None = None

    def show(event: Event) -> None:
        nonlocal first
        first = first or event
        if event.run_id == first.run_id:
            terminal.print_model(event, indent=None)

    return show


def quiet_wait(client: Client, workspace: str, *, json: bool) -> Waiting:
    waiting = Waiting(None, client.sandbox(workspace))
    if json and sys.stdout.isatty():
        waiting.end()
    return waiting


def sum_up(finished: RunHandle, advice: str) -> None:
    """Name the files that it changed."""
    try:
        paths = [each.path for each in islice(finished.diff(patches=False), MAX_PAGE)]
    except RoostError as error:  # the exit code is still the run's
        terminal.note(f"cannot tell which files the run changed: {error}")
        return
    if paths:
        count = "at least " * (len(paths) == MAX_PAGE) + terminal.counted(len(paths), "file")
        some = ", ".join(paths[:_NAMED] + ["…"] * (len(paths) > _NAMED))
        terminal.note(f"changed {count} ({some}); see {advice}")


@contextmanager
def _interrupt_put_off() -> Iterator[None]:
    """The first Ctrl-C takes effect after the block, and a second at once."""
    usual = signal.getsignal(signal.SIGINT)
    if usual is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        yield
    finally:
        interrupted = signal.signal(signal.SIGINT, usual) is usual
    if interrupted:
        raise KeyboardInterrupt
