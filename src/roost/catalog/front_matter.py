"""Markdown that begins with YAML between lines of `---`."""

import re

from roost.catalog.documents import Broken

_OPENING = re.compile(r"\s*-{3,}[ \t]*(?:yaml)?\n")
_CLOSING = re.compile(r"^(?:-{3,}|\.{3})[ \t]*$", re.M)


def split(text: str) -> tuple[str, str] | None:
    """The front matter, on the lines where the file has it, and the rest. None if there is none."""
    if not (opening := _OPENING.match(text)):
        return None
    before = opening[0].count("\n")
    if not (closing := _CLOSING.search(text, opening.end())):
        raise Broken("the front matter is not closed with a line of ---", before)
    return "\n" * before + text[opening.end() : closing.start()], text[closing.end() :].strip()
