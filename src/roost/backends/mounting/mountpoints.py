"""The empty folders that mounts need, made without following links and removed again.

Left to itself, the program that mounts would make them through any symlink that a sandbox had planted, and
leave them in the user's project. Each is written down before it is made, so a crash leaves no litter either.
"""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from roost.errors import SandboxFailed

_JOURNAL = "mountpoints"
_PLACE = getattr(os, "O_PATH", os.O_RDONLY)


def open_folder(path: Path) -> int:
    """Open a real path, failing if any part of it has become a symlink since it was checked."""
    fd = os.open("/", _PLACE)
    for name in path.parts[1:]:
        try:
            inner = os.open(name, _PLACE | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=fd)
        finally:
            os.close(fd)
        fd = inner
    return fd


def make(scratch: Path, base: Path, relative: str, *, required: bool) -> None:
    """See that `relative` is a folder in `base`. Unless that is `required`, anything else there will do."""
    folder = base
    try:
        for name in Path(relative).parts:
            with _opened(folder) as parent:
                folder /= name
                if not os.path.lexists(folder):
                    with (scratch / _JOURNAL).open("a") as journal:
                        print(json.dumps(str(folder)), file=journal)
                    os.mkdir(name, 0o755, dir_fd=parent)
                    if os.geteuid() == 0:
                        owner = os.fstat(parent)
                        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
        os.close(open_folder(folder))
    except OSError as error:
        if required:
            cause = "a file or a symlink is in the way" if error.errno == errno.ENOTDIR else error.strerror
            raise SandboxFailed(
                f"cannot mount at {relative}: {cause}",
                hint="give the mount another path, or take it out of the settings and clear that path",
            ) from error


def clear(scratch: Path) -> None:
    """Remove those that are still empty."""
    with suppress(FileNotFoundError, NotADirectoryError):
        for line in reversed((scratch / _JOURNAL).read_text().splitlines()):
            with suppress(OSError, ValueError), _opened((folder := Path(json.loads(line))).parent) as parent:
                os.rmdir(folder.name, dir_fd=parent)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    fd = open_folder(folder)
    try:
        yield fd
    finally:
        os.close(fd)
