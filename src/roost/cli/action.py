"""`roost ws action`."""

import json as jsonlib
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from roost.cli import terminal, watching
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.schema.events import Event, RunWarning


def run_action(
    workspace: WorkspaceArgument,
    name: Annotated[str, Argument(metavar="NAME", help="One that `roost ws catalog` lists.")],
    text: Annotated[str, Option("--input", metavar="JSON", help="An object.")] = "{}",
    json: Json = False,
) -> None:
    """Run an action without a model, and print its output. Ctrl-C cancels it."""
    try:
        given = jsonlib.loads(text)
    except ValueError as error:
        raise BadParameter(f"it is not JSON: {error}", param_hint="--input") from None
    if not isinstance(given, dict):
        raise BadParameter("it must be a JSON object", param_hint="--input")
    with connect() as client:
        watch = watching.Watch(client, _warn, watching.quiet_wait(client, workspace, json=False))
        ended = watch.to_the_end(lambda: client.workspace(workspace).run_action(name, given))
        if json:
            terminal.print_model(ended)
        elif ended.status != "cancelled":
            results = [step.content for step in client.run(ended.id).steps() if step.role == "tool"]
            for result in results:
                print(terminal.harmless(result).removesuffix("\n"))
            if ended.error:
                repeats = results and ended.error.code == "action_failed"
                terminal.note("the action failed" if repeats else str(ended.error.exception()))
    raise Exit(watching.exit_code(ended))


def _warn(event: Event) -> None:
    if isinstance(event, RunWarning):
        terminal.note(event.message)
