"""`roost desktop`."""

import os
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from roost.cli import terminal
from roost.cli.checks import show_check
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.client.sync.desktop import Desktop, Vnc
from roost.errors import InvalidRequest, RoostError

app = Typer(name="desktop", help="Look at a workspace's screen, and take turns at it with the agent.")


@app.command()
def show(workspace: WorkspaceArgument, json: Json = False) -> None:
    """Show its state, its viewers, and what it lacks."""
    with connect() as client:
        status = client.sandbox(workspace).desktop.info()
    if json:
        terminal.print_model(status)
        return
    since = status.controlled_since
    terminal.print_table(
        [
            (
                "state",
                "off; `roost ws set WS desktop=true` turns it on" if status.state == "off" else status.state,
            ),
            *([("error", status.error)] if status.error else []),
            ("control", f"a person's, since {terminal.local_time(since)}" if since else "the agent's"),
            *(
                ("viewer", f"{each.id}, since {terminal.local_time(each.connected_at)}")
                for each in status.viewers
            ),
        ]
    )
    print()
    for check in status.prerequisites:
        show_check(check)


@app.command()
def take(workspace: WorkspaceArgument) -> None:
    """Take control: the agent's input waits until you hand it back."""
    with connect() as client:
        client.sandbox(workspace).desktop.take_control()


@app.command("hand-back")
def hand_back(workspace: WorkspaceArgument) -> None:
    """Let the agent's input through again."""
    with connect() as client:
        client.sandbox(workspace).desktop.hand_back()


@app.command()
def close(
    workspace: WorkspaceArgument,
    viewer: Annotated[str | None, Argument(metavar="[VIEWER]", help="Only this one.")] = None,
) -> None:
    """Close its viewers."""
    with connect() as client:
        client.sandbox(workspace).desktop.close_viewers(viewer)


@app.command()
def vnc(
    workspace: WorkspaceArgument,
    path: Annotated[Path, Argument(metavar="SOCKET", help="Where to make it. Only you can connect.")],
) -> None:
    """Offer the screen to VNC viewers on a Unix socket, until interrupted."""
    with connect() as client, socket.socket(socket.AF_UNIX) as listener:
        (desktop := client.sandbox(workspace).desktop).start()
        os.umask(0o077)
        try:
            listener.bind(str(path))
        except OSError as error:
            raise InvalidRequest(
                f"cannot listen at {path}: {error}", hint="give a short path that is free"
            ) from error
        try:
            listener.listen()
            terminal.note(f"listening; connect with `vncviewer {path.absolute()}`")
            while True:
                threading.Thread(target=_bridge, args=[listener.accept()[0], desktop], daemon=True).start()
        finally:
            path.unlink(missing_ok=True)


def _bridge(viewer: socket.socket, desktop: Desktop) -> None:
    try:
        with viewer, desktop.vnc() as display, suppress(OSError):
            threading.Thread(target=_show, args=[display, viewer], daemon=True).start()
            while data := viewer.recv(2**16):
                display.write(data)
    except RoostError as error:
        terminal.note(str(error))


def _show(display: Vnc, viewer: socket.socket) -> None:
    with suppress(OSError):
        try:
            for data in display:
                viewer.sendall(data)
        except RoostError as error:
            terminal.note(str(error))
        viewer.shutdown(socket.SHUT_RDWR)
