"""`roost ws catalog`."""

from typer import Exit

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.cli.progress import Waiting
from roost.schema.catalog import WorkspaceCatalog

_WIDTH = 80


def show_catalog(workspace: WorkspaceArgument, json: Json = False) -> None:
    """List a workspace's agents, models, extensions, actions and hooks. Exit with 1 if a file is broken."""
    with connect() as client, Waiting(None, client.sandbox(workspace)):
        catalog = client.workspace(workspace).catalog()
    if json:
        terminal.print_model(catalog)
    else:
        terminal.print_table([("KIND", "NAME", "DETAIL", "DESCRIPTION"), *_rows(catalog)])
        for problem in catalog.problems:
            terminal.note(f"{problem.level}: {problem}")
    if any(problem.level == "error" for problem in catalog.problems):
        raise Exit(1)


def _rows(catalog: WorkspaceCatalog) -> list[tuple[str, ...]]:
    default = {catalog.default_agent: ", default"}
    entries = [
        *(("agent", each, each.mode + default.get(each.name, "")) for each in catalog.agents),
        *(("model", each, each.provider or "alias") for each in catalog.models),
        *(("skill", each, each.path or f"version {each.version}") for each in catalog.skills),
        *(("mcp-server", each, f"{each.state}, {len(each.tools)} tools") for each in catalog.mcp_servers),
        *(("plugin", each, "bound") for each in catalog.plugins),
        *(("action", each, f"tool {each.tool}" if each.tool else "not a tool") for each in catalog.actions),
        *(("hook", each, f"{each.source}: {', '.join(each.events)}") for each in catalog.hooks),
    ]
    return [
        (kind, each.name, detail, terminal.clipped(" ".join(each.description.split()) or "-", _WIDTH))
        for kind, each, detail in entries
    ]
