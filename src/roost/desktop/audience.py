"""The people at a desktop: who is looking, and whether one of them has taken control."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime

import anyio

from roost.errors import Busy, NotFound
from roost.schema.base import new_id, now, printable
from roost.schema.desktop import Viewer
from roost.schema.events import DesktopControlled, DesktopViewed, Event

MAX_VIEWERS = 16
ABANDONED_S = 300
"""Control that nobody has watched over for this long goes back to an agent that waits for it."""


class Audience:
    def __init__(self, workspace_id: str, emit: Callable[[Event], None]) -> None:
        self._workspace_id = workspace_id
        self._emit = emit
        self._viewers: dict[Viewer, anyio.CancelScope] = {}
        self.controlled_since: datetime | None = None
        self._handed_back = anyio.Event()
        self._seen_at = 0.0
        self._turn = anyio.Lock()

    @property
    def viewers(self) -> list[Viewer]:
        return [viewer for viewer, scope in self._viewers.items() if not scope.cancel_called]

    @contextmanager
    def admit(self, token_id: str | None, user_agent: str) -> Iterator[None]:
        """`dismiss` ends the block."""
        if len(self._viewers) >= MAX_VIEWERS:
            raise Busy(f"the desktop has {MAX_VIEWERS} viewers, its limit", hint="close some of them")
        viewer = Viewer(
            id=new_id("v"), connected_at=now(), token_id=token_id, user_agent=printable(user_agent[:200])
        )
        self._emit(DesktopViewed(workspace_id=self._workspace_id, viewer=viewer, connected=True))
        try:
            with anyio.CancelScope() as self._viewers[viewer]:
                yield
        finally:
            del self._viewers[viewer]
            self._seen_at = anyio.current_time()
            self._emit(DesktopViewed(workspace_id=self._workspace_id, viewer=viewer, connected=False))

    def dismiss(self, viewer_id: str | None) -> None:
        """None stands for all."""
        chosen = [viewer for viewer in self.viewers if viewer_id in (None, viewer.id)]
        if viewer_id is not None and not chosen:
            raise NotFound(f"the desktop has no viewer {viewer_id[:100]!r}", hint="it may have left already")
        for viewer in chosen:
            self._viewers[viewer].cancel()

    def take_control(self) -> None:
        self._seen_at = anyio.current_time()
        if self.controlled_since is None:
            self.controlled_since, self._handed_back = now(), anyio.Event()
            self._emit(DesktopControlled(workspace_id=self._workspace_id, by="person"))

    def hand_back(self) -> None:
        if self.controlled_since is not None:
            self.controlled_since = None
            self._handed_back.set()
            self._emit(DesktopControlled(workspace_id=self._workspace_id, by="agent"))

    @asynccontextmanager
    async def agents_turn(self) -> AsyncIterator[bool]:
        """For input, which goes in one action at a time. Says whether it was held for a person."""
        held = self.controlled_since is not None
        async with self._turn:
            while self.controlled_since is not None:
                held = True
                if self._viewers:
                    self._seen_at = anyio.current_time()
                elif anyio.current_time() >= self._seen_at + ABANDONED_S:
                    self.hand_back()
                with anyio.CancelScope(deadline=self._seen_at + ABANDONED_S):
                    await self._handed_back.wait()
            yield held
