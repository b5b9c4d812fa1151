"""`roost volume`."""

from typing import Annotated

from typer import Argument, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, Yes

app = Typer(name="volume", help="List and delete the volumes that workspaces share.")


@app.command("list")
def list_volumes(json: Json = False) -> None:
    """List volumes. The first sandbox to mount one makes it."""
    with connect() as client:
        volumes = list(client.volumes.list())
    if json:
        terminal.print_models(volumes)
    else:
        rows = [(each.name, ",".join(each.workspaces) or "-") for each in volumes]
        terminal.print_table([("NAME", "WORKSPACES"), *rows])


@app.command()
def delete(name: Annotated[str, Argument(metavar="NAME")], yes: Yes = False) -> None:
    """Delete a volume with its files. Refused while any workspace mounts it."""
    with connect() as client:
        terminal.confirm(f"Delete {client.volumes.get(name).name} for good?", yes=yes)
        client.volumes.delete(name)
