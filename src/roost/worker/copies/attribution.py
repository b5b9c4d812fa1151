"""Who changed which files.

inotify does not say. But a file that was written by name is its writer's, and the rest are put down to the
commands that were alive meanwhile: first those that someone was waiting for or typing into, then the others.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from roost.sandbox.activity import Activity, Suspect
from roost.schema.snapshots import Actor, ChangedFile
from roost.store import trees
from roost.store.changes import changes
from roost.store.editor import graft
from roost.store.trees import Id, Trees
from roost.store.writer import Writer
from roost.workspaces.footprints import Footprint

OUTSIDE = Actor(via="outside")

_LISTED = 200
_MAX_ACTORS = 20


@dataclass(frozen=True)
class Blame:
    claims: Mapping[bytes, Actor]
    others: Sequence[Actor]
    """Those who may have changed any path that is not claimed."""
    firm: bool
    """Otherwise the others are a guess, which is good enough for a run only if it is alone and not over."""

    def of(self, path: bytes) -> Sequence[Actor]:
        while self.claims:
            if claimant := self.claims.get(path):
                return [claimant]
            if not path:
                break
            path = trees.split(path)[0]
        return self.others


@dataclass
class Account:
    changed: int = 0
    files: list[ChangedFile] = field(default_factory=list)
    actors: list[Actor] = field(default_factory=list)
    runs: set[str] = field(default_factory=set)
    """Those with a hand in any of the changes."""


def blame(
    claims: Mapping[str, Actor],
    activity: Activity | None,
    suspects: Sequence[Suspect],
    *,
    attached: bool,
    interrupted: Sequence[Actor],
    ending: Actor | None,
) -> Blame:
    by_path = {path.encode(): actor for path, actor in claims.items()}
    actors = [(each.awaited, activity.actor_of(each)) for each in suspects] if activity else []
    if awaited := [actor for is_awaited, actor in actors if is_awaited]:
        return Blame(by_path, awaited[-_MAX_ACTORS:], firm=True)
    if interrupted:
        return Blame(by_path, [*interrupted, OUTSIDE], firm=True)
    background = [actor for _, actor in actors][-_MAX_ACTORS:]
    return Blame(
        by_path, [*background, OUTSIDE] if attached else background or [ending or OUTSIDE], firm=False
    )


def account(source: Trees, before: Id, after: Id, culprits: Blame) -> Account:
    found, places = Account(), dict[Actor, int]()
    for change in changes(source, before, after):
        if change.incidental:
            continue
        actors = culprits.of(change.path)
        found.changed += 1
        found.runs.update(actor.run_id for actor in actors if actor.run_id)
        if len(found.files) < _LISTED:
            by = [places.setdefault(actor, len(places)) for actor in actors]
            found.files.append(ChangedFile(path=trees.shown(change.path), change=change.word, by=by))
    found.actors = list(places)
    return found


def footprints(
    writer: Writer, before: Id, after: Id, culprits: Blame, runs: set[str]
) -> Iterator[tuple[str, Footprint, bool]]:
    """Each run's part of the change, and whether that is firm."""
    suspected = {actor.run_id for actor in culprits.others}
    for run_id in runs:
        own = [path for path, actor in culprits.claims.items() if actor.run_id == run_id]
        if run_id in suspected and (culprits.firm or len(suspected) == 1):
            foreign = culprits.claims.keys() - own
            start = graft(writer, before, after, foreign) if foreign else before
            yield run_id, Footprint(start, after, shared=len(suspected) > 1), culprits.firm or bool(own)
        elif own:
            yield run_id, Footprint(before, graft(writer, before, after, own), shared=False), True
