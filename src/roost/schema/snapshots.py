"""A workspace's history: snapshots, differences, versions and artifacts.

Paths here start at `/workspace`, unless they start with `~/`. A byte that is not UTF-8 is spelt `\\xNN`.
"""

from datetime import datetime
from typing import Literal

from pydantic import Field

from roost.schema.base import Input, Model, Name, SandboxPath
from roost.schema.workspaces import Labels

Reason = Literal["requested", "safety", "start", "tool_call", "change", "run_end", "flush", "restore", "fork"]
ChangeKind = Literal["added", "modified", "deleted"]
PathType = Literal["file", "directory", "symlink"]
SkipReason = Literal["special", "unreadable", "too_deep", "hidden", "mount", "covered", "postponed"]
ArchiveFormat = Literal["tar", "tar.gz", "tar.zst", "zip"]
ImportMode = Literal["merge", "replace"]
VersionReason = Literal["created", "image", "settings", "snapshot", "restore", "import"]
Task = Literal["snapshot", "materialize", "restore", "import", "export", "s3_mount", "pull", "build"]

NOW = "now"
"""Stands for the files as they are, wherever a snapshot is asked for."""


class Actor(Model):
    """Someone who changes files."""

    via: Literal["run", "mcp", "api", "terminal", "outside"]
    """`outside` is whatever did not go through Roost, such as an editor in an attached folder."""
    session_id: str | None = None
    run_id: str | None = None
    tool: str | None = None
    call_id: str | None = None
    process_id: str | None = None
    command: str | None = None


class ChangedFile(Model):
    path: str
    change: ChangeKind
    by: list[int]
    """Places in the snapshot's `actors`. Several were at work at once, and any of them may have done it."""


class Skipped(Model):
    path: str
    reason: SkipReason
    """`special` is a socket, pipe or device. `covered` is a mount with files of the workspace beneath it."""


class SavedSystem(Model):
    """A container's system, as a snapshot holds it."""

    image: str
    size: int
    """Its bytes; 0 if it is the image as it comes."""


class Snapshot(Model):
    id: str
    workspace_id: str
    name: str | None = None
    reason: Reason
    """One that was `requested` stays until it is deleted. The others are checkpoints, and are thinned."""
    created_at: datetime
    size: int
    """The bytes of its files in `/workspace`."""
    entries: int
    changed: int = 0
    """How many paths differ from the state before."""
    files: list[ChangedFile] = []
    """The first 200 of them. A diff has all."""
    actors: list[Actor] = []
    skipped: list[Skipped] = []
    """The first 100 things that it met and does not hold."""
    walked: str | None = None
    """Why the whole tree was walked, and not only the folders that had changed."""
    system: SavedSystem | None = None


class NewSnapshot(Input):
    name: Name | None = None
    """Unique in the workspace, and usable in place of the id."""
    system: bool = False
    """Also store the container's system, with all that root has installed."""


class Difference(Model):
    path: str
    change: ChangeKind
    type: PathType
    """A folder is listed only when it comes or goes empty, or its mode changes."""
    old_type: PathType | None = None
    old_mode: int | None = None
    new_mode: int | None = None
    patch: str | None = None
    """A unified diff, for text of up to 1 MiB. Empty if the text is the same."""
    recoded: bool = False
    """The text or the name is not UTF-8, so the patch is for reading and will not apply."""


class Restore(Input):
    snapshot: str = Field(min_length=1, max_length=100)
    paths: list[SandboxPath] | None = Field(None, min_length=1, max_length=1000)
    """Only these files and folders."""
    system: bool = True
    """If the snapshot has a system and no `paths` are given, roll that back too. The sandbox restarts."""
    dry_run: bool = False
    """Only say what would change."""
    allow_deletions: bool = False
    """In an attached folder, a restore that would delete anything is refused without this, naming it."""


class Undo(Input):
    run: str | None = Field(None, max_length=100)
    """By default the last run that changed files and has not been undone."""
    force: bool = False
    """Also revert the files that someone has changed since."""
    skip_conflicts: bool = False
    """Leave those as they are, and revert the rest."""
    dry_run: bool = False


class Restored(Model):
    """What a restore, an undo or an import has done, or in a dry run would do."""

    snapshot_id: str | None
    """The state afterwards. Null if nothing was changed."""
    safety_snapshot_id: str | None
    """The state before: restore it to take this back."""
    added: int
    modified: int
    deleted: int
    files: list[Difference]
    """The first 1,000, deletions first, without patches."""
    spared: list[str] = []
    """What differs and was left as it is: hidden paths, mounts, and the `.git` of an attached folder."""
    system: bool = False
    """The system is rolled back too."""


class Rewound(Restored):
    run_ids: list[str]
    """The runs that are no longer part of the session's history."""
    conflicts: list[str]
    """Paths that someone else has changed too."""


class Undone(Restored):
    run_id: str
    conflicts: list[str]
    """The first 1,000 of the run's files that someone else has changed too."""


class Imported(Restored):
    format: ArchiveFormat
    entries: int
    bytes: int
    skipped: list[Skipped]
    notes: list[str]
    """Choices that had to be made, such as the encoding of a zip's names."""


class Fork(Input):
    snapshot: str = Field(NOW, min_length=1, max_length=100)
    name: Name | None = None
    labels: Labels | None = None
    """The parent's when null."""
    system: bool = True
    """If the snapshot has a system, the fork gets that too."""


class Version(Model):
    number: int
    reason: VersionReason
    detail: str
    snapshot_id: str | None
    """The files at that moment, if they were saved then. Retention may since have removed it."""
    created_at: datetime


class Artifact(Model):
    id: str
    workspace_id: str
    sandbox_id: str | None = None
    """The child workspace that it was kept from."""
    run_id: str | None
    """The run at whose end this content was first kept."""
    path: str
    size: int
    sha256: str
    created_at: datetime
    expires_at: datetime | None
    """Set once its workspace is deleted."""


class Progress(Model):
    task: Task
    done: int
    """Bytes; of a `build`, steps."""
    total: int | None
    finished: bool = False
