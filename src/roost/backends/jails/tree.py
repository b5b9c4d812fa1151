"""A jail's tree, as steps that its program takes in order. `/proc` and `/dev` are the program's to make."""

import os
import posixpath
import uuid
from dataclasses import dataclass
from pathlib import Path

from roost.backends import etc
from roost.backends.mounting.layout import SYSTEM
from roost.backends.storage import Folders

DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
"""Every jail has these."""


@dataclass(frozen=True)
class Link:
    path: str
    target: str


@dataclass(frozen=True)
class Memory:
    path: str
    size_mb: int


@dataclass(frozen=True)
class Mount:
    """With all that is mounted beneath `source`. Set-id bits count for nothing there."""

    source: Path
    path: str
    writable: bool = False
    devices: bool = False
    """Device files work."""
    fd: int | None = None
    """The folder that was checked. A sandbox might since have put another at `source`."""
    mapped: Path | None = None
    """Where the program finds that folder under another owner. It is not handed `fd` then."""


Step = Link | Memory | Mount


def system() -> list[Step]:
    """The host's programs."""
    return [
        Link(folder, os.readlink(folder)) if os.path.islink(folder) else Mount(Path(folder), folder)
        for folder in SYSTEM
        if os.path.lexists(folder)
    ]


def furniture(toolkit: Path, settings: Path, folders: Folders) -> list[Step]:
    """What Roost adds. `settings` becomes `/etc`."""
    live = (posixpath.join("/etc", name) for name in etc.LIVE)
    # Programs tell by it whether processes can have survived. The host's would say that they had.
    (boot_id := folders.scratch / "boot_id").write_text(f"{uuid.uuid4()}\n")
    boot_id.chmod(0o444)
    return [
        Mount(toolkit, etc.TOOLKIT),
        Mount(settings, "/etc"),
        *(Mount(Path(path), path) for path in live if os.path.exists(path)),
        Mount(folders.metadata, etc.METADATA),
        Link("/var/tmp", "/tmp"),
        Mount(boot_id, "/proc/sys/kernel/random/boot_id"),
    ]
