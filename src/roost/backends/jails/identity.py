"""Who a sandbox runs as on the host.

An ordinary user's sandboxes run as that user, in a user namespace. A root server must not do the same, since
the sandbox's user would then be the host's root: its guests start as root with the right to change identity
and nothing else, and at once become an unprivileged user. Folders that belong to someone else are shown to
that user through id-mapped mounts, so that none is ever re-owned.
"""

import os
import subprocess
import sys
from pathlib import Path

from roost.backends.mounting.layout import Bind
from roost.backends.mounting.mountpoints import open_folder
from roost.errors import Unsupported
from roost.schema.sandboxes import User

IDMAP = [sys.executable, "-I", "-S", str(Path(__file__).with_name("idmap_helper.py"))]


def starting_capabilities() -> tuple[str, ...]:
    """What a guest needs in order to stop being root."""
    return ("CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP") if os.geteuid() == 0 else ()


class Identities:
    def __init__(self, unprivileged: int) -> None:
        self.default = (
            _user(unprivileged, unprivileged) if os.geteuid() == 0 else _user(os.geteuid(), os.getegid())
        )
        self._mappable: set[int] = set()

    def user(self, attach: Path | None) -> User:
        if attach is None or os.geteuid() != 0:
            return self.default
        owner = attach.stat()
        if owner.st_uid != 0:
            return _user(owner.st_uid, owner.st_gid or self.default.gid)
        # The last resort is root without capabilities, with the kernel's files read-only.
        return self.default if self._can_map(attach) else _user(0, 0)

    def needs_map(self, bind: Bind, user: User) -> bool:
        if os.geteuid() != 0 or not bind.foreign or bind.source.stat().st_uid == user.uid:
            return False
        if self._can_map(bind.source):
            return True
        if bind.writable:
            raise Unsupported(
                f"{bind.source} belongs to another user than the sandbox's (uid {user.uid}), and its file "
                "system cannot map owners",
                hint="mount it read-only, or run Roost as its owner",
            )
        return False

    def _can_map(self, folder: Path) -> bool:
        device = folder.stat().st_dev
        if device not in self._mappable:
            fd = open_folder(folder)
            try:
                trial = [*IDMAP, str(self.default.uid), str(self.default.gid), f"{fd}=", "--"]
                if subprocess.run(trial, pass_fds=[fd], capture_output=True, check=False).returncode == 0:
                    self._mappable.add(device)
            finally:
                os.close(fd)
        return device in self._mappable


def _user(uid: int, gid: int) -> User:
    return User(name="user", uid=uid, gid=gid)
