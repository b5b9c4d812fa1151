"""`roost process`."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from roost.cli import streams, terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.schema.commands import Process

app = Typer(name="process", help="List, follow, feed and end a workspace's processes.")

ProcessId = Annotated[str, Argument(metavar="ID", help="As `roost process list` shows it.")]


@app.command("list")
def list_processes(workspace: WorkspaceArgument, json: Json = False) -> None:
    """List the commands that are running, and those that ended lately."""
    with connect() as client:
        processes = list(client.sandbox(workspace).processes())
    if json:
        terminal.print_models(processes)
    else:
        terminal.print_table([("ID", "STATE", "STARTED", "COMMAND"), *map(_row, processes)])


@app.command()
def output(
    workspace: WorkspaceArgument,
    process: ProcessId,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Go on until it exits, and exit as it does.")
    ] = False,
) -> None:
    """Print what a process has printed."""
    with connect() as client:
        handle = client.sandbox(workspace).process(process)
        if follow:
            raise Exit(streams.follow(handle))
        streams.show_so_far(handle.output())


@app.command()
def wait(workspace: WorkspaceArgument, process: ProcessId) -> None:
    """Wait for a process to exit, and exit as it does."""
    with connect() as client:
        raise Exit(streams.follow(client.sandbox(workspace).process(process), quiet=True))


@app.command("input")
def feed(
    workspace: WorkspaceArgument,
    process: ProcessId,
    close: Annotated[bool, Option("--close", help="Then send end-of-file.")] = False,
) -> None:
    """Pass stdin on to a process."""
    with connect() as client:
        streams.forward_stdin(client.sandbox(workspace).process(process), close=close)


@app.command()
def kill(workspace: WorkspaceArgument, process: ProcessId) -> None:
    """End a process and all that it started."""
    with connect() as client:
        client.sandbox(workspace).process(process).kill()


def _row(process: Process) -> tuple[str, ...]:
    state = "running" if process.running else f"exited {process.exit_code}"
    command = terminal.clipped(process.command, 100) + " (terminal)" * process.terminal
    return process.id, state, terminal.local_time(process.started_at), command
