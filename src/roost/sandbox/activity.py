"""Who has been at work in a sandbox since its last checkpoint."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from pydantic import Field

from roost.guest.tree import beneath
from roost.masking import mask
from roost.schema.base import Model
from roost.schema.snapshots import Actor

T = TypeVar("T")

_MAX_CLAIMS = 10_000
_MAX_PROCESSES = 1000
_COMMAND_SHOWN = 200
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
        self._commands: dict[str, str] = {}
        """Masked while they were whole. The guest's are cut short, perhaps inside a secret."""
        self._under_way: dict[object, tuple[str, Actor]] = {}
        self.claims: dict[str, Actor] = {}
        """The paths that were written by name, from the top of the workspace."""
        self.reported = False
        """A command has ended with changes waiting."""

    @property
    def has_changes(self) -> bool:
        """Without this there may still be some."""
        return self.reported or bool(self.claims)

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
        self.reported = False
        self.claims = {path: actor for path, actor in self.claims.items() if claims.get(path) is not actor}

    def started(self, process_id: str, command: str) -> None:
        _remember(self._commands, process_id, mask(command)[:_COMMAND_SHOWN])
        if actor := _acting.get():
            _remember(self._starters, process_id, actor)

    def actor_of(self, suspect: Suspect) -> Actor:
        actor = _recall(self._starters, suspect.id) or Actor(via="terminal" if suspect.terminal else "api")
        command = mask(_recall(self._commands, suspect.id) or suspect.command)
        return actor.model_copy(update={"process_id": suspect.id, "command": command})


def _remember(known: dict[str, T], process_id: str, value: T) -> None:
    known[process_id] = value
    if len(known) > _MAX_PROCESSES:
        del known[next(iter(known))]


def _recall(known: dict[str, T], process_id: str) -> T | None:
    if (value := known.pop(process_id, None)) is not None:
        known[process_id] = value  # so that those which live long are forgotten last
    return value
