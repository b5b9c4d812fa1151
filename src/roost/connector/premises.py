"""What this computer offers, and the guests that it starts. The server has no say in what those see."""

import platform
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

import roost
from roost.backends.base import Backend, Focus, Launched, SandboxPlan
from roost.backends.bubblewrap.backend import Bubblewrap
from roost.backends.computers.protocol import COPIES, VERSION, Errand, Greeting, Launch, Tend
from roost.backends.host import Host
from roost.backends.jails.limits import Limiter
from roost.backends.local import clear_leftovers
from roost.backends.mounting.layout import SYSTEM
from roost.backends.programs import find_programs
from roost.backends.toolkit import ensure_toolkit
from roost.config import Config
from roost.connector.shelter import Shelter
from roost.datadir import default_data_dir
from roost.errors import Busy, InvalidConfig, ReadOnly, RoostError, SandboxFailed, Unsupported
from roost.schema.base import ErrorDetail, new_id
from roost.schema.computers import Terms
from roost.schema.settings import Settings
from roost.workspaces.hostpaths import host_folder, overlap

# Without a mount namespace, the guest checks a path and then opens it. That is safe only so long as the
# server can neither make a link nor move one, so none of these can.
_READING = (
    *("files.read", "files.stat", "files.resolve", "files.scan"),
    *("lines.sniff", "lines.read", "listing.glob", "search.grep"),
)
_WRITING = ("files.write",)
_MAINTAINING = ("scan.walk", "scan.read", "fill.apply", "fill.discard")


@dataclass(frozen=True)
class Offer:
    """What the user has asked for."""

    root: Path
    read_only: bool
    unisolated_commands: bool
    key_file: Path | None


class Premises:
    def __init__(self, config: Config, offer: Offer) -> None:
        """This blocks, and is for the holder of the lock on `config.data`."""
        self._config = config
        self._root = _checked_root(config, offer)
        self.shelter = Shelter(config.data, self._root)
        toolkit = ensure_toolkit(config, find_programs(config))
        if offer.key_file:
            _check_key_file(offer.key_file, [self._root, toolkit.python.prefix, *map(Path, SYSTEM)])
        clear_leftovers(self.shelter)
        limiter = Limiter(config)
        limiter.cgroups.clear()
        bubblewrap = Bubblewrap(config, self.shelter, toolkit, limiter)
        self.isolation = bubblewrap.examine().checks[0]
        isolated = bubblewrap.examine().usable
        self._backend: Backend = bubblewrap if isolated else Host(config, self.shelter, toolkit)
        self._backend.name = "computer"  # as its sandboxes are told
        self.terms = Terms(
            root=str(self._root),
            system=f"{platform.system()} {platform.machine()}",
            read_only=offer.read_only,
            commands="isolated" if isolated else "unisolated" if offer.unisolated_commands else "refused",
            enforced=self._backend.enforced(SandboxPlan("", Settings(), self._root)),
        )
        self._takes_copies = not offer.read_only and self.terms.commands != "refused"
        self._in_use: set[tuple[str, str]] = set()

    def greeting(self) -> Greeting:
        """Get ready for a new line. This blocks."""
        mark = self.shelter.open() if self._takes_copies else None
        return Greeting(version=VERSION, terms=self.terms, mark=mark)

    async def tend(self, task: Tend) -> bool:
        """Whether the copy is there afterwards."""
        self._check_room()
        if task.type != "find":
            if any(folder == task.folder for folder, _ in self._in_use):
                raise Busy("a sandbox is using that copy", hint="stop it first")
            work = self.shelter.make if task.type == "make" else self.shelter.destroy
            with self._using(task.folder, "tending"):
                await anyio.to_thread.run_sync(work, task.folder)
        return self.shelter.has(task.folder)

    @asynccontextmanager
    async def launch(self, task: Launch | Errand) -> AsyncIterator[Launched]:
        plan = self._errand() if isinstance(task, Errand) else self._on_a_copy(task)
        with self._using(plan.workspace_id, task.purpose if isinstance(task, Launch) else "errand"):
            await anyio.to_thread.run_sync(self._backend.vet, plan)
            async with self._backend.launch(plan) as launched:
                yield replace(launched, hello={**(launched.hello or {}), "only": self._allowed(plan)})

    def _errand(self) -> SandboxPlan:
        settings = Settings(hidden=[COPIES]) if self.terms.isolated else Settings()
        name = new_id("errand-")  # that of a copy has no dash
        return SandboxPlan(
            name, settings, self._root, lent="read_only" if self.terms.read_only else "writable"
        )

    def _on_a_copy(self, task: Launch) -> SandboxPlan:
        self._check_room()
        if not self.shelter.has(task.folder):
            raise SandboxFailed("the workspace's folder has gone", hint="the next use makes it anew")
        if task.purpose == "work":
            settings = Settings(limits=task.limits, read_only=task.read_only, hidden=task.hidden)
            return SandboxPlan(task.folder, settings, None)
        focus: Focus | None = "skills" if task.purpose == "skills" else None
        return SandboxPlan(task.folder, Settings(), None, maintenance=True, focus=focus)

    def _allowed(self, plan: SandboxPlan) -> dict[str, object] | None:
        """The operations that the guest takes, and its answer to others. None if it takes all."""
        operations: tuple[str, ...]
        refusal: RoostError
        if plan.maintenance:
            operations = _MAINTAINING
            refusal = Unsupported(
                "this guest only saves and fills a copy", hint="use the workspace's sandbox"
            )
        elif self.terms.commands != "refused":
            return None
        elif self.terms.read_only:
            operations = _READING
            refusal = ReadOnly(
                "this computer is read-only, and runs no commands", hint="read and search files"
            )
        else:
            operations = (*_READING, *_WRITING)
            refusal = Unsupported(
                "this computer has no isolation, so its files can only be read, searched and written",
                hint="to run commands there, its user has to pass --unisolated-commands",
            )
        return {"operations": operations, "refusal": ErrorDetail.of(refusal)}

    def _check_room(self) -> None:
        if not self._takes_copies:
            raise Unsupported("no workspace can live here", hint="connect it with other flags")

    @contextmanager
    def _using(self, folder: str, purpose: str) -> Iterator[None]:
        if self._in_use & {(folder, purpose), (folder, "tending")}:
            raise Busy("the workspace's last sandbox is still ending", hint="try again")
        if len(self._in_use) >= self._config.max_active:
            raise Busy(f"{len(self._in_use)} sandboxes are running, which is the most", hint="stop some")
        self._in_use.add((folder, purpose))
        try:
            yield
        finally:
            self._in_use.remove((folder, purpose))


def _checked_root(config: Config, offer: Offer) -> Path:
    if not offer.root.is_dir():
        raise InvalidConfig(f"there is no folder {offer.root}", hint="check --root")
    private = {"this command's own state": config.data_dir, "a Roost server's data": default_data_dir()}
    if not offer.read_only:  # what a sandbox wrote there would be run outside it
        private |= {"Roost's code": Path(roost.__file__).parent, "Roost's Python": Path(sys.prefix)}
    for what, folder in private.items():
        if overlap(offer.root, folder.resolve()):
            raise InvalidConfig(f"{offer.root} overlaps {what}, in {folder}", hint="offer a narrower folder")
    return host_folder(str(offer.root), config, by_operator=True)


def _check_key_file(file: Path, in_sight: list[Path]) -> None:
    if folder := next((each for each in in_sight if overlap(file.resolve(), each)), None):
        raise InvalidConfig(f"the key's file lies in {folder}, which sandboxes can read", hint="move it")
