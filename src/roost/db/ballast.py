"""Disk space that the database holds back, to use when something else has taken the rest."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

_SIZE = 32 * 2**20


class Ballast:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._held = False

    def take(self) -> None:
        """Hold it again, once there is plenty."""
        if not self._held and sys.platform == "linux":
            with suppress(OSError):
                if shutil.disk_usage(self._file.parent).free > 3 * _SIZE:
                    with self._file.open("ab") as file:
                        os.posix_fallocate(file.fileno(), 0, _SIZE)
                    self._held = True

    def drop(self) -> bool:
        """Whether there was any."""
        self._held = False
        with suppress(FileNotFoundError):
            self._file.unlink()
            return True
        return False
