"""A sandbox's tree, worked out from its settings."""

import hashlib
import itertools
import os
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import assert_never

from roost.backends import furnishing
from roost.backends.base import SandboxPlan
from roost.backends.cdi.edits import refusal
from roost.backends.etc import METADATA, TOOLKIT
from roost.backends.mounting import git
from roost.backends.storage import Folders, Storage
from roost.errors import InvalidRequest
from roost.guest.tree import beneath
from roost.schema.mounts import (
    HOME,
    ROOT_LAYER,
    TMP,
    WORKSPACE,
    HostMount,
    MemoryMount,
    Mount,
    PrivateMount,
    S3Mount,
    VolumeMount,
    absolute,
)
from roost.schema.sandboxes import MountInfo, MountKind, Paths
from roost.schema.settings import Settings

PATHS = Paths(workspace=WORKSPACE, home=HOME, tmp=TMP, skills="/opt/skills")
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
LOCAL_PROGRAMS = "/usr/local/bin"

_RESERVED = (*SYSTEM, "/etc", "/proc", "/dev", "/sys", TOOLKIT, METADATA, PATHS.skills)


@dataclass(frozen=True)
class Bind:
    source: Path
    path: str
    writable: bool
    foreign: bool = False
    """It is not Roost's folder, and is never made or re-owned."""


@dataclass(frozen=True)
class Guard:
    """A path that is `read_only`, `hidden`, or `pinned`: it cannot be moved or replaced."""

    path: str
    rule: str
    on_host: Path | None
    """Where the host sees it."""


@dataclass
class Layout:
    binds: list[Bind]
    mounts: list[MountInfo]
    memory: list[MemoryMount] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)
    reserved_folders: list[str] = field(default_factory=list)
    """Protected folders that have to exist, lest the sandbox make them itself."""
    sealed: list[str] | None = None
    """If `/` is to be writable: the folders in it that must stay empty."""
    of_devices: list[Bind] = field(default_factory=list)
    """The folders and files that devices bring along. They are mounted as their specs say."""

    def holder(self, path: str) -> Bind | None:
        """The bind in whose folder the mount point `path` lies."""
        holders = [bind for bind in self.binds if bind.path != path and beneath(path, bind.path)]
        return max(holders, key=lambda bind: len(bind.path), default=None)

    @property
    def shared(self) -> list[Bind]:
        """Those through which the sandbox writes where others look."""
        return [bind for bind in self.binds if bind.foreign and bind.writable]

    def guard(self, path: str, rule: str) -> None:
        holder = self.holder(path)
        on_host = holder.source / posixpath.relpath(path, holder.path) if holder else None
        self.guards.append(Guard(path, rule, on_host))

    def describe(self, path: str, kind: MountKind, words: str, *, writable: bool, kept: bool = True) -> None:
        own = kind == "root" or (kind in ("read_only", "git") and beneath(path, WORKSPACE))
        self.mounts = [mount for mount in self.mounts if mount.path != path]
        self.mounts.append(
            MountInfo(path=path, kind=kind, description=words, writable=writable, kept=kept, in_workspace=own)
        )


def check(settings: Settings) -> None:
    """Raise unless the settings make a tree."""
    places = [absolute(mount.path) for mount in settings.mounts]
    hidden = [absolute(path) for path in settings.hidden]
    if WORKSPACE in hidden:
        raise InvalidRequest("hidden names the whole workspace", hint="name files or folders in it")
    for place in places:
        if any(beneath(place, reserved) for reserved in _RESERVED) or any(
            beneath(kept, place) for kept in (*_RESERVED, WORKSPACE, HOME, TMP)
        ):
            raise InvalidRequest(
                f"a mount at {place} would cover part of the sandbox's system",
                hint=f"choose a path in {WORKSPACE}, in {HOME} or under /mnt",
            )
        if settings.root and beneath(place, ROOT_LAYER):
            raise InvalidRequest(
                f"the mount at {place} lies in {ROOT_LAYER}, where the setting root keeps its files",
                hint="give it another path",
            )
        if covering := next((path for path in hidden if beneath(place, path)), None):
            raise InvalidRequest(
                f"the mount at {place} lies in the hidden {covering}", hint="move one of them"
            )
    for first, second in itertools.permutations(places, 2):
        if beneath(first, second):
            raise InvalidRequest(f"the mounts at {first} and {second} overlap", hint="give each its own path")


def check_device(path: str, plan: SandboxPlan) -> None:
    """Raise unless a device may put something at `path`."""
    own = (
        WORKSPACE,
        HOME,
        TOOLKIT,
        METADATA,
        PATHS.skills,
        *(absolute(m.path) for m in plan.settings.mounts),
    )
    if path == TMP or any(overlap(path, each) for each in own):
        raise refusal(plan.devices.names, f"anything at {path}, where the sandbox has something else")


def overlap(first: str, second: str) -> bool:
    return beneath(first, second) or beneath(second, first)


def lay_out(plan: SandboxPlan, folders: Folders, storage: Storage, *, in_image: bool = False) -> Layout:
    own = [
        Bind(folders.home, HOME, True),
        Bind(folders.tmp, TMP, True),
        Bind(folders.skills, PATHS.skills, False),
    ]
    workspace = Bind(
        folders.workspace, WORKSPACE, plan.lent != "read_only", foreign=folders.workspace == plan.attach
    )
    layout = Layout([workspace, *own], furnishing.usual_mounts(PATHS))
    for path, words in (
        ("/usr", "the image's programs" if in_image else "the host's programs"),
        ("/etc", "the system's settings"),
        (TOOLKIT, "the toolkit"),
    ):
        layout.describe(path, "system", words, writable=False, kept=False)
    if not workspace.writable:
        layout.describe(WORKSPACE, "workspace", "offered read-only by the computer", writable=False)
    for mount in plan.settings.mounts:
        _add_mount(layout, mount, folders, storage)
    for each in plan.devices.mounts:
        if each.is_bind and os.path.exists(each.host_path):
            layout.of_devices.append(Bind(Path(each.host_path), each.container_path, each.writable, True))
    if plan.attach and not plan.maintenance and workspace.writable:
        _add_git(layout, plan.attach, protect=plan.settings.protect_git, alone=bool(plan.lent))
    for path in map(absolute, plan.settings.read_only):
        layout.guard(path, "read_only")
        layout.reserved_folders.append(path)
        layout.describe(path, "read_only", "listed under the read_only setting", writable=False)
    for path in map(absolute, plan.settings.hidden):
        layout.guard(path, "hidden")
        layout.describe(path, "hidden", "hidden by the workspace's settings", writable=False, kept=False)
    return layout


def open_up(layout: Layout) -> None:
    """Make `/` writable, around all else. Call this last."""
    layout.sealed = [
        folder
        for folder in library_folders()
        if not (os.path.exists(folder) and any(beneath(folder, system) for system in SYSTEM))
        and not any(beneath(folder, mount.path) for mount in layout.mounts)
    ]
    fixed = dict.fromkeys(layout.sealed, "a folder of the host's libraries, which is kept empty")
    fixed |= {path: "the host's programs" for path in SYSTEM if Path(path).resolve() == Path(path)}
    fixed |= {"/dev": "the devices", "/proc": "the kernel's", METADATA: "the sandbox's description"}
    for path, words in fixed.items():
        if path in layout.sealed or path == METADATA or os.path.isdir(path):
            layout.describe(path, "system", words, writable=False, kept=False)
    layout.describe("/", "root", f"open to new files, which are stored in {ROOT_LAYER}", writable=True)
    if os.path.isdir(LOCAL_PROGRAMS) and os.path.realpath(LOCAL_PROGRAMS) == LOCAL_PROGRAMS:
        layout.describe(LOCAL_PROGRAMS, "root", "open to new programs beside the host's", writable=True)


def library_folders() -> list[str]:
    """Where the loader would look for a library that the guest asks for."""
    folders = {"/lib", "/lib64"}
    with suppress(OSError):
        cached = re.findall(rb"\0(/[^\0]+)/[^/\0]+\.so", Path("/etc/ld.so.cache").read_bytes())
        folders.update(map(os.fsdecode, set(cached)))
    return sorted(folders)


def _add_mount(layout: Layout, mount: Mount, folders: Folders, storage: Storage) -> None:
    path = absolute(mount.path)
    match mount:
        case HostMount():
            layout.binds.append(Bind(Path(mount.source), path, not mount.read_only, foreign=True))
            words = f"a {'read-only ' * mount.read_only}mount of the host's {mount.source}"
            layout.describe(path, "host", words, writable=not mount.read_only)
        case VolumeMount():
            layout.binds.append(Bind(storage.volume(mount.name), path, not mount.read_only, foreign=True))
            words = f"a {'read-only ' * mount.read_only}mount of the volume {mount.name}"
            layout.describe(path, "volume", words, writable=not mount.read_only)
        case PrivateMount():
            name = hashlib.sha256(path.encode()).hexdigest()[:16]
            layout.binds.append(Bind(folders.copy / "private" / name, path, True))
            layout.describe(path, "private", "a private mount", writable=True)
        case S3Mount():
            layout.binds.append(Bind(folders.objects(mount.url), path, not mount.read_only))
            words = (
                f"a read-only copy of {mount.url}"
                if mount.read_only
                else f"a copy of {mount.url} that is written back when the sandbox stops"
            )
            layout.describe(path, "s3", words, writable=not mount.read_only)
        case MemoryMount():
            layout.memory.append(mount)
            layout.describe(
                path, "memory", f"a memory mount of {mount.size_mb} MB", writable=True, kept=False
            )
        case _:
            assert_never(mount)
    if (holder := layout.holder(path)) and posixpath.dirname(path) != holder.path:
        layout.guard(path, "pinned")  # or a parent could be moved away, and a symlink left in its place


def _add_git(layout: Layout, project: Path, *, protect: bool, alone: bool) -> None:
    repository = git.find(project, alone=alone, submodules=protect)
    if repository is None:
        return
    if repository.shared:
        source, path = repository.shared
        if any(beneath(path, reserved) for reserved in _RESERVED):
            return
        layout.binds.append(Bind(source, path, True, foreign=True))
        layout.describe(path, "git", "the repository that this worktree belongs to", writable=True)
    for path in repository.own:
        layout.guard(path, "pinned")
    if protect:
        for path in repository.executed:
            layout.guard(path, "read_only")
            layout.describe(
                path, "git", "kept read-only by protect_git, as the host's git obeys it", writable=False
            )
        layout.reserved_folders += [path for path in repository.executed if path.endswith("/hooks")]
