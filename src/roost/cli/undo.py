"""`roost undo`."""

import sys
from typing import Annotated

from typer import BadParameter, Option, Typer

from roost.cli import changes, terminal
from roost.cli.connect import connect
from roost.cli.options import DryRun, Json, WorkspaceArgument, Yes
from roost.cli.progress import Waiting
from roost.schema.snapshots import Undone

app = Typer()


@app.command()
def undo(
    workspace: WorkspaceArgument,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="[default: the last one that has not been undone]")
    ] = None,
    force: Annotated[bool, Option("--force", help="Also revert files that someone else changed.")] = False,
    skip_conflicts: Annotated[bool, Option("--skip-conflicts", help="Leave those as they are.")] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Revert what a run changed, and nothing else."""
    if force and skip_conflicts:
        raise BadParameter("give --force or --skip-conflicts, not both")
    with connect() as client:
        handle = client.workspace(workspace)

        def go(*, dry_run: bool) -> Undone:
            with changes.in_flags(), Waiting("comparing" if dry_run else "undoing", handle.sandbox):
                return handle.undo(run, force=force, skip_conflicts=skip_conflicts, dry_run=dry_run)

        # What its owner saved there while one of the run's commands ran passes for the run's.
        if not (yes or dry_run) and sys.stdin and sys.stdin.isatty() and (folder := handle.info().attach):
            changes.agree_to_deletions(folder, lambda: go(dry_run=True))
        undone = go(dry_run=dry_run)
    if force:
        outcome = "--force reverts it all the same"
    else:
        outcome = "it stays as it is" if skip_conflicts else "the undo needs --force or --skip-conflicts"
    for path in undone.conflicts:
        terminal.note(f"someone else has changed {path}; {outcome}")
    changes.report(workspace, undone, f"undo of run {undone.run_id}", dry_run=dry_run, json=json)
