"""`roost run`."""

import os
import shlex
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import background, terminal
from roost.cli.connect import connect, local_data
from roost.cli.options import SET_A_MODEL, Attach, Json
from roost.cli.progress import Waiting
from roost.cli.transcript import Transcript
from roost.client.sync.client import Client
from roost.client.sync.sessions import RunHandle
from roost.client.sync.workspaces import WorkspaceHandle
from roost.config import load_config
from roost.errors import Busy, NoModel, RoostError
from roost.schema.base import MAX_PAGE
from roost.schema.events import Event, MessageDelta, RunFinished, RunWarning, ToolStarted

app = Typer()

_EXIT_CODES = {"completed": 0, "cancelled": terminal.INTERRUPTED}
_NAMED = 3


@app.command()
def run(
    task: Annotated[str, Argument(metavar="TASK", help="What the agent should do.")],
    workspace: Annotated[
        str | None, Option("--workspace", "-w", metavar="WS", help="Where it works. [default: a new one]")
    ] = None,
    attach: Attach = None,
    json: Json = False,
) -> None:
    """Have the agent do a task, and watch it work. Ctrl-C cancels the run."""
    if workspace is not None and attach is not None:
        raise BadParameter("give --workspace or --attach, not both")
    if not task.strip():
        raise BadParameter("it is empty", param_hint="TASK")

    _insist_on_our_model()
    with connect() as client:
        _mention_another_model(client)
        chosen = _choose(client, workspace, attach)
        started = chosen.create_session().send(task)
        with Waiting(None, chosen.sandbox) as waiting:
            if json and sys.stdout.isatty():
                waiting.end()
            _watch(started, _print_json if json else Transcript().show, waiting)
        status = started.info().status
        _sum_up(chosen.id, started)
        raise Exit(_EXIT_CODES.get(status, 1))


def _insist_on_our_model() -> None:
    """A background server keeps the environment that it started in, perhaps from before a key was set."""
    data = local_data()
    record = data.running_server() if data else None
    if not (data and record and record.background):
        return
    config = load_config()
    if config.model is None or background.has_model_of(data, record, config) or background.retire(data):
        return
    with connect() as client:
        if (theirs := client.system().model) != config.model:
            raise Busy(
                f"the background server has {theirs or 'no model'}, not {config.model}, and is at work",
                hint=f"try again when it is done, or end it: kill {record.pid}",
            )
    terminal.note(
        "the background server is at work, so it keeps the model's key and URL that it started with"
    )


def _mention_another_model(client: Client) -> None:
    if (ours := os.environ.get("ROOST_MODEL")) and (theirs := client.system().model) != ours:
        terminal.note(
            f"the server at {client.url} has {theirs or 'no model'}; ROOST_MODEL counts where it starts"
        )


def _choose(client: Client, workspace: str | None, attach: Path | None) -> WorkspaceHandle:
    if workspace is not None:
        return client.workspace(workspace)
    if client.system().model is None:  # the run would say so too, but leave a workspace behind
        raise NoModel("no model is set", hint=SET_A_MODEL)
    if attach is not None:
        return client.workspaces.attach(attach)
    fresh = client.workspaces.create()
    terminal.note(f"working in the new workspace {fresh.id}")
    return fresh


def _watch(started: RunHandle, show: Callable[[Event], None], waiting: Waiting) -> None:
    shown = 0

    def show_the_rest() -> None:
        nonlocal shown
        with started.follow() as events:
            for event in events:
                if isinstance(event, MessageDelta | ToolStarted | RunWarning | RunFinished):
                    waiting.end()
                if event.seq > shown:
                    shown = event.seq
                    show(event)

    try:
        show_the_rest()
    except KeyboardInterrupt:
        started.cancel()
        show_the_rest()


def _sum_up(workspace: str, finished: RunHandle) -> None:
    try:
        paths = [each.path for each in islice(finished.diff(patches=False), MAX_PAGE)]
    except RoostError as error:  # the exit code is still the run's
        terminal.note(f"cannot tell which files the run changed: {error}")
        return
    if paths:
        count = "at least " * (len(paths) == MAX_PAGE) + terminal.counted(len(paths), "file")
        some = ", ".join(paths[:_NAMED] + ["…"] * (len(paths) > _NAMED))
        which = shlex.join([workspace, "--run", finished.id])
        terminal.note(f"changed {count} ({some}); see `roost diff {which}`, or `roost undo {which}`")


def _print_json(event: Event) -> None:
    terminal.print_model(event, indent=None)
