"""`roost mcp-server`."""

from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument, Yes
from roost.cli.progress import Waiting
from roost.schema.catalog import McpServerInfo
from roost.schema.mcp_servers import McpServer

app = Typer(name="mcp-server", help="Register MCP servers for workspaces to bind, and see how they fare.")

Name = Annotated[str, Argument(metavar="NAME")]
_WIDTH = 80


@app.command("set")
def register(
    name: Name,
    target: Annotated[list[str], Argument(metavar="URL | -- COMMAND...")],
    header: Annotated[list[str] | None, Option("--header", "-H", metavar="'NAME: VALUE'")] = None,
    env: Annotated[list[str] | None, Option("--env", "-e", metavar="NAME=VALUE")] = None,
    include: Annotated[list[str] | None, Option(metavar="TOOL", help="Offer only these; globs work.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="TOOL", help="Leave these out.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="For each call.")] = None,
    description: Annotated[str | None, Option(metavar="TEXT")] = None,
    json: Json = False,
) -> None:
    """Register a server, or replace it. Write a secret as '${secrets.NAME}'.

    Bind it with: roost ws set WS extensions.mcp_servers=NAME
    """
    is_remote = len(target) == 1 and "://" in target[0].partition(" ")[0]
    definition = {
        **({"url": target[0]} if is_remote else {"command": target[0], "args": target[1:]}),
        "headers": {key.strip(): value.strip() for key, value in _pairs(header, ":", "--header")},
        "env": dict(_pairs(env, "=", "--env")),
        "include": include,
        "exclude": exclude,
        "timeout_s": timeout,
        "description": description,
    }
    with connect() as client:
        server = client.mcp_servers.set(
            name, {key: value for key, value in definition.items() if value is not None}
        )
    if json:
        terminal.print_model(server)
    else:
        _print_registered([server])


@app.command("list")
def list_servers(json: Json = False) -> None:
    """List the registered servers."""
    with connect() as client:
        servers = list(client.mcp_servers.list())
    if json:
        terminal.print_models(servers)
    else:
        _print_registered(servers)


@app.command()
def delete(name: Name, yes: Yes = False) -> None:
    """Remove a registered server."""
    with connect() as client:
        terminal.confirm(f"Remove {client.mcp_servers.get(name).name}?", yes=yes)
        client.mcp_servers.delete(name)


@app.command()
def status(workspace: WorkspaceArgument, json: Json = False) -> None:
    """Show how a workspace's servers fare. Exit with 1 if one has failed."""
    with connect() as client, Waiting(None, client.sandbox(workspace)):
        servers = list(client.sandbox(workspace).mcp_servers())
    if json:
        terminal.print_models(servers)
    _conclude(servers, quietly=json)


@app.command()
def restart(workspace: WorkspaceArgument, name: Name, json: Json = False) -> None:
    """Start one of a workspace's servers anew. Exit with 1 if it fails."""
    with connect() as client, Waiting("starting"):
        server = client.sandbox(workspace).restart_mcp_server(name)
    if json:
        terminal.print_model(server)
    _conclude([server], quietly=json)


def _pairs(given: list[str] | None, between: str, option: str) -> list[tuple[str, str]]:
    parts = [each.partition(between) for each in given or []]
    if not all(key and found for key, found, _ in parts):
        raise BadParameter(f"{option} takes a name and a value, with '{between}' between them")
    return [(key, value) for key, _, value in parts]


def _print_registered(servers: list[McpServer]) -> None:
    rows = [
        (each.name, terminal.clipped(given.url or " ".join([given.command or "", *given.args]), _WIDTH))
        for each in servers
        if (given := each.definition)
    ]
    terminal.print_table([("NAME", "URL OR COMMAND"), *rows])


def _conclude(servers: list[McpServerInfo], *, quietly: bool) -> None:
    if not quietly:
        rows = [
            (each.name, each.source, each.state, each.phase or "-", str(len(each.tools)), str(each.restarts))
            for each in servers
        ]
        terminal.print_table([("NAME", "SOURCE", "STATE", "PHASE", "TOOLS", "RESTARTS"), *rows])
        for server in (each for each in servers if each.state in ("starting", "failed")):
            for line in filter(None, [server.error, *server.stderr.splitlines()]):
                terminal.note(f"{server.name}: {line}")
    if any(each.state == "failed" for each in servers):
        raise Exit(1)
