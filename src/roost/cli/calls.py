"""A call that waits for approval, shown so that what is read is what would run.

Nothing is cut. What a terminal would not show, or would obey, is spelt out as ⟨U+202E⟩. Every row of a
value lies behind a bar, and is wrapped here, so that no value can pass for a line of ours.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, TextIO

from roost.cli import terminal
from roost.schema.approvals import Approval

_BAR, _WRAPPED = "  │ ", "  ┆ "
_TAB, _SPACE = "⇥", "␣"
_OUR_MARKS = f"⟨⟩{_TAB}{_SPACE}"
# Letters, marks and symbols by their category, that show as nothing.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    r"\U0001d159\U000e0100-\U000e01ef]"
)
_FILE_TEXT = {("write", "content"), ("edit", "old_string"), ("edit", "new_string")}


def show(approval: Approval, stream: TextIO) -> int:
    """Returns how many rows it took."""
    columns = terminal.window(stream).columns if stream.isatty() else None
    count = 0
    for margin, text, style in _lines(approval):
        for place, row in enumerate(_wrapped(spelt(text), columns and max(columns - len(_BAR), 10))):
            print((_WRAPPED if place else margin) + terminal.styled(row, stream, **style), file=stream)
            count += 1
    return count


def spelt(line: str) -> str:
    body = line.rstrip(" ")
    return re.sub(r"[^ -~]", lambda found: _visible(found[0]), body) + _SPACE * (len(line) - len(body))


def _visible(character: str) -> str:
    if character == "\t":
        return f"{_TAB}   "
    unseen = unicodedata.category(character)[0] in "CZ" or _BLANK.match(character)
    return _number(character) if unseen or character in _OUR_MARKS else character


def _number(character: str) -> str:
    return f"⟨U+{ord(character):04X}⟩"


def _lines(approval: Approval) -> Iterator[tuple[str, str, dict[str, Any]]]:
    state = "needs approval" if approval.status == "pending" else f"is {approval.status}"
    yield "? ", f"{approval.tool} {state}: {approval.cause}", {"fg": "yellow", "bold": True}
    for name, value in approval.arguments.items():
        if (approval.tool, name) == ("write", "content") and value == _new_file(approval.diff):
            continue
        text = value if isinstance(value, str) else json.dumps(value, indent=2)
        yield "  ", f"{name}:", {"fg": "cyan"}
        yield from ((_BAR, line, {}) for line in text.split("\n"))
        # A Cyrillic letter can pass for a Latin one, and a Hebrew one can turn its neighbours around.
        if not text.isascii() and (approval.tool, name) not in _FILE_TEXT:
            yield "  ", f"{name}, in ASCII:", {"fg": "cyan"}
            yield _BAR, json.dumps(text), {}
    if approval.diff:
        yield "  ", "the change:", {"fg": "cyan"}
        for line in approval.diff.removesuffix("\n").split("\n"):
            yield _BAR, line if line != " " else "", {"fg": terminal.DIFF_COLOURS.get(line[:1])}


def _new_file(diff: str | None) -> str | None:
    """Its text, if the diff makes a file and so has all of it."""
    if not (diff and diff.startswith("--- /dev/null\n")):
        return None
    return "".join(f"{line[1:]}\n" for line in diff.split("\n")[3:-1])


def _wrapped(text: str, columns: int | None) -> Iterator[str]:
    start = used = 0
    for place, character in enumerate(text if columns else ""):
        width = 1 if character.isascii() else terminal.width(character)
        if columns and (used := used + width) > columns:
            yield text[start:place]
            start, used = place, width
    yield text[start:]
