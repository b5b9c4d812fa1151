"""Who changed which files.

inotify does not say. But a file that was written by name is its writer's, and the rest are put down to the
commands that were at work meanwhile: waited for, typed into, or seen to write something.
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
    """Otherwise the others are a guess, which is good enough for a run only while it goes on."""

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
    at_work = [each for each in suspects if each.awaited or each.stirred] or suspects
    actors = [activity.actor_of(each) for each in at_work[-_MAX_ACTORS:]] if activity else []
    if any(each.awaited for each in suspects):
        return Blame(by_path, actors, firm=True)
    if interrupted:
        return Blame(by_path, [*interrupted, OUTSIDE], firm=True)
    if attached:
        return Blame(
            by_path, [*(actors if any(each.stirred for each in suspects) else []), OUTSIDE], firm=False
        )
    return Blame(by_path, actors or [ending or OUTSIDE], firm=False)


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
        start, shared = before, len(suspected) > 1
        if own and (shared or run_id not in suspected):
            start = graft(writer, before, after, own)
            yield run_id, Footprint(before, start, shared=False), True
        if run_id in suspected:
            if foreign := culprits.claims.keys() - own:
                start = graft(writer, start, after, foreign)
            yield run_id, Footprint(start, after, shared), culprits.firm or bool(own and not shared)
