"""Which folders of the server's machine a workspace may be given."""

import os
import sys
from pathlib import Path

from roost.config import Config, WireGuardOverlay
from roost.errors import Forbidden, InvalidRequest, PathNotFound

_KERNEL = (Path("/proc"), Path("/sys"), Path("/dev"))


def host_folder(path: str, config: Config, *, by_operator: bool = False) -> Path:
    """The real path of the folder at `path`, if the caller may hand it to a sandbox."""
    if not os.path.isabs(path):
        raise InvalidRequest(f"{path} is not an absolute path", hint="name a folder on the server's machine")
    folder = Path(os.path.realpath(path))
    # Before any other finding, so that the answer tells nothing of what lies outside the roots.
    if not (by_operator or any(folder.is_relative_to(root) for root in config.allowed_roots)):
        roots = ", ".join(map(str, config.allowed_roots)) or "none yet"
        raise Forbidden(
            f"{path} is not beneath a root that the operator allows ({roots})",
            hint="add it to allowed_roots in roost.toml, or to ROOST_ALLOWED_ROOTS",
        )
    if not os.path.isdir(folder):
        raise PathNotFound(
            f"the server's machine has no folder {path} to attach or mount", hint="name a folder that exists"
        )
    if overlap(folder, config.data_dir):
        raise Forbidden(
            f"{path} overlaps Roost's data folder {config.data_dir}",
            hint="choose a narrower folder, or move the data folder",
        )
    if (store := config.store_folder) and overlap(folder, store):
        raise Forbidden(f"{path} overlaps Roost's store in {store}", hint="choose a narrower folder")
    if (volumes := config.volumes_dir) and overlap(folder, volumes):
        raise Forbidden(f"{path} overlaps Roost's volumes in {volumes}", hint="mount a volume by its name")
    for name, overlay in config.overlays.items():
        if isinstance(overlay, WireGuardOverlay) and overlap(folder, overlay.file):
            raise Forbidden(f"{path} holds the keys of the overlay {name}", hint="choose a narrower folder")
    if any(overlap(folder, kernel) for kernel in _KERNEL if not folder.is_relative_to("/dev/shm")):
        raise Forbidden(f"{path} holds the kernel's own files", hint="choose a project's folder")
    return folder


def overlap(first: Path, second: Path) -> bool:
    if sys.platform == "darwin":  # its file systems ignore letter case by default
        first, second = Path(str(first).casefold()), Path(str(second).casefold())
    return first.is_relative_to(second) or second.is_relative_to(first)
