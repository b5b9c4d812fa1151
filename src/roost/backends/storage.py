"""Where sandboxes on this machine keep their files."""

import os
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

from roost.backends.programs import SYSTEM_PATH
from roost.datadir import DataDir
from roost.errors import SandboxFailed

_DOOMED = ".deleted-"


@dataclass(frozen=True)
class Folders:
    """One sandbox's folders on the host. `copy` outlives the sandbox; `scratch` does not."""

    copy: Path
    scratch: Path
    attach: Path | None

    @property
    def workspace(self) -> Path:
        return self.attach or self.copy / "workspace"

    @property
    def home(self) -> Path:
        return self.copy / "home"

    @property
    def tmp(self) -> Path:
        return self.scratch / "tmp"

    @property
    def metadata(self) -> Path:
        return self.scratch / "metadata"

    def prepare(self, uid: int, gid: int) -> None:
        for folder in (self.home, self.tmp) if self.attach else (self.workspace, self.home, self.tmp):
            own_folder(folder, uid, gid)
        self.metadata.mkdir()
        self.metadata.chmod(0o755)


class Storage:
    def __init__(self, data: DataDir) -> None:
        self._data = data

    def folders(self, workspace_id: str, attach: Path | None) -> Folders:
        return Folders(self._data.copies / workspace_id, self._data.scratch / workspace_id, attach)

    def volume(self, name: str) -> Path:
        return self._data.volumes / name

    def volumes(self) -> list[Path]:
        return sorted(folder for folder in _children(self._data.volumes) if not folder.name.startswith("."))

    def destroy_copy(self, workspace_id: str) -> None:
        _destroy(self._data.copies / workspace_id)

    def destroy_volume(self, name: str) -> None:
        _destroy(self.volume(name))

    def leftovers(self) -> list[Path]:
        """What a server that was killed had no time to remove."""
        kept = (*_children(self._data.copies), *_children(self._data.volumes))
        return [*_children(self._data.scratch), *(each for each in kept if each.name.startswith(_DOOMED))]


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


def _destroy(folder: Path) -> None:
    # The rename records the intent, so that a removal which a crash cuts short is finished at the next start.
    if folder.exists():
        remove(folder.rename(folder.with_name(_DOOMED + secrets.token_hex(8))))


def _children(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.is_dir() else []
