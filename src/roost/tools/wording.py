"""How the file tools put things."""

import json
import re
from collections.abc import Iterable

from roost.guest.listing import MAX_FILES
from roost.sandbox.search import TIME_S, Coverage, SkipReason
from roost.sandbox.text import TextFormat
from roost.schema.files import WrittenFile
from roost.tools.tool import MAX_TEXT

BUDGET = MAX_TEXT - 10_000
"""For the body of a result. The rest is for the notes beneath it."""
ENDINGS = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}

_GLIMPSE_LINES = 12
_GLIMPSE_WIDTH = 200
_MAX_EXAMPLE = 150
_SKIPS: dict[SkipReason, str] = {
    "ignored": "Skipped because of .gitignore or .ignore (name one as path to look in it)",
    "symlink": "Symlinks not followed (name one as path to follow it)",
    "special": "Skipped as pipes, sockets or devices",
    "unreadable": "Skipped as unreadable",
    "binary": "Skipped as binary",
    "encoding": "Skipped because too many files are not UTF-8 (narrow the path)",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else noun + 's'}"


def named(path: str) -> str:
    """`path`, in JSON's quotes if it has a character that would break the line or not show."""
    return path if path.isprintable() and path == path.strip() else json.dumps(path, ensure_ascii=False)


def numbered(lines: list[str], first: int) -> list[str]:
    """A glimpse of `lines`, laid out as `read` does it."""
    rows = [
        f"{number:>6}\t{line[:_GLIMPSE_WIDTH]}{'…' * (len(line) > _GLIMPSE_WIDTH)}"
        for number, line in enumerate(lines[:_GLIMPSE_LINES], first)
    ]
    # A byte that could not be decoded is a surrogate here, which no JSON can carry.
    return [re.sub("[\udc80-\udcff]", "\ufffd", row) for row in rows] + ["     …"] * (len(lines) > len(rows))


def with_notes(body: Iterable[str], notes: Iterable[str]) -> str:
    """Lines, then remarks in brackets, which no one will take for more lines."""
    return "\n".join([*body, *(f"[{note}]" for note in notes)])


def within_budget(rows: list[str]) -> list[str]:
    room = BUDGET
    for count, row in enumerate(rows):
        if (room := room - len(row) - 1) < 0:
            return rows[:count]
    return rows


def on_writing(form: TextFormat, written: WrittenFile) -> list[str]:
    notes = [] if form.plain else [f"Encoding: {form}."]
    return [*notes, f"Warning: {written.warning}."] if written.warning else notes


def gaps(coverage: Coverage) -> list[str]:
    """A note on each thing that a search did not cover."""
    notes = []
    if coverage.stopped == "time":
        notes.append(f"Incomplete: the search was stopped after {TIME_S:g} s. Narrow the path.")
    if coverage.stopped == "files":
        notes.append(f"Incomplete: only about {MAX_FILES:,} files were looked at. Narrow the path.")
    if coverage.with_ignored and coverage.files:
        notes.append("Only ignored files fit, so they were included.")
    for skipped in coverage.skipped:
        examples = ", ".join(_shortened(named(path)) for path in skipped.examples)
        others = skipped.count - len(skipped.examples)
        notes.append(f"{_SKIPS[skipped.reason]}: {examples}" + (f" and {others:,} more" if others else ""))
    return notes


def _shortened(path: str) -> str:
    return path if len(path) <= _MAX_EXAMPLE else "…" + path[-_MAX_EXAMPLE:]


def cut(text: str, limit: int) -> str:
    """Its start and its end."""
    if len(text) <= limit:
        return text
    kept = (limit - 60) // 2
    return f"{text[:kept]}\n[... {len(text) - 2 * kept:,} characters omitted ...]\n{text[-kept:]}"
