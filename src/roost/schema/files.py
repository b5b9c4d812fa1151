"""Files in a sandbox."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from roost.schema.base import Input, Model, SandboxPath

FileAction = Literal["created", "written", "appended", "moved", "deleted", "unpacked"]


class FileEntry(Model):
    name: str
    path: str
    """Absolute, in the sandbox."""
    type: Literal["file", "directory", "symlink", "other"]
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
