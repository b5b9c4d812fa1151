"""Sandboxes, and the backends that isolate them."""

from datetime import datetime
from typing import Literal, get_args

from roost.schema.access import Permission
from roost.schema.base import ErrorDetail, Model
from roost.schema.limits import Limits, ResourceUsage
from roost.schema.network import OverlayInfo
from roost.schema.snapshots import Progress
from roost.schema.workspaces import State

Guarantee = Literal["filesystem", "processes", "network", "syscalls"]
MountKind = Literal[
    "workspace",
    "home",
    "tmp",
    "system",
    "read_only",
    "hidden",
    "git",
    "host",
    "memory",
    "volume",
    "private",
    "s3",
    "root",
]


class Paths(Model):
    """Where things are, as commands see them."""

    workspace: str
    home: str
    tmp: str
    skills: str
    """It holds a read-only folder for each of the server's skills that is bound."""


class User(Model):
    name: str
    uid: int
    gid: int


class MountInfo(Model):
    """A part of the sandbox's tree with rules of its own."""

    path: str
    kind: MountKind
    description: str
    writable: bool
    kept: bool
    """What is written there outlives the sandbox."""
    in_workspace: bool
    """Its files are the workspace's own, which a snapshot covers. Those of a mount are not."""


class Environment(Model):
    """What commands find around them. They can read it at `$ROOST_METADATA_DIR/environment.json`."""

    backend: str
    image: str | None = None
    devices: list[str] = []
    cwd: str
    paths: Paths
    user: User
    mounts: list[MountInfo]
    writable: list[str]
    toolkit: dict[str, str | None]
    """Each tool's version; null for one that is missing."""
    enforced: dict[str, bool]
    limits: Limits
    """Those in force, the server's defaults among them."""
    lasting: bool = False
    """Root can change the whole system, which is kept while the sandbox is stopped."""

    @property
    def has_root(self) -> bool:
        return any(mount.kind == "root" for mount in self.mounts)


class LiveEnvironment(Environment):
    usage: ResourceUsage


class SandboxStatus(Model):
    id: str
    """Its workspace's id."""
    state: State
    provider: str
    backend: str
    worker: str | None = None
    """In a cluster, the one that owns it."""
    image: str | None = None
    """That of a running container; else the one that the settings name."""
    devices: list[str] = []
    """Those that are attached, as was seen from inside. A sandbox that is not running has none."""
    paths: Paths
    enforced: dict[str, bool]
    """For each kind of isolation and each limit, whether it holds on this host."""
    usage: ResourceUsage
    """Of a running sandbox, without what takes a count of its files: the `environment` route has that."""
    started_at: datetime | None
    error: ErrorDetail | None
    """Why it last failed to start, or ended unasked."""
    checkpoint_error: ErrorDetail | None = None
    """Why its latest changes are not in the store. They are safe in its copy, and it keeps trying."""
    progress: Progress | None = None
    """Of long work on its files that is under way."""


class Check(Model):
    """One finding about whether something can run here."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None = None


class BackendReport(Model):
    name: str
    usable: bool
    checks: list[Check]


def report_on(backend: str, checks: list[Check]) -> BackendReport:
    usable = all(check.status != "failed" for check in checks)
    return BackendReport(name=backend, usable=usable, checks=checks)


class Device(Model):
    name: str
    spec: str
    """The file that describes it."""
    allowed: bool
    """The server's `allowed_devices` lets workspaces have it."""


class DeviceListing(Model):
    """What the host's CDI specs offer."""

    offered: list[Device] = []
    problems: list[str] = []
    """Specs that are broken or contradict each other."""


class OverlayReport(OverlayInfo):
    checks: list[Check] = []
    """Only when it was examined."""


class System(Model):
    version: str
    provider: str
    default_backend: str
    backends: list[BackendReport]
    devices: DeviceListing = DeviceListing()
    overlays: list[OverlayReport] = []
    model: str | None
    """The model that runs use; null when none is set."""
    admin: bool = True
    """Whether it is the admin who asks."""
    permissions: list[Permission] = list(get_args(Permission))
    """Those of the token that asks."""


class E2bAccess(Model):
    api_key: str
    """It opens only E2B's API, but through templates and volumes that reaches any workspace's files."""
    domain: str
    """Sandboxes' ports are at `PORT-ID.` and this."""
