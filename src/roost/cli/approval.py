"""`roost approval`."""

import json as jsonlib
import sys
from typing import Annotated

from typer import Argument, Option, Typer

from roost.cli import calls, terminal
from roost.cli.connect import connect
from roost.cli.options import Json
from roost.schema.approvals import Approval

app = Typer(name="approval", help="See and decide the tool calls that wait for a person.")

Id = Annotated[str, Argument(metavar="ID")]

_LONGEST_LISTED = 100


@app.command("list")
def list_approvals(
    workspace: Annotated[str | None, Argument(metavar="[WS]", help="Only this workspace's.")] = None,
    everything: Annotated[bool, Option("--all", help="Also those that no longer wait.")] = False,
    json: Json = False,
) -> None:
    """List the calls that wait, oldest first."""
    with connect() as client:
        # Looked up, so that a misspelt name does not pass for one with nothing waiting.
        workspace_id = None if workspace is None else client.workspace(workspace).info().id
        found = list(client.approvals.list(status=None if everything else "pending", workspace=workspace_id))
    if json:
        terminal.print_models(found)
    else:
        terminal.print_table([("ID", "STATUS", "ASKED", "WORKSPACE", "TOOL", "ARGUMENTS"), *map(_row, found)])


@app.command()
def show(id: Id, json: Json = False) -> None:
    """Show the exact call, and what it would do to a file."""
    with connect() as client:
        approval = client.approvals.get(id)
    if json:
        terminal.print_model(approval)
        return
    facts = {
        "workspace": approval.workspace_id,
        "from": f"run {approval.run_id}" if approval.run_id else approval.via,
        "asked": terminal.local_time(approval.created_at),
        "expires": approval.expires_at and terminal.local_time(approval.expires_at),
        "decided": approval.decided_at and terminal.local_time(approval.decided_at),
        "reason": approval.reason,
    }
    terminal.print_table((name, value) for name, value in facts.items() if value)
    calls.show(approval, sys.stdout)


@app.command()
def approve(
    id: Id,
    reason: Annotated[str | None, Option(metavar="TEXT", help="For the record.")] = None,
    json: Json = False,
) -> None:
    """Let a call go ahead."""
    with connect() as client:
        _report(client.approvals.approve(id, reason=reason), json)


@app.command()
def deny(
    id: Id,
    reason: Annotated[str | None, Option(metavar="TEXT", help="The model is told it.")] = None,
    json: Json = False,
) -> None:
    """Refuse a call. Its run goes on without it."""
    with connect() as client:
        _report(client.approvals.deny(id, reason=reason), json)


def _row(approval: Approval) -> tuple[str, ...]:
    arguments = jsonlib.dumps(approval.arguments)
    if len(arguments) > _LONGEST_LISTED:  # a harmless start must not pass for the whole
        arguments = f"(long; see `roost approval show {approval.id}`)"
    asked = terminal.local_time(approval.created_at)
    return approval.id, approval.status, asked, approval.workspace_id, approval.tool, arguments


def _report(approval: Approval, json: bool) -> None:
    if json:
        terminal.print_model(approval)
    else:
        print(approval.status)
