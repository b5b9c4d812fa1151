"""`roost ws`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import archives, terminal
from roost.cli.action import run_action
from roost.cli.assignments import as_assignments, as_patch, without_nulls
from roost.cli.catalog import show_catalog
from roost.cli.connect import connect
from roost.cli.options import FromSnapshot, Json, NoSystem, WorkspaceArgument, Yes
from roost.cli.progress import Waiting
from roost.cli.specs import read_spec
from roost.errors import RoostError, ServerUnreachable
from roost.schema.sandboxes import SandboxStatus
from roost.schema.snapshots import NOW, Version
from roost.schema.workspaces import Workspace

app = Typer(name="ws", help="Create, list, change, copy and delete workspaces.")

_ASSIGNMENTS = "name, labels.NAME or a setting, such as env.DEBUG=1. The value is text or JSON; null removes."

Labelled = Annotated[
    list[str] | None, Option("--label", "-l", metavar="NAME[=VALUE]", help="Only those with this label.")
]


@app.command()
def create(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Unique; usable in place of the id.")] = None,
    attach: Annotated[Path | None, Option(metavar="DIR", help="Use this folder, in place.")] = None,
    runtime: Annotated[str | None, Option(metavar="NAME", help="Start from this template.")] = None,
    spec: Annotated[Path | None, Option(metavar="FILE", help="Lay this YAML or JSON spec over it.")] = None,
    assignments: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help=_ASSIGNMENTS)] = None,
    json: Json = False,
) -> None:
    """Create a workspace, and print its id."""
    fields = without_nulls({"name": name} | as_patch(assignments or []))
    laid_over = read_spec(spec) if spec else None
    with connect() as client:
        workspace = client.workspaces.create(attach=attach, runtime=runtime, spec=laid_over, **fields)
        if json:
            terminal.print_model(workspace.info())
        else:
            print(workspace.id)


@app.command("list")
def list_workspaces(
    labels: Labelled = None,
    profile: Annotated[str | None, Option(metavar="NAME", help="Only those with this profile.")] = None,
    json: Json = False,
) -> None:
    """List workspaces, oldest first."""
    with connect() as client:
        workspaces = list(client.workspaces.list(labels=_wanted(labels), profile=profile))
    if json:
        terminal.print_models(workspaces)
    else:
        terminal.print_table(
            [("NAME", "ID", "STATE", "CREATED", "LABELS", "ATTACHED"), *map(_row, workspaces)]
        )


@app.command()
def show(workspace: WorkspaceArgument, json: Json = False) -> None:
    """Show a workspace and its settings."""
    with connect() as client:
        _show(client.workspace(workspace).info(), json)


@app.command("set")
def change(
    arguments: Annotated[list[str], Argument(metavar="[WS] KEY=VALUE...", help=_ASSIGNMENTS)],
    labels: Labelled = None,
    json: Json = False,
) -> None:
    """Change a workspace's name, labels or settings; or, with --label in place of WS, those of many."""
    if labels:
        _change_all(_wanted(labels), as_patch(arguments), json)
        return
    workspace, *assignments = arguments
    if not assignments or "=" in workspace:
        raise BadParameter("give a workspace or --label, and at least one KEY=VALUE")
    patch = as_patch(assignments)
    with connect() as client, Waiting(None, client.sandbox(workspace)):
        changed = client.workspace(workspace).update(**patch)
    _show(changed, json)


@app.command()
def start(workspace: WorkspaceArgument, json: Json = False) -> None:
    """Start a workspace's sandbox now. Any use would."""
    with connect() as client, Waiting("starting", client.sandbox(workspace)):
        status = client.sandbox(workspace).start()
    _show_state(status, json)


@app.command()
def stop(workspace: WorkspaceArgument, json: Json = False) -> None:
    """End a workspace's processes. Its files stay."""
    with connect() as client, Waiting("stopping", client.sandbox(workspace)):
        status = client.sandbox(workspace).stop()
    _show_state(status, json)
    _insist_on_saved(status)


@app.command()
def evict(workspace: WorkspaceArgument, json: Json = False) -> None:
    """Stop a workspace, and leave its files to the store alone. Any use brings them back.

    What root has installed in a container is discarded.
    """
    with connect() as client, Waiting("evicting", client.sandbox(workspace)):
        status = client.sandbox(workspace).evict()
    _show_state(status, json)
    _insist_on_saved(status)


@app.command()
def fork(
    workspace: WorkspaceArgument,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The new workspace's.")] = None,
    snapshot: FromSnapshot = NOW,
    no_system: NoSystem = False,
    json: Json = False,
) -> None:
    """Make a workspace with another's settings and files, and print its id."""
    with connect() as client:
        with Waiting("forking", client.sandbox(workspace)):
            forked = client.workspace(workspace).fork(name, snapshot=snapshot, system=not no_system)
        if json:
            terminal.print_model(forked.info())
        else:
            print(forked.id)


app.command("catalog")(show_catalog)
app.command("action")(run_action)
app.command("export")(archives.export_archive)
app.command("import")(archives.import_archive)


@app.command()
def versions(workspace: WorkspaceArgument, json: Json = False) -> None:
    """List when and why a workspace's environment changed, oldest first."""
    with connect() as client:
        found = list(client.workspace(workspace).versions())
    if json:
        terminal.print_models(found)
    else:
        terminal.print_table([("VERSION", "CREATED", "REASON", "SNAPSHOT", "DETAIL"), *map(_version, found)])


@app.command()
def delete(
    workspaces: Annotated[list[str], Argument(metavar="WS...", help="Names or ids.")],
    yes: Yes = False,
) -> None:
    """Delete workspaces with their files and history. Artifacts and an attached folder stay."""
    with connect() as client:
        # All are looked up first, so that a misspelt one deletes none.
        found = [client.workspace(workspace).info() for workspace in workspaces]
        names = {workspace.id: workspace.name for workspace in found}
        terminal.confirm(f"Delete {', '.join(names.values())} for good?", yes=yes)
        for workspace_id in names:
            with Waiting("deleting", client.sandbox(workspace_id)):
                client.workspace(workspace_id).delete()


def _wanted(labels: list[str] | None) -> dict[str, str | None]:
    parts = (label.partition("=") for label in labels or [])
    return {name: value if equals else None for name, equals, value in parts}


def _change_all(labels: dict[str, str | None], patch: dict[str, Any], json: bool) -> None:
    """One that refuses does not hold back the rest."""
    if "name" in patch:
        raise BadParameter("several workspaces cannot have one name")
    changed = []
    with connect() as client:
        found = list(client.workspaces.list(labels=labels))
        for each in found:
            try:
                changed.append(client.workspace(each.id).update(**patch))
            except ServerUnreachable:
                raise
            except RoostError as error:
                terminal.note(f"{each.name}: {error}")
    if json:
        terminal.print_models(changed)
    else:
        print(f"changed {len(changed):,} of {terminal.counted(len(found), 'workspace')}")
    if len(changed) < len(found):
        raise Exit(1)


def _row(workspace: Workspace) -> tuple[str, ...]:
    labels = ",".join(f"{name}={value}" for name, value in workspace.labels.items())
    created = terminal.local_time(workspace.created_at)
    return workspace.name, workspace.id, workspace.state, created, labels or "-", workspace.attach or "-"


def _version(version: Version) -> tuple[str, ...]:
    created = terminal.local_time(version.created_at)
    return str(version.number), created, version.reason, version.snapshot_id or "-", version.detail


def _show(workspace: Workspace, json: bool) -> None:
    document = workspace.model_dump(mode="json")
    if json:
        terminal.print_json(document)
    else:
        if workspace.settings.profile is None:  # they would only repeat its settings
            del document["own_settings"]
        times = {name: terminal.local_time(value) for name, value in workspace if isinstance(value, datetime)}
        terminal.print_table(as_assignments(document | times))


def _show_state(sandbox: SandboxStatus, json: bool) -> None:
    if json:
        terminal.print_model(sandbox)
    else:
        print(f"{sandbox.state} on {sandbox.worker}" if sandbox.worker else sandbox.state)


def _insist_on_saved(sandbox: SandboxStatus) -> None:
    if error := sandbox.checkpoint_error:
        terminal.note(
            f"its latest changes are on the server's disk, but not in the store: {error.exception()}"
        )
        raise Exit(1)
