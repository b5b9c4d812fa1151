"""`roost runtime`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from roost.cli import terminal
from roost.cli.assignments import as_assignments, as_settings
from roost.cli.connect import connect
from roost.cli.options import FromSnapshot, Json, Yes
from roost.cli.progress import Waiting
from roost.client.sync.runtimes import Definition
from roost.errors import SetupFailed
from roost.schema.runtimes import Runtime
from roost.schema.snapshots import NOW

app = Typer(name="runtime", help="Manage the templates that new workspaces start from.")

NameArgument = Annotated[str, Argument(metavar="NAME")]


@app.command()
def create(
    name: NameArgument,
    source: Annotated[Path | None, Argument(metavar="[SOURCE]", help="A folder or an archive.")] = None,
    workspace: Annotated[
        str | None, Option("--from", metavar="WS", help="Take this workspace's files.")
    ] = None,
    snapshot: FromSnapshot = NOW,
    home: Annotated[bool, Option("--home", help="Take that workspace's home too.")] = False,
    setup: Annotated[str | None, Option(metavar="COMMAND", help="Run this once, now, in a sandbox.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="For the setup. [default: 1800]")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting for its workspaces.")
    ] = None,
    description: Annotated[str, Option(metavar="TEXT")] = "",
    shared: Annotated[bool, Option("--shared", help="Let scoped tokens use it, settings and all.")] = False,
    replace: Annotated[bool, Option("--replace", help="Take the place of a runtime of this name.")] = False,
    json: Json = False,
) -> None:
    """Make a runtime from a folder, an archive, a workspace or nothing."""
    if source and (workspace or home or snapshot != NOW):
        raise BadParameter("--from, --snapshot and --home take the place of SOURCE")
    definition = Definition(
        description=description,
        settings=as_settings(assignments or []),
        setup=setup,
        setup_timeout_s=timeout,
        shared=shared,
        replace=replace,
    )
    try:
        with connect() as client, Waiting("making the runtime") as waiting:
            if source:
                made = client.runtimes.upload(name, source, progress=waiting.moved, **definition)
            else:
                made = client.runtimes.create(
                    name, workspace=workspace, snapshot=snapshot, home=home, **definition
                )
    except SetupFailed as error:
        summary, *output = error.message.splitlines()
        for line in output:
            terminal.note(f"| {line}")
        raise SetupFailed(summary, hint=error.hint) from error
    _show(made, json)


@app.command("list")
def list_runtimes(json: Json = False) -> None:
    """List runtimes."""
    with connect() as client:
        runtimes = list(client.runtimes.list())
    if json:
        terminal.print_models(runtimes)
    else:
        rows = [
            (each.name, terminal.size(each.size), "yes" if each.shared else "no", each.description)
            for each in runtimes
        ]
        terminal.print_table([("NAME", "SIZE", "SHARED", "DESCRIPTION"), *rows])


@app.command()
def show(name: NameArgument, json: Json = False) -> None:
    """Show a runtime and its settings."""
    with connect() as client:
        _show(client.runtimes.get(name), json)


@app.command()
def delete(name: NameArgument, yes: Yes = False) -> None:
    """Delete a runtime. The workspaces that were made from it stay as they are."""
    with connect() as client:
        terminal.confirm(f"Delete {client.runtimes.get(name).name} for good?", yes=yes)
        client.runtimes.delete(name)


def _show(runtime: Runtime, json: bool) -> None:
    if json:
        terminal.print_model(runtime)
    else:
        terminal.print_table(as_assignments(runtime.model_dump(mode="json", exclude={"created_at"})))
