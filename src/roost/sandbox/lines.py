"""Text files in a sandbox: what kind each is, and its lines."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from roost.guest.sniffing import MAX_EVIDENCE, Sniffed
from roost.sandbox.link import SLOW_S, Link
from roost.sandbox.text import TextFormat
from roost.schema.base import Model
from roost.schema.files import FileEntry

Count = Annotated[int, Field(ge=0, lt=2**63)]


class SniffedMessage(Model):
    """A guest's `Sniffed`, not yet believed."""

    model_config = ConfigDict(val_json_bytes="hex")

    kind: Literal["binary", "ascii", "legacy", "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
    bom: bool
    newline: Literal["\n", "\r\n", "\r"]
    evidence: bytes = Field(max_length=MAX_EVIDENCE)

    def believed(self) -> Sniffed:
        return Sniffed(self.kind, self.bom, self.newline, self.evidence)


class Inspected(Model):
    model_config = ConfigDict(val_json_bytes="hex")

    entry: FileEntry
    magic: bytes
    """The first few bytes."""
    sniffed: SniffedMessage


class Line(Model):
    text: str
    """Its start, without the line ending."""
    length: Count


class Excerpt(Model):
    first: Count
    lines: list[Line]
    more: bool
    total: Count | None
    """Null where counting would mean reading a huge file to its end."""


class _Found(Model):
    file: Inspected


class _PerhapsFound(Model):
    file: Inspected | None


async def inspect(link: Link, path: str) -> Inspected:
    return (await link.call("lines.sniff", _Found, path=path, missing_ok=False)).file


async def inspect_if_present(link: Link, path: str) -> Inspected | None:
    """Unlike catching PathNotFound, this spares the guest its search for a hint."""
    return (await link.call("lines.sniff", _PerhapsFound, path=path, missing_ok=True)).file


async def read_lines(
    link: Link, path: str, form: TextFormat, *, offset: int, limit: int, width: int, budget: int
) -> Excerpt:
    """From line `offset`, at most `limit` lines, `width` characters of each and `budget` in all."""
    return await link.call(
        "lines.read",
        Excerpt,
        SLOW_S,
        path=path,
        encoding=form.encoding,
        bom=len(form.bom),
        newline=form.newline,
        offset=offset,
        limit=limit,
        width=width,
        budget=budget,
    )
