"""What a workspace adds to its sandbox's tree."""

import posixpath
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from roost.schema.base import Input, Model, Name, S3Url, SandboxPath

WORKSPACE = "/workspace"
HOME = "/home/user"
TMP = "/tmp"
PACKAGES, PACKAGES_VOLUME = "/opt/packages", "roost-packages"
"""Where a sandbox's Python looks for shared packages, and the volume that the server keeps them in."""
PACKAGES_DRAFT = f"{PACKAGES_VOLUME}-draft-"
"""How the names begin of the volumes that those are installed in."""
ROOT_LAYER = f"{HOME}/.rootfs"
"""With the setting `root`, the folder that is also `/`."""


def absolute(path: str) -> str:
    """`path` as the sandbox sees it. A relative one starts at the workspace, and `~` is the home."""
    if path == "~" or path.startswith("~/"):
        path = HOME + path[1:]
    return "/" + posixpath.normpath(posixpath.join(WORKSPACE, path)).lstrip("/")


def _plain(path: str) -> str:
    if ".." in path.split("/"):
        raise ValueError(f"{path!r} must not contain '..'")
    if "*" in path or "?" in path:
        raise ValueError(f"{path!r} looks like a pattern; name each file or folder")
    if path != path.strip() or "\n" in path or any(len(part.encode()) > 255 for part in path.split("/")):
        raise ValueError(f"{path[:80]!r} has stray white space, or too long a name")
    return path


def _in_the_workspace(path: str) -> str:
    if not (absolute(path) + "/").startswith(WORKSPACE + "/"):
        raise ValueError(f"{path!r} is not in {WORKSPACE}")
    return path


MountPath = Annotated[SandboxPath, AfterValidator(_plain)]
WorkspacePath = Annotated[MountPath, AfterValidator(_in_the_workspace)]


class HostMount(Input):
    """A folder of the server's machine. Changes show on both sides at once."""

    type: Literal["host"]
    source: SandboxPath
    """Beneath one of the operator's `allowed_roots`."""
    path: MountPath
    read_only: bool = True


class MemoryMount(Input):
    """A file system in memory, empty at each start."""

    type: Literal["memory"]
    path: MountPath
    size_mb: int = Field(ge=1, le=2**20)


class VolumeMount(Input):
    """A named folder that any number of workspaces share. The first to mount it makes it."""

    type: Literal["volume"]
    name: Name
    path: MountPath
    read_only: bool = False


class PrivateMount(Input):
    """A folder of this workspace's own, laid over what is there: its own `.venv` in an attached project."""

    type: Literal["private"]
    path: MountPath


class S3Mount(Input):
    """A copy of the objects beneath a prefix: fetched at each start, and written back at each flush."""

    type: Literal["s3"]
    url: S3Url
    """Beneath one of the operator's `allowed_buckets`."""
    path: MountPath
    read_only: bool = False


Mount = Annotated[HostMount | MemoryMount | VolumeMount | PrivateMount | S3Mount, Field(discriminator="type")]


class Volume(Model):
    name: str
    workspaces: list[str]
    """The ids of those that mount it."""
    modified_at: datetime
