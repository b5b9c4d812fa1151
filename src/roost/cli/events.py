"""`roost events`."""

import json as jsonlib
from contextlib import nullcontext
from typing import Annotated

from typer import Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, WorkspaceArgument
from roost.schema.events import (
    ApprovalDecided,
    ApprovalRequested,
    BaseEvent,
    Event,
    HookFinished,
    RunDelegated,
    RunFinished,
    RunQueued,
    RunRetrying,
    RunSteered,
    SessionCompacted,
    SessionDeleted,
    SessionRewound,
    TodosChanged,
)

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
    when = terminal.local_time(event.time, seconds=True)
    run = f"run={event.run_id} " if event.run_id else ""
    return f"{event.seq:>5}  {when}  {event.type:<18} {run}{_details(event)}".rstrip()


def _details(event: Event) -> str:
    match event:
        case ApprovalRequested():
            return f"{event.approval_id} for {event.tool}: {event.cause}"
        case ApprovalDecided():
            return f"{event.approval_id} {event.status}{_because(event.reason)}"
        case HookFinished():
            return f"{event.hook} ({event.event} {event.subject}) {event.outcome}{_because(event.detail)}"
        case RunQueued() | RunSteered() | SessionDeleted():
            return f"session={event.session_id}"
        case RunRetrying():
            return f"attempt {event.attempt}, next in {event.delay_s:.1f} s{_because(event.error.message)}"
        case RunDelegated():
            return f"to {event.agent}, as run {event.child_run_id} of session {event.child_session_id}"
        case RunFinished():
            limit = f" at {event.stop_reason}" if event.stop_reason else ""
            tokens = f"{event.usage.input_tokens:,} tokens in, {event.usage.output_tokens:,} out"
            words = event.error.message if event.error else event.output
            return f"{event.status}{limit} ({tokens}){_because(words)}"
        case TodosChanged():
            done = sum(each.status == "completed" for each in event.todos)
            doing = "; ".join(each.content for each in event.todos if each.status == "in_progress")
            return f"{done} of {len(event.todos)} done{_because(doing and f'now at {doing}')}"
        case SessionCompacted():
            return f"session={event.session_id} {event.trigger}"
        case SessionRewound():
            return f"session={event.session_id} took back {', '.join(event.run_ids)}"
    facts = event.model_dump(mode="json", exclude=set(BaseEvent.model_fields), exclude_defaults=True)
    values = {name: jsonlib.dumps(value, ensure_ascii=False) for name, value in facts.items()}
    return " ".join(f"{name}={terminal.clipped(value, _LONGEST_VALUE)}" for name, value in values.items())


def _because(text: str | None) -> str:
    return f": {terminal.clipped(text, _LONGEST_VALUE)}" if text else ""
