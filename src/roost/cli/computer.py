"""`roost computer`."""

import shlex
from typing import Annotated

from typer import Argument, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument, Yes
from roost.schema.computers import KEY_VARIABLE, Computer

app = Typer(name="computer", help="Let your own machines connect, as places to work.")

Name = Annotated[str, Argument(metavar="NAME")]


@app.command()
def add(name: Name, json: Json = False) -> None:
    """Make a computer's key, and print the command that connects it."""
    with connect() as client:
        issued = client.computers.add(name)
        if json:
            terminal.print_model(issued)
            return
        print(f"{KEY_VARIABLE}={issued.key} roost connect {shlex.quote(client.url)} --root .")
    terminal.note(
        "run that on the computer, in the folder to offer, with the URL at which it reaches this server; "
        "the key is shown only once"
    )


@app.command("list")
def list_computers(json: Json = False) -> None:
    """List the computers, and what each offers."""
    with connect() as client:
        computers = list(client.computers.list())
    if json:
        terminal.print_models(computers)
    else:
        terminal.print_table(
            [("NAME", "STATE", "LAST SEEN", "COMMANDS", "FILES", "ROOT"), *map(_row, computers)]
        )


@app.command()
def delete(name: Name, yes: Yes = False) -> None:
    """Revoke a computer's key, and drop it at once. Move the workspaces that live there first."""
    with connect() as client:
        terminal.confirm(f"Revoke the key of {name}?", yes=yes)
        client.computers.delete(name)


@app.command()
def abandon(workspace: WorkspaceArgument, yes: Yes = False) -> None:
    """Give up a workspace's copy on a computer that is gone, and go on from its last checkpoint."""
    with connect() as client:
        terminal.confirm(f"Give up what {workspace} has changed since its last checkpoint?", yes=yes)
        client.sandbox(workspace).abandon()
    terminal.note(
        f"to bring it to the server: roost ws set {shlex.quote(workspace)} backend=null computer=null"
    )


def _row(computer: Computer) -> tuple[str, ...]:
    state = "online" if computer.online else "offline"
    if not ((terms := computer.terms) and computer.last_seen_at):
        return computer.name, state, "never", "", "", ""
    files = "read-only" if terms.read_only else "writable"
    return computer.name, state, terminal.local_time(computer.last_seen_at), terms.commands, files, terms.root
