"""From an image's name to one that the engine has, and that the guest can run in."""

import platform
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

import anyio

from roost.backends.containers import portable, survey
from roost.backends.containers.engine import Advance, Engine, Image
from roost.backends.containers.survey import Survey
from roost.backends.toolkit import Toolkit
from roost.errors import SandboxFailed
from roost.schema.limits import Limits
from roost.schema.sandboxes import User
from roost.schema.snapshots import Progress, Task

_TELL_EVERY_S = 0.5


class Images:
    def __init__(self, engine: Engine, toolkit: Toolkit, user: User) -> None:
        self._engine = engine
        self._toolkit = toolkit
        self._user = user
        self._surveys: dict[tuple[str, str], Survey] = {}
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    async def get(self, name: str, limits: Limits, on_progress: Callable[[Progress], None]) -> Survey:
        """The engine is asked each time, since someone may have removed the image or moved its tag."""
        image = await self._engine.find(name) or await self._pull(name, on_progress)
        async with self._turn(image.digest):
            if (key := (name, image.digest)) not in self._surveys:
                self._surveys[key] = await self._survey(image, limits)
        return self._surveys[key]

    async def _pull(self, name: str, on_progress: Callable[[Progress], None]) -> Image:
        with _telling("pull", on_progress) as advance:
            await self._engine.pull(name, advance)
        if image := await self._engine.find(name):
            return image
        raise SandboxFailed(f"{name} was pulled, but {self._engine.name} does not have it", hint="try again")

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
