"""The folder in the root where workspaces' copies are kept.

Paths in it are opened with the user's rights, so no sandbox may be able to plant a link there. Those on the
root have it hidden, and those on a copy see only what is inside that.
"""

import os
import secrets
from dataclasses import replace
from pathlib import Path

from roost.backends.base import SandboxPlan
from roost.backends.computers.protocol import COPIES
from roost.backends.storage import Folders, Storage, remove
from roost.datadir import DataDir
from roost.errors import InvalidConfig, SandboxFailed

_PARTS = ("workspace", "home")


class Shelter(Storage):
    def __init__(self, state: DataDir, root: Path) -> None:
        super().__init__(state)
        self._folder = root / COPIES
        self._held: int | None = None
        """Open, so that no other folder can be given its inode."""

    def folders(self, plan: SandboxPlan) -> Folders:
        usual = super().folders(plan)
        return replace(
            usual, copy=usual.scratch / "copy" if plan.attach else self._folder / plan.workspace_id
        )

    def open(self) -> str:
        """Make it if need be, and return its mark. Call this while no sandbox runs."""
        if self._held is not None:
            os.close(self._held)
            self._held = None
        try:
            self._folder.mkdir(0o700, exist_ok=True)
            self._held = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            self._note(".gitignore", "*")
            mark = self._note(".mark", secrets.token_hex(8))
        except OSError as error:
            raise InvalidConfig(
                f"cannot keep workspaces in {self._folder}: {error.strerror}",
                hint="move away what has that name, or pass --read-only",
            ) from error
        if not mark.isalnum():
            raise InvalidConfig(f"{self._folder}/.mark is damaged", hint="delete it")
        return mark.decode().lower()

    def was_replaced(self) -> bool:
        """As by `git clean`. What has its name now is not hidden, and may be a sandbox's work."""
        try:
            return self._held is not None and not os.path.samestat(os.fstat(self._held), self._folder.lstat())
        except OSError:
            return True

    def make(self, name: str) -> None:
        self._copy(name).mkdir()
        for part in _PARTS:
            (self._copy(name) / part).mkdir()

    def has(self, name: str) -> bool:
        return all((self._copy(name) / part).is_dir() for part in _PARTS)

    def destroy(self, name: str) -> None:
        remove(self._copy(name))

    def _copy(self, name: str) -> Path:
        copy = self._folder / name
        if self.was_replaced() or any(each.is_symlink() for each in (copy, *map(copy.joinpath, _PARTS))):
            raise SandboxFailed(f"{copy} is not the folder that was made there", hint="try again")
        return copy

    def _note(self, name: str, first: str) -> bytes:
        """What the file says, which is `first` if it is new."""
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, 0o600, dir_fd=self._held), "r+b", buffering=0) as file:
            if said := (file.read(64) or b"").strip():
                return said
            file.write(f"{first}\n".encode())
            os.fsync(file.fileno())
            return first.encode()
