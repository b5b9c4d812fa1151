"""`roost mcp`."""

import signal
from typing import Annotated

import anyio
from typer import Argument, BadParameter, Option, Typer

from roost.cli.connect import connect
from roost.cli.options import Attach
from roost.loading import loading

app = Typer()


@app.command()
def mcp(
    workspace: Annotated[str | None, Argument(metavar="[WS]", help="A workspace's name or id.")] = None,
    create: Annotated[bool, Option("--create", help="Make the workspace if there is none.")] = False,
    attach: Attach = None,
) -> None:
    """Serve a workspace's tools over MCP on stdin and stdout."""
    if workspace is None and attach is None:
        raise BadParameter("name a workspace, or a folder with --attach")
    if workspace is not None and attach is not None and not create:
        raise BadParameter("give WS or --attach; both only with --create")

    with connect() as client:
        if workspace is None:
            assert attach is not None
            workspace_id = client.workspaces.attach(attach).id
        elif create:
            workspace_id = client.workspaces.get_or_create(workspace, attach=attach).id
        else:
            workspace_id = client.workspace(workspace).info().id

    with loading():
        from roost.cli.mcp_bridge import bridge  # slow, and `roost --help` imports this module

    # A thread is blocked on stdin and would hold up a graceful exit. Dying drops the calls in flight too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    anyio.run(bridge, workspace_id)
