"""A run, shown as it happens: the model's words on stdout, and what it does on stderr."""

import json
import shutil
import sys
from typing import Any

from roost.cli import terminal
from roost.schema.events import Event, MessageDelta, RunFinished, RunWarning, ToolFinished, ToolStarted

_FIRST_LINES = 3
_LAST_LINES = 5


class Transcript:
    def __init__(self) -> None:
        self._message_id: str | None = None
        self._mid_line = False

    def show(self, event: Event) -> None:
        match event:
            case MessageDelta():
                self._say(event)
            case ToolStarted():
                self._aside(f"> {event.tool} {_arguments(event)}", fg="cyan", bold=True)
            case ToolFinished():
                for line in _excerpt(event.text):
                    self._aside(
                        f"  {'|' if event.ok else '!'} {line}", fg=None if event.ok else "red", dim=True
                    )
            case RunWarning():
                self._end_line()
                terminal.note(event.message)
            case RunFinished():
                self._conclude(event)

    def _say(self, delta: MessageDelta) -> None:
        if delta.message_id != self._message_id:
            self._end_line()
            self._message_id = delta.message_id
        if delta.text:
            print(terminal.harmless(delta.text), end="", flush=True)
            self._mid_line = not delta.text.endswith("\n")

    def _conclude(self, end: RunFinished) -> None:
        self._end_line()
        if end.status == "failed" and end.error:
            terminal.note(f"the run failed: {end.error.exception()}")
        else:
            self._aside(
                f"{end.status}: {end.usage.input_tokens:,} tokens in, {end.usage.output_tokens:,} out",
                dim=True,
            )

    def _aside(self, text: str, **style: Any) -> None:
        self._end_line()
        line = terminal.clipped(terminal.one_line(text), shutil.get_terminal_size((200, 0)).columns)
        print(terminal.styled(line, sys.stderr, **style), file=sys.stderr)

    def _end_line(self) -> None:
        if self._mid_line:
            print()
            self._mid_line = False


def _arguments(call: ToolStarted) -> str:
    """What the call is about, bare, and then the rest by name."""
    rest = dict(call.arguments)
    subject = [str(rest.pop(name)) for name in ("command", "pattern", "path") if name in rest]
    return " ".join(
        subject + [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in rest.items()]
    )


def _excerpt(text: str) -> list[str]:
    """The start of a result, and its end, where test runners and compilers give their verdict."""
    lines = text.rstrip().splitlines()
    hidden = len(lines) - _FIRST_LINES - _LAST_LINES
    return lines if hidden < 2 else [*lines[:_FIRST_LINES], f"… {hidden:,} more lines", *lines[-_LAST_LINES:]]
