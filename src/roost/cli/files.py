"""`roost files`."""

from typing import Annotated

from typer import Argument, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.schema.files import FileEntry

app = Typer(name="files", help="List, move, delete and watch a workspace's files.")

_HELP = "A relative path starts at /workspace."
PathArgument = Annotated[str, Argument(metavar="PATH", help=_HELP)]
Folder = Annotated[str, Argument(metavar="[PATH]", help=_HELP)]


@app.command("list")
def list_folder(workspace: WorkspaceArgument, path: Folder = ".", json: Json = False) -> None:
    """List a folder."""
    with connect() as client:
        entries = list(client.sandbox(workspace).files.list(path))
    terminal.print_models(entries) if json else terminal.print_table(map(_row, entries))


@app.command()
def stat(workspace: WorkspaceArgument, path: PathArgument, json: Json = False) -> None:
    """Show what is at a path."""
    with connect() as client:
        entry = client.sandbox(workspace).files.stat(path, follow=False)
    terminal.print_model(entry) if json else terminal.print_table([_row(entry)])


@app.command()
def mkdir(workspace: WorkspaceArgument, path: PathArgument) -> None:
    """Make a folder, and its parents."""
    with connect() as client:
        client.sandbox(workspace).files.mkdir(path)


@app.command()
def move(
    workspace: WorkspaceArgument,
    source: Annotated[str, Argument(metavar="SRC", help=_HELP)],
    destination: Annotated[str, Argument(metavar="DST", help="Its new path.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace what is there.")] = False,
) -> None:
    """Move or rename a file or folder."""
    with connect() as client:
        moved = client.sandbox(workspace).files.move(source, destination, overwrite=overwrite)
    if moved.warning:
        terminal.note(moved.warning)


@app.command()
def delete(
    workspace: WorkspaceArgument,
    path: PathArgument,
    recursive: Annotated[bool, Option("--recursive", "-r", help="A folder with all that it holds.")] = False,
) -> None:
    """Delete a file or folder."""
    with connect() as client:
        client.sandbox(workspace).files.delete(path, recursive=recursive)


@app.command()
def watch(workspace: WorkspaceArgument, path: Folder = ".", json: Json = False) -> None:
    """Print the changes in a folder as they happen."""
    with connect() as client, client.sandbox(workspace).files.watch(path) as changes:
        terminal.note(f"watching {path}; Ctrl-C stops")
        for change in changes:
            if json:
                terminal.print_model(change, indent=None)
            else:
                print(terminal.one_line(f"{change.action:<8}  {change.path}"))


def _row(entry: FileEntry) -> tuple[str, ...]:
    name = entry.name + {"directory": "/", "symlink": f" -> {entry.target}"}.get(entry.type, "")
    return f"{entry.mode:04o}", str(entry.size), terminal.local_time(entry.modified_at), name
