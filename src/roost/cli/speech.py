"""The model's words on stdout. A terminal gets them as they come, and a pipe each reply once it is whole."""

import sys

from roost.cli import terminal
from roost.schema.events import MessageDelta


class Speech:
    def __init__(self) -> None:
        self._live = sys.stdout.isatty()
        self._message_id: str | None = None
        self._pieces: list[str] = []

    def add(self, delta: MessageDelta) -> None:
        if delta.message_id != self._message_id:  # as after a crash of the server
            self.drop()
            self._message_id = delta.message_id
        if text := terminal.harmless(delta.text):
            self._pieces.append(text)
            if self._live:
                print(text, end="", flush=True)

    def complete(self) -> None:
        if not self._live:
            print(*self._pieces, sep="", end="")
        self._end()

    def leave(self) -> None:
        """Make way for other output. What a terminal shows of an unfinished reply stays."""
        if self._live:
            self._end()

    def drop(self) -> None:
        """Take back a reply that broke off, unless it has scrolled out of reach."""
        if self._live and self._pieces and terminal.has_cursor():
            columns, height = terminal.window(sys.stdout)
            lines = "".join(self._pieces).expandtabs().split("\n")
            rows = sum(max(-(-terminal.width(line) // columns), 1) for line in lines)
            if rows <= height:
                print("\r" + f"\x1b[{rows - 1}A" * (rows > 1) + "\x1b[J", end="", flush=True)
                self._pieces.clear()
        self.leave()
        self._pieces.clear()

    def _end(self) -> None:
        if self._pieces and not self._pieces[-1].endswith("\n"):
            print()
        self._pieces.clear()
