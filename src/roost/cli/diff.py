"""`roost diff`."""

import posixpath
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from roost.cli import changes, patches, terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.cli.progress import Waiting
from roost.client.sync.sessions import RunHandle
from roost.client.sync.workspaces import WorkspaceHandle
from roost.errors import NotFound
from roost.schema.mounts import absolute
from roost.schema.snapshots import NOW, Difference

app = Typer()


@app.command()
def diff(
    workspace: WorkspaceArgument,
    start: Annotated[
        str | None, Argument(metavar="[FROM]", help="A snapshot. [default: the last from `snapshot create`]")
    ] = None,
    end: Annotated[str, Argument(metavar="[TO]", help="A snapshot, or `now`.")] = NOW,
    run: Annotated[str | None, Option("--run", metavar="RUN", help="What this run changed.")] = None,
    paths: Annotated[
        list[str] | None, Option("--path", metavar="PATH", help="Only this file or folder; may be repeated.")
    ] = None,
    name_only: Annotated[bool, Option("--name-only", help="Only list what differs.")] = False,
    json: Json = False,
) -> None:
    """Show what differs between two states, as a patch."""
    if run is not None and start is not None:
        raise BadParameter("give --run or FROM, not both")
    with connect() as client:
        handle = client.workspace(workspace)
        if run is not None:
            found = _of_run(handle, client.run(run), paths or ["."], patches=not name_only)
        else:
            if start is None:
                terminal.note(f"comparing {_default_start(handle)} with the files as they are now")
            found = handle.diff(start, end, paths=paths, patches=not name_only)
        with Waiting("comparing", handle.sandbox):
            differences = chain(list(islice(found, 1)), found)
        if json:
            terminal.print_models(differences)
        elif name_only:
            for each in differences:
                print(changes.line(each, sys.stdout))
        else:
            _show(differences)


def _default_start(workspace: WorkspaceHandle) -> str:
    if asked_for := list(workspace.snapshots.list(checkpoints=False)):
        last = asked_for[-1]
        return f"snapshot {last.name or last.id} of {terminal.local_time(last.created_at)}"
    return "the workspace as it began"


def _of_run(
    workspace: WorkspaceHandle, run: RunHandle, paths: list[str], *, patches: bool
) -> Iterator[Difference]:
    if run.info().workspace_id != workspace.info().id:
        raise NotFound(f"the workspace has no run {run.id!r}", hint="`roost events` shows its runs")
    tops = tuple(posixpath.join(absolute(path), "") for path in paths)
    return (each for each in run.diff(patches=patches) if f"{absolute(each.path)}/".startswith(tops))


def _show(differences: Iterable[Difference]) -> None:
    gaps = sum(not patches.show(each) for each in differences)
    sys.stdout.flush()
    if gaps and not sys.stdout.isatty():
        terminal.note(f"{terminal.counted(gaps, 'change')} may not be whole in the patch; see its `#` lines")
