"""`roost ports`."""

from typing import Annotated

from typer import Argument, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument

app = Typer()


@app.command()
def ports(
    workspace: WorkspaceArgument,
    port: Annotated[int | None, Argument(metavar="[PORT]", help="Only this one, even if closed now.")] = None,
    ttl: Annotated[int | None, Option(metavar="SECONDS", help="How long URLs work. [default: a day]")] = None,
    json: Json = False,
) -> None:
    """List the ports that are open in a workspace, each with a preview URL."""
    with connect() as client:
        sandbox = client.sandbox(workspace)
        if port is not None:
            preview = sandbox.preview(port, ttl_s=ttl)
            terminal.print_model(preview) if json else print(preview.url)
        elif json:
            terminal.print_models(sandbox.ports(ttl_s=ttl))
        else:
            rows = [(str(each.port), each.url, each.command) for each in sandbox.ports(ttl_s=ttl)]
            terminal.print_table([("PORT", "URL", "COMMAND"), *rows])
