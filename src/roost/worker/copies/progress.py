"""Telling how far long work has come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anyio import from_thread

from roost.schema.events import Event, TaskProgress
from roost.schema.snapshots import Progress, Task

_EVERY_S = 0.5


class Progresses:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self.current: dict[str, Progress] = {}

    @contextmanager
    def of(self, workspace_id: str, task: Task, total: int | None) -> Iterator[Callable[[int], None]]:
        """For a thread that the event loop started. It calls the result with each amount of bytes done.

        That call is also where the thread learns that it was cancelled.
        """
        done, told = 0, False
        next_at = time.monotonic() + _EVERY_S

        def advance(amount: int) -> None:
            nonlocal done, told, next_at
            done += amount
            if time.monotonic() >= next_at:
                from_thread.check_cancelled()
                from_thread.run_sync(self.tell, workspace_id, Progress(task=task, done=done, total=total))
                told, next_at = True, time.monotonic() + _EVERY_S

        try:
            yield advance
        finally:
            if told:
                last = Progress(task=task, done=done, total=total, finished=True)
                from_thread.run_sync(self.tell, workspace_id, last)

    def tell(self, workspace_id: str, progress: Progress) -> None:
        self._emit(TaskProgress(workspace_id=workspace_id, **dict(progress)))
        self.current[workspace_id] = progress
        if progress.finished:
            del self.current[workspace_id]
