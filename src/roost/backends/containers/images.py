"""From an image's name to one that the engine has, and that the guest can run in."""

import platform
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from weakref import WeakValueDictionary

import anyio

from roost.backends.base import SandboxPlan
from roost.backends.containers import portable, recipe, survey
from roost.backends.containers.engine import Advance, Builder, Engine, Image
from roost.backends.containers.recipe import Recipe
from roost.backends.containers.survey import Survey
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import Forbidden, SandboxFailed, Unsupported
from roost.schema.limits import Limits
from roost.schema.sandboxes import User
from roost.schema.settings import Settings
from roost.schema.snapshots import Progress, Task

_TELL_EVERY_S = 0.5


def choose_image(config: Config, wanted: str | None, usual: str | None, backend: str) -> str:
    allowed = config.allowed_images
    if wanted and wanted != usual and not any(fnmatchcase(wanted, each) for each in allowed):
        raise Forbidden(
            f"the image {wanted} is not among those allowed ({', '.join(allowed) or 'only the default'})",
            hint="add it to allowed_images in roost.toml, or to ROOST_ALLOWED_IMAGES",
        )
    if name := wanted or usual:
        return name
    raise Unsupported(
        f"no image is named, and {backend} cannot build the toolkit image",
        hint="set image, for the workspace or the server",
    )


class Images:
    def __init__(self, engine: Engine, config: Config, toolkit: Toolkit, user: User) -> None:
        self._config = config
        variants = (False, True) if isinstance(engine, Builder) else ()
        self._own = {desktop: recipe.image_name(config, desktop=desktop) for desktop in variants}
        self._engine = engine
        self._toolkit = toolkit
        self._user = user
        self._surveys: dict[tuple[str, str], Survey] = {}
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    def choose(self, settings: Settings) -> str:
        usual = self._config.image or self._own.get(settings.desktop)
        return choose_image(self._config, settings.image, usual, self._engine.name)

    async def get(self, name: str, limits: Limits, plan: SandboxPlan | None) -> Survey:
        """The engine is asked each time, since someone may have removed the image or moved its tag."""
        image = await self._engine.find(name) or await self._obtain(name, plan)
        async with self._turn(image.digest):
            if (key := (name, image.digest)) not in self._surveys:
                self._surveys[key] = await self._survey(image, limits)
        return self._surveys[key]

    async def _obtain(self, name: str, plan: SandboxPlan | None) -> Image:
        engine = self._engine
        if name in self._own.values() and isinstance(engine, Builder):
            with _awaiting("build", name, plan) as advance:
                async with self._turn(name):
                    if not await engine.find(name):
                        order = await anyio.to_thread.run_sync(
                            Recipe.of, self._config, name == self._own[True]
                        )
                        await engine.build(name, order, advance)
        else:
            with _awaiting("pull", name, plan) as advance:
                await engine.pull(name, advance)
        if image := await engine.find(name):
            return image
        raise SandboxFailed(f"{name} has come, and yet {engine.name} does not have it", hint="try again")

    async def _survey(self, image: Image, limits: Limits) -> Survey:
        async def look() -> Survey:
            return await survey.take(self._engine, image, self._toolkit.folder, self._user, limits)

        found = await look()
        can_lend = sys.platform == "linux" and image.machine == platform.machine()
        if can_lend and not (found.python and found.versions["rg"]):
            async with self._turn("portable"):
                await anyio.to_thread.run_sync(portable.provide, self._toolkit)
            found = await look()
        if found.python is None:
            raise SandboxFailed(
                f"{image.name} has no Python for the guest, and this machine's does not run in it",
                hint=survey.NEEDS,
            )
        return found

    def _turn(self, key: str) -> anyio.Lock:
        return self._turns.setdefault(key, anyio.Lock(fast_acquire=True))


@contextmanager
def _awaiting(task: Task, name: str, plan: SandboxPlan | None) -> Iterator[Advance]:
    if plan is None:
        yield lambda *_: None
        return
    with plan.waiting(f"the {task} of {name}"), _telling(task, plan.on_progress) as advance:
        yield advance


@contextmanager
def _telling(task: Task, on_progress: Callable[[Progress], None]) -> Iterator[Advance]:
    latest, told_at = Progress(task=task, done=0, total=None), time.monotonic()

    def advance(done: int, total: int | None) -> None:
        nonlocal latest, told_at
        latest = Progress(task=task, done=done, total=total)
        if time.monotonic() > told_at + _TELL_EVERY_S:
            told_at = time.monotonic()
            on_progress(latest)

    on_progress(latest)
    try:
        yield advance
    finally:
        on_progress(latest.model_copy(update={"finished": True}))
