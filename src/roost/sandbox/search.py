"""Finding files in a sandbox, by name and by content."""

from typing import Literal

import anyio.to_thread
from pydantic import Field

from roost.guest.matches import WINDOW
from roost.guest.search import MAX_RECODED
from roost.sandbox.files import upload
from roost.sandbox.lines import Count, SniffedMessage
from roost.sandbox.link import Link
from roost.sandbox.text import TextFormat
from roost.schema.base import Model

TIME_S = 30.0
"""After this long, a search answers with what it has."""

SkipReason = Literal["ignored", "symlink", "special", "unreadable", "binary", "encoding"]


class Skipped(Model):
    reason: SkipReason
    count: Count
    """A folder counts as one."""
    examples: list[str] = Field(max_length=10)


class Coverage(Model):
    """What a search took in, and what it did not."""

    files: Count
    with_ignored: bool
    """Only ignored files fitted, so they were taken."""
    skipped: list[Skipped] = Field(max_length=10)
    stopped: Literal["files", "matches", "time"] | None
    """The limit that ended it early."""


class FoundLine(Model):
    path: str
    number: Count
    matched: bool
    """Otherwise it is context."""
    text: str = Field(max_length=WINDOW)
    cut_before: bool
    cut_after: bool


class _FoundPath(Model):
    path: str


async def find_files(link: Link, path: str, pattern: str, *, limit: int) -> tuple[list[str], Coverage]:
    """The first `limit` files in the folder `path` that match a glob."""
    with link.open("listing.glob", path=path, pattern=pattern, limit=limit, time_s=TIME_S) as channel:
        found = await channel.messages(_FoundPath, limit=limit)
        return [each.path for each in found], await channel.result(Coverage)


async def find_lines(
    link: Link, path: str, pattern: str, *, include: str, ignore_case: bool, context: int, limit: int
) -> tuple[list[FoundLine], Coverage]:
    """The first `limit` lines, context among them, that a regular expression finds in or beneath `path`."""
    with link.open(
        "search.grep",
        path=path,
        pattern=pattern,
        include=include,
        ignore_case=ignore_case,
        context=context,
        limit=limit,
        time_s=TIME_S,
    ) as channel:
        doubtful = await channel.messages(SniffedMessage, limit=MAX_RECODED)
        encodings = [
            (await anyio.to_thread.run_sync(TextFormat.detected, each.believed())).encoding
            for each in doubtful
        ]
        await upload(channel, " ".join(encodings).encode())
        return await channel.messages(FoundLine, limit=limit), await channel.result(Coverage)
