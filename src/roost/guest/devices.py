"""Which device files and mounts the sandbox has. None is opened, since that can set hardware going."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .channels import Channel
    from .lean import Json
    from .state import Guest


def find(guest: Guest, channel: Channel, *, nodes: list[str], mounts: list[str]) -> Json:
    found = {}
    for path in nodes:
        with suppress(OSError):
            status = os.stat(path)
            access = "r" * os.access(path, os.R_OK) + "w" * os.access(path, os.W_OK)
            found[path] = status.st_mode, os.major(status.st_rdev), os.minor(status.st_rdev), access
    mounted = mount_points()
    return {"nodes": found, "mounts": [path for path in mounts if os.path.realpath(path) in mounted]}


def mount_points() -> set[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [line.split(b" ")[4] for line in table]
    return {
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), each)) for each in escaped
    }
