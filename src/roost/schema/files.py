"""Files in a sandbox."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from roost.schema.base import Input, Model, SandboxPath

EntryType = Literal["file", "directory", "symlink", "other"]
FileAction = Literal["created", "written", "appended", "moved", "deleted", "unpacked"]


class FileEntry(Model):
    name: str
    path: str
    """Absolute, in the sandbox."""
    type: EntryType
    size: int = Field(ge=0, lt=2**63)
    mode: int
    """The permission bits, as a number: 420 is 0644."""
    modified_at: datetime
    etag: str
    """Changes whenever the file does. Send it as `If-Match` to guard against a lost update."""
    target: str | None = None
    """Where a symlink points."""


class WrittenFile(FileEntry):
    created: bool
    warning: str | None = None
    """Set when the file lies where it will not be kept."""


class MovedFile(FileEntry):
    source: str
    warning: str | None = None


class NewFolder(Input):
    path: SandboxPath


class Move(Input):
    source: SandboxPath
    destination: SandboxPath
    """The new path itself, not a folder to move into. Missing parents are made."""
    overwrite: bool = False


class Unpacked(Model):
    path: str
    files: int
    bytes: int
    skipped: list[str]
    """Entries that are neither files, folders nor links."""
    warning: str | None = None


class Watching(Model):
    """A watch's first event. Every change from now on is reported."""

    type: Literal["watching"] = "watching"
    path: str
    polling: bool
    """There is no inotify to be had, so changes show within a second or so rather than at once."""


class Change(Model):
    """Changes in quick succession come as one. A move is a deletion and a creation."""

    type: Literal["change"] = "change"
    action: Literal["created", "modified", "deleted"]
    path: str
    kind: EntryType


WatchEvent = Annotated[Watching | Change, Field(discriminator="type")]
