"""The extended attributes of a file whose names share a prefix."""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress

from .faults import Fault

_MAX_BYTES = 64 * 1024


def read(path: str, prefix: str) -> dict[str, str]:
    """By their names without the prefix; none where the file system has none."""
    found, size = {}, 0
    if sys.platform == "linux":
        with suppress(OSError):
            for name in (each for each in os.listxattr(path) if each.startswith(prefix)):
                value = os.getxattr(path, name)
                if (size := size + len(value)) > _MAX_BYTES:
                    break
                found[name[len(prefix) :]] = os.fsdecode(value)
    return found


def replace(fd: int, prefix: str, values: dict[str, str]) -> None:
    try:
        if sys.platform != "linux":
            raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))
        for name in os.listxattr(fd):
            if name.startswith(prefix):
                os.removexattr(fd, name)
        for name, value in values.items():
            os.setxattr(fd, prefix + name, value.encode())
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            message = f"the file's attributes cannot be stored: {error.strerror}"
            raise Fault("invalid_request", message, "give fewer or shorter ones") from error
        if values:
            raise Fault("unsupported", "this file system has no extended attributes", "give none") from error
