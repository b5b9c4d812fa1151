"""A run, shown as it happens: the model's words on stdout, and what it and its subagents do on stderr."""

import difflib
import json
import sys
from typing import Any

from roost.cli import terminal
from roost.cli.speech import Speech
from roost.schema.events import (
    AgentSwitched,
    Event,
    MessageCompleted,
    MessageDelta,
    RunDelegated,
    RunFinished,
    RunRetrying,
    RunWarning,
    SessionCompacted,
    TodosChanged,
    ToolFinished,
    ToolStarted,
)

_FIRST_LINES, _FIRST_DIFF_LINES = 3, 15
_LAST_LINES = 5
_SUBJECTS = ("command", "pattern", "path", "url", "agent", "task")
_FILE_TEXT = {"edit": ("old_string", "new_string"), "write": ("content",)}
_TODO_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


class Transcript:
    def __init__(self) -> None:
        self._speech = Speech()
        self._subagents: dict[str | None, str] = {}
        """By their runs."""
        self._calls: dict[tuple[str | None, str], ToolStarted] = {}
        self._latest: Event | None = None
        """What the last line was about."""

    def show(self, event: Event) -> None:
        own = event.run_id not in self._subagents  # a subagent's words come as the result of `delegate`
        match event:
            case MessageDelta() if own:
                self._speech.add(event)
            case MessageCompleted() if own:
                self._speech.complete()
            case RunRetrying():
                if own:
                    self._speech.drop()
                again = f"asking the model again in {event.delay_s:.1f} s"
                self._aside(event, f"{again}: {event.error.message}", fg="yellow")
            case ToolStarted() if event.tool != "todo":
                self._calls[event.run_id, event.call_id] = event
                self._aside(event, f"> {_heading(event)}", fg="cyan", bold=True)
            case ToolFinished() if event.tool != "todo" or not event.ok:
                self._result(event)
            case TodosChanged():
                for each in event.todos:
                    style = {"bold": each.status == "in_progress", "dim": each.status == "completed"}
                    line = f"{_TODO_MARKS[each.status]} {each.content}"
                    self._aside(event, line, **{name: True for name in style if style[name]})
            case RunDelegated():
                self._subagents[event.child_run_id] = f"{event.agent} {len(self._subagents) + 1}"
            case AgentSwitched():
                self._aside(event, f"the agent is now {event.agent}", fg="magenta")
            case SessionCompacted():
                self._aside(event, "a summary has replaced the conversation so far", dim=True)
            case RunWarning():
                self._speech.leave()
                terminal.note(event.message)
            case RunFinished() if own:
                self._conclude(event)

    def _result(self, end: ToolFinished) -> None:
        call = self._calls.pop((end.run_id, end.call_id), None)
        if call and call is not self._latest:  # calls run side by side
            self._aside(end, f"< {_heading(call)}", fg="cyan")
        if call and end.ok and call.tool in _FILE_TEXT:
            self._aside(end, f"  | {end.text}".partition("\n")[0], dim=True)
            for line in _excerpt(_change(call), _FIRST_DIFF_LINES):
                self._aside(end, f"  | {line}", fg=terminal.DIFF_COLOURS.get(line[:1]))
            return
        for line in _excerpt(end.text.rstrip().splitlines(), _FIRST_LINES):
            self._aside(end, f"  {'|' if end.ok else '!'} {line}", fg=None if end.ok else "red", dim=True)

    def _conclude(self, end: RunFinished) -> None:
        self._speech.leave()
        if end.status == "failed" and end.error:
            terminal.note(f"the run failed: {end.error.exception()}")
        else:
            tokens = f"{end.usage.input_tokens:,} tokens in, {end.usage.output_tokens:,} out"
            self._aside(end, f"{end.status}: {tokens}", dim=True)

    def _aside(self, about: Event, text: str, **style: Any) -> None:
        self._speech.leave()
        self._latest = about
        if subagent := self._subagents.get(about.run_id):
            text = f"  [{subagent}] {text}"
        line = terminal.clipped(terminal.one_line(text), terminal.window(sys.stderr).columns)
        print(terminal.styled(line, sys.stderr, **style), file=sys.stderr)


def _heading(call: ToolStarted) -> str:
    """What the call is about, bare, and then the rest by name."""
    rest = {
        name: value for name, value in call.arguments.items() if name not in _FILE_TEXT.get(call.tool, ())
    }
    subject = [str(rest.pop(name)) for name in _SUBJECTS if name in rest]
    named = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in rest.items()]
    return " ".join([call.tool, *subject, *named])


def _change(call: ToolStarted) -> list[str]:
    """What an `edit` has replaced, or a `write` has written."""
    *before, new = (str(call.arguments.get(name, "")) for name in _FILE_TEXT[call.tool])
    lines = difflib.unified_diff("".join(before).splitlines(), new.splitlines(), lineterm="")
    return ["…" if line.startswith("@@") else line.expandtabs(4) for line in list(lines)[3:]]


def _excerpt(lines: list[str], first: int) -> list[str]:
    """The start of a result, and its end, where test runners and compilers give their verdict."""
    hidden = len(lines) - first - _LAST_LINES
    return lines if hidden < 2 else [*lines[:first], f"… {hidden:,} more lines", *lines[-_LAST_LINES:]]
