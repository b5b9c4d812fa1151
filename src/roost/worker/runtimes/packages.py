"""The Python packages of the runtime `code-interpreter-v1`, which a server installs once, on first use.

A throwaway sandbox installs them into a volume of its own. The server then moves them into the volume that
sandboxes mount, and last points the link `3.N` at them: so they are there whole, or not at all. That volume's
name never changes, which is why settings that were copied long ago go on working with another Python.

Where the backend has no mounts, they go into the home of a runtime instead, which each sandbox copies.
"""

import hashlib
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from roost.backends.programs import find_programs
from roost.backends.storage import remove
from roost.errors import NotFound, RoostError, SetupFailed, Unavailable, Unsupported
from roost.schema.base import new_id
from roost.schema.commands import Command
from roost.schema.mounts import PACKAGES_DRAFT, PACKAGES_VOLUME, VolumeMount
from roost.schema.runtimes import NewRuntime, Runtime
from roost.schema.settings import Settings
from roost.worker.runtimes import builtin
from roost.worker.runtimes.runtimes import Runtimes
from roost.worker.throwaway import set_up, throwaway
from roost.worker.worker import Worker
from roost.workspaces import layers
from roost.workspaces.heads import Head
from roost.workspaces.profiles import Profiles
from roost.workspaces.records import Workspaces, stand_in

logger = logging.getLogger(__name__)

PROFILE = "package-installs"
"""If the operator has made it, the install has its settings: a private index, say."""

_SHIPPED = builtin.SHIPPED / builtin.INTERPRETER
_HOOK = "usercustomize.py"
_DRAFT_PATH = "/opt/draft"
_TIMEOUT_S = 1800
_START_WAITS_S = 45  # clients give a request 60
_HINT = f"the next use tries again; the profile {PROFILE} can name another index"
_INSTALL = (
    'uv pip install -q --no-cache --python python3 --only-binary :all: --target "$target" -r /dev/stdin'
)
_INTO_THE_HOME = f"target=$(python3 -m site --user-site) && {_INSTALL}"
# A rehearsal proves them, and leaves what no reader could save: the font list, and the usual bytecode.
_INTO_A_VOLUME = f"""set -e
target={_DRAFT_PATH}/packages
{_INSTALL}
MPLCONFIGDIR=$target/.fonts PYTHONPATH=$target PYTHONDONTWRITEBYTECODE= python3 -c '
import contextlib, io, ipykernel.kernelapp, matplotlib_inline.backend_inline, pandas
table = pandas.DataFrame([1])
table.to_html(), table.plot().figure.savefig(io.BytesIO())
with contextlib.suppress(ImportError):
    import e2b_charts
'
sync -f "$target"
"""


@dataclass
class _Attempt:
    over: anyio.Event = field(default_factory=anyio.Event)
    failure: RoostError | None = field(default_factory=lambda: Unavailable("the server is shutting down"))


class SharedPackages:
    def __init__(
        self, worker: Worker, workspaces: Workspaces, runtimes: Runtimes, profiles: Profiles, tasks: TaskGroup
    ) -> None:
        self._worker = worker
        self._workspaces = workspaces
        self._runtimes = runtimes
        self._profiles = profiles
        self._tasks = tasks
        self._facilities = worker.copies.facilities
        self._storage = self._facilities.storage
        self._attempts: dict[object, _Attempt] = {}
        self._python = ""

    async def equip(self, runtime: Runtime) -> Runtime:
        """What to make a workspace from in place of `runtime`, once its packages are there."""
        settings = Settings.model_validate(runtime.settings)
        if runtime.name == builtin.INTERPRETER:
            try:
                await anyio.to_thread.run_sync(self._facilities.planner.vet, stand_in(settings))
            except Unsupported:
                return await self._with_them_in_its_home()
        await self.provide(settings)
        return runtime

    async def provide(self, settings: Settings) -> None:
        """Return once they are there, if these settings mount them."""
        mounted = any(
            isinstance(each, VolumeMount) and each.name == PACKAGES_VOLUME for each in settings.mounts
        )
        if not mounted:
            return
        await self._know_python()
        if not await anyio.to_thread.run_sync(self._is_published):
            await self._share(self._fill_the_volume)

    async def provide_at_each_start(self) -> None:
        """For as long as this runs. A sandbox starts without them rather than not at all."""

        async def if_possible(settings: Settings) -> None:
            with suppress(RoostError), anyio.move_on_after(_START_WAITS_S):
                await self.provide(settings)

        self._worker.before_start.append(if_possible)
        try:
            await anyio.sleep_forever()
        finally:
            self._worker.before_start.remove(if_possible)

    async def _learn_python(self) -> None:
        """That of a usual sandbox. If it has an image's, only starting one can tell."""
        config = self._facilities.config
        if "image" in self._facilities.planner.named(config.backend).abilities:
            async with throwaway(self._worker, self._workspaces) as scratch_id:
                await self._workspaces.create_for_setup(
                    scratch_id, builtin.INTERPRETER, Settings(), {}, Head()
                )
                async with self._worker.use(scratch_id) as sandbox:
                    version = (sandbox.environment.toolkit["python"] or "").split(".")
        else:
            version = list(map(str, (await anyio.to_thread.run_sync(find_programs, config)).python.version))
        self._python = ".".join(version[:2])

    async def _know_python(self) -> None:
        if not self._python:
            await self._share(self._learn_python)

    @cached_property
    def _edition(self) -> str:
        """This blocks."""
        recipe = b"".join((_SHIPPED / name).read_bytes() for name in ("requirements.txt", _HOOK))
        return f"{self._python}-{hashlib.sha256(recipe).hexdigest()[:12]}"

    async def _share(self, work: Callable[[], Awaitable[None]]) -> None:
        """Have `work` done once for all who ask meanwhile. It goes on if they leave."""

        async def attempt(own: _Attempt) -> None:
            try:
                await work()
                own.failure = None
            except (RoostError, OSError) as error:
                what = error.message if isinstance(error, RoostError) else error
                own.failure = SetupFailed(
                    f"cannot install {builtin.INTERPRETER}'s packages: {what}", hint=_HINT
                )
                logger.warning("%s", own.failure)
            finally:
                del self._attempts[work]
                own.over.set()

        if (current := self._attempts.get(work)) is None:
            current = self._attempts[work] = _Attempt()
            self._tasks.start_soon(attempt, current)
        await current.over.wait()
        if failure := current.failure:
            raise type(failure)(failure.message, hint=failure.hint)

    async def _fill_the_volume(self) -> None:
        if await anyio.to_thread.run_sync(self._is_published):
            return
        draft = VolumeMount(type="volume", name=new_id(PACKAGES_DRAFT), path=_DRAFT_PATH)
        try:
            async with throwaway(self._worker, self._workspaces) as scratch_id:
                await self._install(scratch_id, _INTO_A_VOLUME, draft)
            await anyio.to_thread.run_sync(self._publish, self._storage.volume(draft.name) / "packages")
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._destroy_drafts)

    async def _with_them_in_its_home(self) -> Runtime:
        await self._know_python()
        name = await anyio.to_thread.run_sync(self._runtime_name)
        with suppress(NotFound):
            return await self._runtimes.get(name)
        await self._share(self._make_a_runtime)
        return await self._runtimes.get(name)

    async def _make_a_runtime(self) -> None:
        async with throwaway(self._worker, self._workspaces) as scratch_id:
            await self._install(scratch_id, _INTO_THE_HOME)
            description = f"{builtin.INTERPRETER}, for a backend without mounts"
            request = NewRuntime(
                name=self._runtime_name(),
                description=description,
                workspace=scratch_id,
                home=True,
                replace=True,
            )
            await self._runtimes.create(request, idempotency_key=None)

    def _runtime_name(self) -> str:
        return f"{builtin.INTERPRETER}-{self._edition}"

    async def _install(self, scratch_id: str, script: str, *mounts: VolumeMount) -> None:
        settings = Settings()
        with suppress(NotFound):
            settings = Settings.model_validate((await self._profiles.get(PROFILE)).settings)
        own = layers.chosen(Settings(mounts=[*settings.mounts, *mounts])) | {"ttl_s": None}
        await self._workspaces.create_for_setup(scratch_id, builtin.INTERPRETER, settings, own, Head())
        requirements = await anyio.Path(_SHIPPED / "requirements.txt").read_text()
        await set_up(
            self._worker, scratch_id, Command(command=script, stdin=requirements, timeout_s=_TIMEOUT_S), _HINT
        )

    def _is_published(self) -> bool:
        return (self._storage.volume(PACKAGES_VOLUME) / self._python).resolve().name == self._edition

    def _publish(self, packages: Path) -> None:
        volume = self._storage.volume(PACKAGES_VOLUME)
        volume.mkdir(exist_ok=True)
        link, new = volume / self._python, volume / ".new"
        in_use = link.resolve()  # by sandboxes that started before this install ended
        for stale in set(volume.iterdir()) - {link, volume / in_use.name, volume / _HOOK}:
            remove(stale)
        packages.rename(volume / self._edition)
        new.write_bytes((_SHIPPED / _HOOK).read_bytes())
        new.chmod(0o644)
        new.replace(volume / _HOOK)
        new.symlink_to(self._edition)
        new.replace(link)

    def _destroy_drafts(self) -> None:
        """Also those that a crash left."""
        for folder in self._storage.volumes():
            if folder.name.startswith(PACKAGES_DRAFT):
                self._storage.destroy_volume(folder.name)
