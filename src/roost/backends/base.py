"""What every backend promises."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, get_args, runtime_checkable

import anyio
from anyio.abc import ByteStream

from roost.backends.cdi.edits import Edits
from roost.sandbox.link import Link, Nothing
from roost.schema.limits import ResourceUsage
from roost.schema.network import PROXY_PORT
from roost.schema.sandboxes import BackendReport, Environment, Guarantee, Paths
from roost.schema.settings import Settings
from roost.schema.snapshots import Progress

BOOT_S = 60
"""How long a guest may take to start."""

Ability = Literal["root", "image", "devices", "system", "spares"]
"""What only some backends offer."""

Focus = Path | Literal["skills"]
"""The folder of an S3 mount, or the one that the running sandbox has at `paths.skills`."""

Condition = Literal["there", "expiring", "gone"]
"""Of a remote copy. One that is `expiring` will last just long enough to be saved."""


@dataclass(frozen=True)
class System:
    """What root has made of an image, on its way to or from the store."""

    image: str
    facts: bytes = b""
    """What the backend needs to know of it, such as the image's variables."""
    tar: AsyncIterator[bytes] | None = None
    """None if it is the image as it comes."""


@dataclass(frozen=True)
class SandboxPlan:
    """The sandbox that is wanted. Its host folders are real paths, which the operator's rules allow."""

    workspace_id: str
    settings: Settings
    attach: Path | None
    maintenance: bool = False
    """It is for work on the copy, beside any sandbox: no command runs, and nothing is mounted or guarded.
    Its guest ignores modes, except in an attached folder, where it may do only what the owner may."""
    focus: Focus | None = None
    """For maintenance: a folder that takes the workspace's place, and is writable there."""
    lent: Literal["writable", "read_only"] | None = None
    """The attached folder is all that its owner offers: not even a worktree's repository is mounted."""
    address: str | None = None
    """Of the copy, if it is remote."""
    devices: Edits = field(default_factory=Edits)
    """What the host's specs say of `settings.devices`."""
    on_progress: Callable[[Progress], None] = field(default=lambda _: None, compare=False)
    """Hears of long work that the launch waits for, such as a pull."""
    waiting: Callable[[str], AbstractContextManager[object]] = field(default=nullcontext, compare=False)
    """Goes around such work, which it is told the name of. It cancels that and raises if the sandbox is no
    longer wanted."""
    system: System | None = None
    """It takes the place of the one that the backend keeps, once the launch has succeeded."""
    on_discard: Callable[[str], None] = field(default=lambda _: None, compare=False)
    """Hears why the launch does without the system that the workspace had."""

    @property
    def root(self) -> bool:
        return self.settings.root and not self.maintenance

    @property
    def overrides_modes(self) -> bool:
        return self.maintenance and (self.attach is None or self.focus is not None)


class Strain(NamedTuple):
    """How often a sandbox has met its limits."""

    memory_kills: int
    refused_forks: int


class Meter(Protocol):
    """Both are quick enough to call on the event loop."""

    def strain(self) -> Strain: ...

    def usage(self) -> ResourceUsage: ...


@dataclass(frozen=True)
class Launched:
    stream: ByteStream
    environment: Environment
    hello: Mapping[str, object] | None
    """The arguments of the guest's first request. None if it has had that."""
    last_words: Callable[[], str]
    """What the guest, or the program that starts it, has said on stderr."""
    guard: Callable[[], Awaitable[None]] | None = None
    """Makes sure that protected paths are protected, which a change on the host can undo. It must be
    called once the guest has answered, before each use, and now and then. It is cheap when all is well."""
    anchors: Mapping[Path, tuple[int, int] | None] = field(default_factory=dict)
    """Without a `guard`: protected paths of the host, each with the `storage.identity` that it had at launch.
    Once one has another, it is no longer protected and the sandbox must end."""
    meter: Meter | None = None
    proxy_port: int = PROXY_PORT
    """Where its variables say that the proxy is."""
    listens_at_proxy_port: bool = False
    """Its guest has been told to already."""
    seals_skills: bool = True
    """A mount keeps commands from changing `paths.skills`."""
    expiring: anyio.Event | None = None
    """Set when the copy is about to go, and the sandbox with it."""
    confirm: Callable[[Link], Awaitable[None]] | None = None
    """Raises unless the sandbox is as planned."""
    reassign: Callable[[SandboxPlan], None] | None = None
    """With the ability `spares`: makes it the sandbox of another plan with the same settings, whose
    workspace has nothing on the disk yet. It only renames, and is quick enough for the event loop."""

    async def greet(self, link: Link) -> None:
        """This comes before any other use of the guest."""
        if self.hello:
            await link.call("hello", Nothing, BOOT_S, **self.hello)
        if self.confirm:
            await self.confirm(link)


class Backend(Protocol):
    name: str
    abilities: frozenset[Ability]

    def examine(self) -> BackendReport:
        """Try whether sandboxes can run here. This blocks."""

    def vet(self, plan: SandboxPlan) -> None:
        """Raise, naming the setting, unless all of `plan` can be honoured. This may block."""

    def paths(self, plan: SandboxPlan) -> Paths:
        """Where things will be, as commands see them."""

    def enforced(self, plan: SandboxPlan) -> dict[str, bool]:
        """For each guarantee and each limit, whether it holds."""

    def launch(self, plan: SandboxPlan) -> AbstractAsyncContextManager[Launched]:
        """Start a guest on the workspace's copy, made if need be. On exit none of its processes remains.

        Its `paths.skills` is empty. Commands cannot write there, and see at once what maintenance does.
        """


@runtime_checkable
class RemoteBackend(Backend, Protocol):
    """It keeps copies itself. All other backends share those on the worker's disk.

    A copy is known by its address, which the worker records. `launch` fails on one that is gone, and never
    makes it anew. The stat index stays with the worker.
    """

    linger_s: float
    """How long a copy is worth keeping there while no sandbox uses it. If not infinite, it costs money."""

    def suits(self, address: str, plan: SandboxPlan) -> bool:
        """Whether the copy is where `plan` wants it."""

    async def make(self, plan: SandboxPlan) -> str:
        """The address of a new, empty copy."""

    async def find(self, address: str) -> Condition:
        """It is `gone` only if that is certain. Raises if there is no telling."""

    async def destroy(self, address: str) -> None:
        """Raises only if the copy would otherwise stay for good."""

    async def sweep(self, wanted: Collection[str]) -> None:
        """Destroy the copies that earlier runs of this worker made, except those at these addresses."""


@runtime_checkable
class TendedBackend(RemoteBackend, Protocol):
    """Its copies end by themselves once their worker has gone."""

    async def tend(self, wanted: Collection[str]) -> None:
        """Keep the copies at these addresses alive. It must be called every few seconds, and never raises."""


@runtime_checkable
class LastingBackend(Backend, Protocol):
    """It keeps the system of each sandbox that has the setting `root`, apart from the copy."""

    def image(self, plan: SandboxPlan) -> str:
        """The name of the image that the system comes from."""

    def export_system(self, plan: SandboxPlan) -> AbstractAsyncContextManager[System]:
        """What the next launch would have. This takes the ability `system`, and so does `plan.system`."""

    async def discard_system(self, workspace_id: str) -> bool:
        """Whether there was one. No sandbox may be running on it."""


def guarantees(hold: bool) -> dict[str, bool]:
    return dict.fromkeys(get_args(Guarantee), hold)
