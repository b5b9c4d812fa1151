"""Which sandboxes live, who is using them, and whether there is room for one more."""

import time

import anyio

from roost.config import Config
from roost.errors import TooManySandboxes
from roost.worker.life import Life
from roost.workspaces.ids import houses_a_plugin

_GLANCE_S = 0.05


class Roster:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.lives: dict[str, Life] = {}
        # The ids of running sandboxes by name, which keeps the database off the path of a warm command.
        self._ids: dict[str, str] = {}
        self._users: dict[str, int] = {}
        self._left_at: dict[str, float] = {}
        self._queue = anyio.Lock(fast_acquire=True)
        self._yielding: set[Life] = set()
        """Each is being stopped for a caller, who has its place."""

    @property
    def demand(self) -> int:
        """How many sandboxes take a place, or wait for one."""
        waiting = len(self._yielding) + self._queue.locked() + self._queue.statistics().tasks_waiting
        return len(self._counted()) + waiting

    def find(self, ref: str) -> Life | None:
        return self.lives.get(self._ids.get(ref, ref))

    def add(self, life: Life) -> None:
        workspace = life.workspace
        self.lives[workspace.id], self._ids[workspace.name] = life, workspace.id
        self._left_at[workspace.id] = time.monotonic()

    def rename(self, old: str, life: Life) -> None:
        self._ids.pop(old, None)
        if life.workspace.id in self.lives:
            self._ids[life.workspace.name] = life.workspace.id

    def remove(self, life: Life) -> None:
        del self.lives[life.workspace.id], self._left_at[life.workspace.id]
        self._ids = {name: each for name, each in self._ids.items() if each != life.workspace.id}

    def enter(self, workspace_id: str) -> None:
        self._users[workspace_id] = self._users.get(workspace_id, 0) + 1
        if life := self.lives.get(workspace_id):
            life.dozing.end()

    def leave(self, workspace_id: str) -> None:
        self._users[workspace_id] -= 1
        if not self._users[workspace_id]:
            del self._users[workspace_id]
        if workspace_id in self.lives:
            self._left_at[workspace_id] = time.monotonic()

    def used_at(self, workspace_id: str) -> float:
        """By the monotonic clock. While it is in use, now."""
        return time.monotonic() if workspace_id in self._users else self._left_at.get(workspace_id, 0)

    async def is_idle(self, life: Life, for_s: float) -> bool:
        """The answer holds until the caller next waits."""
        workspace_id = life.workspace.id

        def unused() -> bool:
            free = life.sandbox is not None and workspace_id not in self._users and life.copy.thawed is None
            return free and time.monotonic() - self.used_at(workspace_id) >= for_s

        if unused() and life.workspace.settings.keep_awake and await life.has_processes():
            if workspace_id in self.lives:
                self._left_at[workspace_id] = time.monotonic()
            return False
        return unused()

    async def make_room(self, *, patient: bool) -> None:
        """Return when there is room, first come first served. The caller must `add` before it next waits."""
        if self._has_room() and not self._queue.locked():
            return
        if life := await self._next_place(patient):
            self._yielding.add(life)
            try:  # outside the queue: a stop can take seconds, which those behind must not wait for
                await life.stop("it was the longest idle, and another needed its place (max_active)")
            finally:
                self._yielding.remove(life)

    async def _next_place(self, patient: bool) -> Life | None:
        """The one whose place the caller is to have; None if there is a free one."""
        with anyio.move_on_after(None if patient else max(self._config.queue_s, _GLANCE_S)):
            async with self._queue:
                while not self._has_room():
                    if life := await self._first_to_go():
                        return life
                    await anyio.sleep(_GLANCE_S)
                return None
        raise TooManySandboxes(
            f"all {self._config.max_active} sandboxes that the server allows (max_active) are in use",
            hint="try again, or stop one",
        )

    def _has_room(self) -> bool:
        return len(self._yielding.union(self._counted())) < self._config.max_active

    def _counted(self) -> list[Life]:
        """A plugin's sandbox takes no place: it never gives one up, and a run that holds one may call it."""
        return [life for workspace_id, life in self.lives.items() if not houses_a_plugin(workspace_id)]

    async def _first_to_go(self) -> Life | None:
        """One that is on its way out already, or else the longest idle."""
        lives = [life for life in self._counted() if life not in self._yielding]
        if leaving := next((life for life in lives if life.ready.is_set() and life.sandbox is None), None):
            return leaving
        for life in sorted(lives, key=lambda life: self.used_at(life.workspace.id)):
            if await self.is_idle(life, 0):
                return life
        return None
