"""The chat's prompt: line editing, history, completion and pasting."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

_ATTACH = "/attach "


def typed(commands: Mapping[str, str]) -> Iterator[str]:
    """What the user enters, until Ctrl-D. `commands` are described by their usage."""
    session: PromptSession[str] = PromptSession(
        [("bold ansigreen", "you> ")],
        multiline=True,
        prompt_continuation="     ",
        history=_history(),
        completer=_Commands(commands),
        complete_while_typing=False,
        key_bindings=_keys(),
        output=create_output(sys.stderr, always_prefer_tty=True),
    )
    while True:
        try:
            print(file=sys.stderr)
            line = session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        if line.strip():
            yield line.encode(errors="replace").decode()


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def send(event: KeyPressEvent) -> None:
        event.current_buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def break_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("c-c", filter=~is_searching)
    def clear(event: KeyPressEvent) -> None:
        event.current_buffer.reset()

    return keys


def _history() -> History:
    path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "roost/chat_history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


class _Commands(Completer):
    def __init__(self, commands: Mapping[str, str]) -> None:
        self._commands = commands

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        text = document.text_before_cursor
        if text.startswith(_ATTACH):
            path = Document(text.removeprefix(_ATTACH))
            yield from PathCompleter(expanduser=True).get_completions(path, complete_event)
        elif text.startswith("/"):
            for usage, meaning in self._commands.items():
                if (name := usage.split()[0]).startswith(text):
                    yield Completion(name, -len(text), display=usage, display_meta=meaning)
