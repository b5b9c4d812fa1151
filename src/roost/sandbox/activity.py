"""Who has been at work in a sandbox since its last checkpoint."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pydantic import Field

from roost.guest.tree import beneath
from roost.masking import mask_clipped
from roost.schema.base import Model
from roost.schema.snapshots import Actor

_MAX_CLAIMS = 10_000
_MAX_PROCESSES = 1000
_API = Actor(via="api")

_acting: ContextVar[Actor | None] = ContextVar("acting", default=None)


@contextmanager
def acting(actor: Actor) -> Iterator[None]:
    """Whatever this task writes or starts in a sandbox meanwhile is `actor`'s doing."""
    token = _acting.set(actor)
    try:
        yield
    finally:
        _acting.reset(token)


def current_actor() -> Actor | None:
    return _acting.get()


class Suspect(Model):
    """A command that was alive while files changed."""

    id: str = Field(max_length=64)
    command: str = Field(max_length=2000)
    terminal: bool
    awaited: bool
    """It was in the foreground."""
    stirred: bool
    """It has written something, somewhere, or started another process."""
    running: bool


class Activity:
    def __init__(self, root: str) -> None:
        self._root = root
        self._starters: dict[str, Actor] = {}
        self._under_way: dict[object, tuple[str, Actor]] = {}
        self.claims: dict[str, Actor] = {}
        """The paths that were written by name, from the top of the workspace."""

    @contextmanager
    def writing(self, path: str) -> Iterator[None]:
        """A checkpoint may see a write before its writer has heard that it is done."""
        place = posixpath.relpath(posixpath.join(self._root, path), self._root)
        self._under_way[key := object()] = (place, _acting.get() or _API)
        try:
            yield
        finally:
            del self._under_way[key]

    def latest_claims(self) -> dict[str, Actor]:
        """With the writes that are under way. Any thread may ask."""
        return dict(list(self._under_way.values())) | self.claims

    def wrote(self, path: str) -> None:
        if beneath(path, self._root) and len(self.claims) < _MAX_CLAIMS:
            self.claims[path[len(self._root) + 1 :]] = (_acting.get() or _API).model_copy()

    def settle(self, claims: dict[str, Actor]) -> None:
        """A checkpoint has accounted for these."""
        self.claims = {path: actor for path, actor in self.claims.items() if claims.get(path) is not actor}

    def started(self, process_id: str) -> None:
        if actor := _acting.get():
            self._starters[process_id] = actor
            if len(self._starters) > _MAX_PROCESSES:
                del self._starters[next(iter(self._starters))]

    def actor_of(self, suspect: Suspect) -> Actor:
        if starter := self._starters.pop(suspect.id, None):
            self._starters[suspect.id] = starter  # so that those which live long are forgotten last
        actor = starter or Actor(via="terminal" if suspect.terminal else "api")
        return actor.model_copy(update={"process_id": suspect.id, "command": mask_clipped(suspect.command)})
