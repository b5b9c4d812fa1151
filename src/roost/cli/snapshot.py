"""`roost snapshot`."""

from collections.abc import Iterable
from typing import Annotated

from typer import Argument, Option, Typer

from roost.cli import changes, terminal
from roost.cli.connect import connect
from roost.cli.options import DryRun, Json, MayDelete, NoSystem, WorkspaceArgument, Yes
from roost.cli.progress import Waiting
from roost.guest.lean import shown
from roost.schema.snapshots import Actor, Restored, Snapshot

app = Typer(name="snapshot", help="Save a workspace's files, see their history, and go back.")

SnapshotArgument = Annotated[str, Argument(metavar="SNAPSHOT", help="A snapshot's name or id.")]

_LONGEST_COMMAND = 60


@app.command()
def create(
    workspace: WorkspaceArgument,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Usable in place of the id.")] = None,
    system: Annotated[bool, Option("--system", help="Also what root has installed in a container.")] = False,
    json: Json = False,
) -> None:
    """Take a snapshot that stays until it is deleted, and print its id."""
    with connect() as client, Waiting("saving", client.sandbox(workspace)):
        snapshot = client.workspace(workspace).snapshots.create(name, system=system)
    changes.note_skips(snapshot.skipped)
    if json:
        terminal.print_model(snapshot)
    else:
        print(snapshot.id)


@app.command("list")
def list_snapshots(
    workspace: WorkspaceArgument,
    named: Annotated[
        bool, Option("--named", help="Only those from `snapshot create`, without the checkpoints.")
    ] = False,
    json: Json = False,
) -> None:
    """List snapshots and checkpoints, oldest first."""
    with connect() as client:
        snapshots = list(client.workspace(workspace).snapshots.list(checkpoints=not named))
    if json:
        terminal.print_models(snapshots)
    else:
        terminal.print_table([("ID", "NAME", "CREATED", "REASON", "CHANGED", "BY"), *map(_row, snapshots)])


@app.command()
def show(workspace: WorkspaceArgument, snapshot: SnapshotArgument, json: Json = False) -> None:
    """Show who changed which files since the state before, and what was skipped."""
    with connect() as client:
        found = client.workspace(workspace).snapshots.get(snapshot)
    if json:
        terminal.print_model(found)
        return
    facts = {
        "id": found.id,
        "name": found.name or "-",
        "created": terminal.local_time(found.created_at, seconds=True),
        "reason": found.reason,
        "size": terminal.size(found.size),
        "entries": f"{found.entries:,}",
        "changed": f"{found.changed:,}",
    }
    if found.system:
        facts["system"] = f"{found.system.image}, {terminal.size(found.system.size)}"
    terminal.print_table(facts.items())
    if found.files:
        print()
        rows = [
            (each.change, each.path, _who((found.actors[n] for n in each.by), " or ")) for each in found.files
        ]
        terminal.print_table([("CHANGE", "PATH", "BY"), *rows])
        if found.changed > len(rows):
            print(f"and {found.changed - len(rows):,} more; `roost diff` has all")
    if found.skipped:
        print("", *(terminal.one_line(changes.skip_line(each)) for each in found.skipped), sep="\n")


@app.command()
def restore(
    workspace: WorkspaceArgument,
    snapshot: SnapshotArgument,
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH...]", help="Only these files and folders of the workspace.")
    ] = None,
    no_system: NoSystem = False,
    dry_run: DryRun = False,
    yes: MayDelete = False,
    json: Json = False,
) -> None:
    """Make the files as a snapshot has them, after taking a safety snapshot."""
    with connect() as client:
        handle, spelt = client.workspace(workspace), [*map(shown, paths or [])]

        def go(*, dry_run: bool, allowed: bool = False) -> Restored:
            with changes.in_flags(), Waiting("comparing" if dry_run else "restoring", handle.sandbox):
                return handle.restore(
                    snapshot,
                    paths=spelt or None,
                    system=not no_system,
                    dry_run=dry_run,
                    allow_deletions=allowed,
                )

        if not (yes or dry_run) and (folder := handle.info().attach):
            yes = changes.agree_to_deletions(folder, lambda: go(dry_run=True))
        result = go(dry_run=dry_run, allowed=yes)
    changes.report(workspace, result, f"restore of {snapshot}", dry_run=dry_run, json=json)


@app.command()
def delete(
    workspace: WorkspaceArgument,
    snapshots: Annotated[list[str], Argument(metavar="SNAPSHOT...", help="Names or ids.")],
    yes: Yes = False,
) -> None:
    """Delete snapshots or checkpoints. The workspace's files stay as they are."""
    with connect() as client:
        theirs = client.workspace(workspace).snapshots
        # All are looked up first, so that a misspelt one deletes none.
        names = {found.id: found.name or found.id for found in map(theirs.get, snapshots)}
        terminal.confirm(f"Delete {', '.join(names.values())} for good?", yes=yes)
        for snapshot_id in names:
            theirs.delete(snapshot_id)


def _row(snapshot: Snapshot) -> tuple[str, ...]:
    created, who = terminal.local_time(snapshot.created_at, seconds=True), _who(snapshot.actors, ", ")
    return snapshot.id, snapshot.name or "-", created, snapshot.reason, f"{snapshot.changed:,}", who


def _who(actors: Iterable[Actor], between: str) -> str:
    return between.join(dict.fromkeys(map(_actor, actors))) or "-"


def _actor(actor: Actor) -> str:
    command = actor.command and f"`{terminal.clipped(actor.command, _LONGEST_COMMAND)}`"
    return " ".join(filter(None, [actor.via, actor.run_id, actor.tool, command]))
