"""Writing for people.

Names, file contents and a model's words come from others. None of it may steer the reader's terminal, so
whatever is shown passes through `harmless`.
"""

import io
import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TextIO

import typer

if TYPE_CHECKING:
    from roost.schema.base import Model

INTERRUPTED = 130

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


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns. Nothing is cut or wrapped, so that grep finds all of it."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _width(text: str) -> int:
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in visible)
