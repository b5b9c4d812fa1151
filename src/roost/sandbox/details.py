"""Files in more detail than `files` gives, and the events in a folder one by one.

Each `prefix` chooses which extended attributes to report.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from typing import Literal

from pydantic import Field

from roost.guest.notices import MAX_WAITING
from roost.sandbox.link import SLOW_S, Nothing
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import Model
from roost.schema.files import FileEntry

MAX_LISTED = 50_000

Action = Literal["created", "written", "touched", "moved", "deleted"]


class Details(FileEntry):
    uid: int
    gid: int
    owner: str
    group: str
    permissions: str
    """As `ls -l` shows them."""
    accessed_at: datetime
    changed_at: datetime
    attributes: dict[str, str] = Field(default_factory=dict)
    leads_to: FileEntry | None = None
    """Where a symlink ends, unless it is broken."""


class Notice(Model):
    action: Action
    """`moved` is said of the old name, and the new one is `created`. `touched` is for mode and times."""
    name: str
    """Its path from the watched folder."""
    entry: Details | None = None


class _Kept(Model):
    id: str = Field(max_length=64)


async def describe(sandbox: Sandbox, path: str, prefix: str) -> Details:
    """A symlink stands for itself."""
    return await sandbox.link.call("details.describe", Details, path=path, prefix=prefix)


async def walk(sandbox: Sandbox, path: str, depth: int, prefix: str) -> list[Details]:
    """A folder's entries by name, each folder followed by its own."""
    with sandbox.link.open(
        "details.walk", path=path, depth=depth, limit=MAX_LISTED, prefix=prefix
    ) as channel:
        return await channel.messages(Details, limit=MAX_LISTED)


@asynccontextmanager
async def follow(
    sandbox: Sandbox, path: str, *, recursive: bool, prefix: str | None
) -> AsyncIterator[Callable[[], Awaitable[Notice]]]:
    """Gives a function that waits for the next notice. Without a `prefix`, none has an entry."""
    with sandbox.link.open(
        "notices.follow", SLOW_S, path=path, recursive=recursive, prefix=prefix
    ) as channel:
        await channel.message(Nothing)
        channel.patience_s = None
        yield partial(channel.message, Notice)


async def keep_watcher(sandbox: Sandbox, path: str, *, recursive: bool, prefix: str | None) -> str:
    """The same notices wait in the sandbox, under the id that this returns."""
    kept = await sandbox.link.call(
        "notices.keep", _Kept, SLOW_S, path=path, recursive=recursive, prefix=prefix
    )
    return kept.id


async def take_notices(sandbox: Sandbox, watcher_id: str) -> list[Notice]:
    """Of all that has happened since the last call."""
    with sandbox.link.open("notices.take", watcher_id=watcher_id) as channel:
        return await channel.messages(Notice, limit=MAX_WAITING)


async def drop_watcher(sandbox: Sandbox, watcher_id: str) -> None:
    await sandbox.link.call("notices.drop", Nothing, watcher_id=watcher_id)
