"""Progress bars, on stderr when that is a terminal. Rich is slow to import, so only a bar that shows does."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Self

from roost.cli import terminal
from roost.errors import RoostError

if TYPE_CHECKING:
    from rich import progress

    from roost.client.lean.sandbox import LeanSandbox
    from roost.client.local import Progress
    from roost.client.sync.sandboxes import SandboxHandle

_QUIET_S = 0.5
_POLL_S = 0.2
_LAST_POLL_S = 1
_DOING = {
    "snapshot": "saving",
    "materialize": "unpacking",
    "restore": "restoring",
    "import": "importing",
    "export": "exporting",
    "s3_mount": "syncing an S3 mount",
    "pull": "pulling the image",
    "build": "building the image",
}


@contextmanager
def transfer(title: str) -> Iterator["Progress | None"]:
    """For a copy, whose bar stays as its record."""
    if not sys.stderr.isatty():
        yield None
        return

    from rich import progress

    with _bar(progress.DownloadColumn(), progress.TransferSpeedColumn(), transient=False) as bar:
        task = bar.add_task(terminal.one_line(title), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
        bar.update(task, total=bar.tasks[0].completed)


class Waiting:
    """For the server's work, once it has taken half a second. The bar leaves no trace.

    It shows what the server is doing to the sandbox's files, and at other times `title`, if there is one.
    """

    def __init__(self, title: str | None, sandbox: "SandboxHandle | LeanSandbox | None" = None) -> None:
        self._title = title
        self._sandbox = sandbox
        self._moved: tuple[int, int | None] = (0, None)
        self._bar: progress.Progress | None = None
        self._drawing = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()
        if self._thread.is_alive():
            self._thread.join(_LAST_POLL_S)  # its client is about to be closed

    def moved(self, done: int, total: int | None) -> None:
        self._moved = done, total

    def end(self) -> None:
        """Give the terminal back, before the block is over."""
        with self._drawing:
            self._ended.set()
            self._erase()

    def _watch(self) -> None:
        self._ended.wait(_QUIET_S)
        while not self._ended.is_set():
            work = None
            with suppress(RoostError):  # the call that is waited for will say what is wrong
                work = self._sandbox.info().progress if self._sandbox else None
            with self._drawing:
                if self._ended.is_set():
                    return
                if work:
                    self._draw(_DOING.get(work.task, work.task), work.done, work.total)
                elif self._title:
                    self._draw(self._title, *self._moved)
                else:
                    self._erase()
            self._ended.wait(_POLL_S)

    def _draw(self, title: str, done: int, total: int | None) -> None:
        from rich import progress

        if self._bar is None:
            self._bar = _bar(progress.TextColumn("{task.fields[amount]}"), transient=True)
            self._bar.add_task(title, amount="")
        [task] = self._bar.tasks
        task.total = total  # `update` cannot make it unknown again
        amount = " of ".join(terminal.size(each) for each in (done, total) if each) if done else ""
        self._bar.update(task.id, description=title, completed=done, amount=amount)
        if not self._bar.live.is_started:
            self._bar.start()
            self._bar.console.show_cursor()  # or a signal would leave the terminal without one

    def _erase(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _bar(*columns: "progress.ProgressColumn", transient: bool) -> "progress.Progress":
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *columns,
        console=console.Console(stderr=True),
        transient=transient,
        redirect_stdout=False,
        redirect_stderr=False,
    )
