"""`roost undo`."""

import sys
from typing import Annotated

from typer import BadParameter, Option, Typer

from roost.cli import changes, terminal
from roost.cli.connect import connect
from roost.cli.options import DryRun, Json, WorkspaceArgument, Yes
from roost.cli.progress import Waiting
from roost.client.sync.client import Client
from roost.client.sync.workspaces import WorkspaceHandle
from roost.errors import NotFound
from roost.schema.sessions import Run
from roost.schema.snapshots import Rewound, Undone

app = Typer()


@app.command()
def undo(
    workspace: WorkspaceArgument,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="[default: the last one that has not been undone]")
    ] = None,
    force: Annotated[bool, Option("--force", help="Also revert files that someone else changed.")] = False,
    skip_conflicts: Annotated[bool, Option("--skip-conflicts", help="Leave those as they are.")] = False,
    rewind: Annotated[
        bool, Option("--rewind", help="Also take it, and its session's later runs, out of the conversation.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Revert what a run changed, and nothing else."""
    if force and skip_conflicts:
        raise BadParameter("give --force or --skip-conflicts, not both")
    if rewind and skip_conflicts:
        raise BadParameter("give --rewind or --skip-conflicts, not both")
    with connect() as client:
        handle = client.workspace(workspace)
        first = _find_run(client, handle, run) if rewind else None

        def go(*, dry_run: bool) -> Undone | Rewound:
            with changes.in_flags(), Waiting("comparing" if dry_run else "undoing", handle.sandbox):
                if first:
                    return client.session(first.session_id).rewind(first.id, force=force, dry_run=dry_run)
                return handle.undo(run, force=force, skip_conflicts=skip_conflicts, dry_run=dry_run)

        # What its owner saved there while one of the run's commands ran passes for the run's.
        if not (yes or dry_run) and sys.stdin and sys.stdin.isatty() and (folder := handle.info().attach):
            changes.agree_to_deletions(folder, lambda: go(dry_run=True))
        undone = go(dry_run=dry_run)
    if force:
        outcome = "--force reverts it all the same"
    elif rewind:
        outcome = "the rewind needs --force"
    else:
        outcome = "it stays as it is" if skip_conflicts else "the undo needs --force or --skip-conflicts"
    for path in undone.conflicts:
        terminal.note(f"someone else has changed {path}; {outcome}")
    if isinstance(undone, Rewound):
        what = f"rewind of {terminal.counted(len(undone.run_ids), 'run')}, from {undone.run_ids[0]}"
    else:
        what = f"undo of run {undone.run_id}"
    changes.report(first.sandbox_id if first else workspace, undone, what, dry_run=dry_run, json=json)


def _find_run(client: Client, workspace: WorkspaceHandle, run_id: str | None) -> Run:
    found = client.run(run_id or workspace.undo(dry_run=True).run_id).info()
    if workspace.info().id not in (found.workspace_id, found.sandbox_id):
        raise NotFound(f"the workspace has no run {found.id!r}", hint="`roost events` shows its runs")
    return found
