"""`roost events`."""

import json as jsonlib
from contextlib import nullcontext
from typing import Annotated

from typer import Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.schema.events import BaseEvent, Event

app = Typer()

_LONGEST_VALUE = 120


@app.command()
def events(
    workspace: WorkspaceArgument,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing new events.")] = False,
    after: Annotated[int, Option(metavar="SEQ", help="Start past the event with this number.")] = 0,
    json: Json = False,
) -> None:
    """Print a workspace's event log, a line for each event."""
    with connect() as client:
        handle = client.workspace(workspace)
        with handle.follow(after=after) if follow else nullcontext(handle.events(after=after)) as log:
            for event in log:
                if json:
                    terminal.print_model(event, indent=None)
                else:
                    print(terminal.one_line(_line(event)))


def _line(event: Event) -> str:
    facts = event.model_dump(mode="json", exclude=set(BaseEvent.model_fields), exclude_defaults=True)
    values = {name: jsonlib.dumps(value, ensure_ascii=False) for name, value in facts.items()}
    details = " ".join(f"{name}={terminal.clipped(value, _LONGEST_VALUE)}" for name, value in values.items())
    return f"{event.seq:>5}  {event.time.astimezone():%Y-%m-%d %H:%M:%S}  {event.type:<18} {details}".rstrip()
