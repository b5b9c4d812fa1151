"""`AGENTS.md`: what a workspace tells every agent that works in it."""

from dataclasses import dataclass

from roost.catalog.sources import Source

NAME = "AGENTS.md"
MAX_CHARACTERS = 50_000
"""Every request to the model pays for these."""


@dataclass(frozen=True)
class Instructions:
    name: str
    """The file's name as it is spelt in this workspace."""
    text: str = ""
    problem: str | None = None
    """Why `text` is not all of the file."""


def instructions_in(source: Source) -> Instructions:
    name = source.path
    try:
        text = source.text().strip()
    except ValueError as error:
        return _left_out(name, str(error))
    if len(text) > MAX_CHARACTERS:
        problem = f"{name} is cut after {MAX_CHARACTERS:,} of its {len(text):,} characters"
        return Instructions(name, text[:MAX_CHARACTERS], problem)
    return Instructions(name, text)


def _left_out(name: str, reason: str) -> Instructions:
    return Instructions(name, problem=f"{name} is left out: {reason}")
