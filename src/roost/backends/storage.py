"""Where sandboxes on this machine keep their files."""

import hashlib
import os
import secrets
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from roost.backends.base import SandboxPlan
from roost.backends.programs import SYSTEM_PATH
from roost.datadir import DataDir
from roost.errors import SandboxFailed
from roost.schema.mounts import PACKAGES_DRAFT, PACKAGES_VOLUME

_DOOMED = ".deleted-"
_SPARE = "spare-"
_SKILLS = "skills"
_ABANDONED_S = 3600


@dataclass(frozen=True)
class Folders:
    """One sandbox's folders on the host. `copy` outlives the sandbox; `scratch` does not."""

    copy: Path
    scratch: Path
    attach: Path | None
    focus: Path | None = None

    @cached_property
    def workspace(self) -> Path:
        return self.focus or self.attach or self.copy / "workspace"

    @cached_property
    def home(self) -> Path:
        return self.copy / "home"

    @property
    def tmp(self) -> Path:
        return self.scratch / "tmp"

    @property
    def skills(self) -> Path:
        return self.scratch / _SKILLS

    @property
    def metadata(self) -> Path:
        return self.scratch / "metadata"

    @property
    def stat_index(self) -> Path:
        return self.copy / "index.db"

    @property
    def all_objects(self) -> Path:
        return self.copy / "objects"

    def objects(self, url: str) -> Path:
        """The folder of an S3 mount."""
        return self.all_objects / hashlib.sha256(url.encode()).hexdigest()[:16]

    def missing(self) -> set[Path]:
        """Those of Roost's own folders that are not there."""
        return {
            folder for folder in (self.workspace, self.home) if folder != self.attach and not folder.is_dir()
        }

    def prepare(self, uid: int, gid: int) -> None:
        if self.skills.exists():  # it was being filled as the last sandbox died
            remove(self.skills)
        for folder in (self.workspace, self.home, self.tmp, self.skills):
            if folder != self.attach:
                own_folder(folder, uid, gid)
        self.metadata.mkdir()
        self.metadata.chmod(0o755)


class Storage:
    def __init__(self, data: DataDir, volumes: Path | None = None) -> None:
        self._data = data
        self._volumes = volumes or data.volumes

    def folders(self, plan: SandboxPlan) -> Folders:
        name = plan.workspace_id + ("-focus" if plan.focus else "-maintenance" if plan.maintenance else "")
        focus = self._data.scratch / plan.workspace_id / _SKILLS if plan.focus == "skills" else plan.focus
        return Folders(self._data.copies / plan.workspace_id, self._data.scratch / name, plan.attach, focus)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._data.path).free

    def empty(self, folders: Folders) -> None:
        """Remove what snapshots cover. Private mounts stay, and so does an attached folder."""
        for name in ("workspace", "home"):
            _destroy(folders.copy / name, self._data.copies)
        for file in folders.copy.glob(f"{folders.stat_index.name}*"):
            file.unlink()
        for folder in (folders.all_objects, folders.copy):
            with suppress(OSError):
                folder.rmdir()

    def set_aside(self, folders: Folders, *, with_objects: bool) -> Path | None:
        """Move out of the way what may hold the only version of something, and say where to."""
        aside = folders.copy.with_name(f"{folders.copy.name}.aside-{secrets.token_hex(4)}")
        for folder in (folders.copy / "workspace", folders.home, *[folders.all_objects] * with_objects):
            if folder.is_dir():
                aside.mkdir(exist_ok=True)
                _move(folder, aside / folder.name)
        return aside if aside.exists() else None

    def volume(self, name: str) -> Path:
        return (self._data.volumes if holds_packages(name) else self._volumes) / name

    def volumes(self) -> list[Path]:
        found = {*_children(self._data.volumes), *_children(self._volumes)}
        proper = (each for each in found if each == self.volume(each.name) and not each.name.startswith("."))
        return sorted(proper, key=lambda folder: folder.name)

    def destroy_copy(self, workspace_id: str) -> None:
        # Not by `glob`, which would keep a compiled pattern for each of the last 32,768 workspaces.
        for folder in _children(self._data.copies):
            if folder.name.startswith(workspace_id):
                _destroy(folder, folder.parent)

    def destroy_spare(self, plan: SandboxPlan) -> None:
        """Unless a workspace has claimed its folder."""
        _destroy(self.folders(plan).copy, self._data.copies)

    def destroy_volume(self, name: str) -> None:
        _destroy(self.volume(name), self.volume(name).parent)

    def leftovers(self) -> list[Path]:
        """What a server that was killed had no time to remove."""
        kept = (*_children(self._data.copies), *_children(self._data.volumes))
        own = [*_children(self._data.scratch), *(each for each in kept if each.name.startswith(_DOOMED))]
        own += self._data.copies.glob(f"{_SPARE}*")
        # Among volumes that are shared, a recent one is being removed by another worker.
        return own + [each for each in self._volumes.glob(f"{_DOOMED}*") if each not in own and _is_old(each)]


def new_spare_id() -> str:
    """It stands for a workspace's id until there is one, and can never be one."""
    return _SPARE + secrets.token_hex(8)


def holds_packages(volume: str) -> bool:
    """Those are built for this machine's Python, and so are never shared with another."""
    return volume == PACKAGES_VOLUME or volume.startswith(PACKAGES_DRAFT)


def identity(path: Path | str) -> tuple[int, int] | None:
    """It changes when `path` is made, removed or replaced."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def own_folder(folder: Path, uid: int, gid: int) -> None:
    """Make `folder` if it is missing, and see that the sandbox's user has all that is in it."""
    folder.mkdir(parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_mode & 0o700 != 0o700:  # or `chmod 0 .` would keep the sandbox from ever starting again
        folder.chmod(status.st_mode | 0o700)
    if status.st_uid == uid or os.geteuid() != 0:
        return
    if not any(folder.iterdir()):
        os.chown(folder, uid, gid)
    elif not _run("chown", "-hRP", f"{uid}:{gid}", folder):
        raise SandboxFailed(f"cannot give {folder} to uid {uid}", hint="see the server's log")


def remove(folder: Path) -> None:
    """Remove a tree made by hostile code that has ended: any depth, any modes, no link followed."""
    if not _run("rm", "-rf", "--", folder, quiet=True):
        _run("chmod", "-R", "u+rwX", folder)
        _run("rm", "-rf", "--", folder)


def _run(*command: str | Path, quiet: bool = False) -> bool:
    env = {"PATH": f"{SYSTEM_PATH}:{os.environ.get('PATH', '')}"}
    stderr = subprocess.DEVNULL if quiet else None
    return subprocess.run(command, env=env, stderr=stderr, check=False).returncode == 0


def _destroy(folder: Path, among: Path) -> None:
    # The rename records the intent, so that a removal which a crash cuts short is finished at the next start.
    if folder.exists():
        remove(_move(folder, among / (_DOOMED + secrets.token_hex(8))))


def _move(folder: Path, target: Path) -> Path:
    folder.chmod(folder.stat().st_mode | 0o700)  # a folder that changes its parent is itself written to
    return folder.rename(target)


def _is_old(folder: Path) -> bool:
    try:
        return time.time() - folder.lstat().st_ctime > _ABANDONED_S
    except FileNotFoundError:
        return False


def _children(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.is_dir() else []
