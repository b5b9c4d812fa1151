"""Writing for people.

Names, file contents and a model's words come from others. None of it may steer the reader's terminal, so
whatever is shown passes through `harmless`.
"""

import io
import json
import os
import re
import signal
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TextIO

import typer

if TYPE_CHECKING:
    from roost.schema.base import Model

INTERRUPTED = 130
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

# Control characters other than tab and newline, and those that reorder the text around them.
_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def prepare() -> None:
    """Make stdout take any text, whatever its encoding, and pass each line on at once."""
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - None when the caller closed it
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)


def harmless(text: str) -> str:
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return harmless(text).replace("\n", r"\n").replace("\t", " ")


def styled(text: str, stream: TextIO, **style: Any) -> str:
    return typer.style(text, **style) if stream.isatty() and not os.environ.get("NO_COLOR") else text


def window(stream: TextIO) -> os.terminal_size:
    """Its terminal's size. Without one, lines may be long."""
    if not stream.isatty():
        return os.terminal_size((200, 0))
    columns, lines = os.get_terminal_size(stream.fileno())
    return os.terminal_size((columns or 80, lines or 24))


def has_cursor() -> bool:
    return os.environ.get("TERM", "dumb") != "dumb"


def note(text: str) -> None:
    """Tell the user something that is not the command's output."""
    print(f"roost: {one_line(text)}", file=sys.stderr)


def print_json(document: object, *, indent: int | None = 2) -> None:
    print(json.dumps(document, indent=indent))


def print_model(model: "Model", *, indent: int | None = 2) -> None:
    print_json(model.model_dump(mode="json"), indent=indent)


def print_models(models: Iterable["Model"]) -> None:
    print_json([model.model_dump(mode="json") for model in models])


def confirm(question: str, *, yes: bool) -> None:
    """Exit unless the user agrees, has agreed with `yes`, or is a script."""
    if not yes and sys.stdin and sys.stdin.isatty() and not typer.confirm(one_line(question), err=True):
        raise typer.Exit(1)


def insist_on_a_pipe(what: str) -> None:
    if sys.stdout.isatty():
        raise typer.BadParameter(f"{what} is not written to a terminal; name a file, or redirect stdout")


def exit_on_signals() -> None:
    """A signal's default action would skip the clean-up, such as the removal of an unfinished download."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))


def local_time(time: datetime, *, seconds: bool = False) -> str:
    return time.astimezone().strftime("%Y-%m-%d %H:%M:%S" if seconds else "%Y-%m-%d %H:%M")


def size(count: int) -> str:
    for unit, worth in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= worth:
            return f"{count / worth:,.1f} {unit}"
    return counted(count, "byte")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns. Nothing is cut or wrapped, so that grep finds all of it."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (room - width(cell)) for cell, room in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def width(text: str) -> int:
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in visible)
