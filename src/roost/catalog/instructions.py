"""`AGENTS.md`: what a workspace tells every agent that works in it."""

from dataclasses import dataclass

from roost.catalog.sources import MAX_BYTES, Source
from roost.errors import Forbidden, InvalidRequest, PathNotFound
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import MAX_PAGE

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


async def read_instructions(sandbox: Sandbox) -> Instructions | None:
    """The workspace's instructions, or None if it has no such file."""
    try:
        return await _read(sandbox, NAME)
    except PathNotFound:
        name = await _other_spelling(sandbox)
    if name is None:
        return None
    try:
        return await _read(sandbox, name)
    except PathNotFound:
        return _left_out(name, "it is a link to a file that the sandbox does not have")


async def _read(sandbox: Sandbox, name: str) -> Instructions:
    try:
        entry, data = await sandbox.files.read_bytes(name, limit=MAX_BYTES)
    except (InvalidRequest, Forbidden) as error:
        return _left_out(name, error.message)
    if entry.size > MAX_BYTES:
        return _left_out(name, f"it has {entry.size:,} bytes, and the limit is {MAX_BYTES:,}")
    return instructions_in(Source(name, data))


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


async def _other_spelling(sandbox: Sandbox) -> str | None:
    """On macOS and Windows `agents.md` is the same name, so projects from there arrive with any case."""
    cursor = None
    while True:
        page = await sandbox.files.list(".", cursor=cursor, limit=MAX_PAGE)
        for entry in page.items:
            if entry.name.lower() == NAME.lower():
                return entry.name
        if (cursor := page.next_cursor) is None:
            return None


def _left_out(name: str, reason: str) -> Instructions:
    return Instructions(name, problem=f"{name} is left out: {reason}")
