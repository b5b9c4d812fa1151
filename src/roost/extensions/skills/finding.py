"""The skills in a package: one at its top, one in a folder, or several at any depth."""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from roost.catalog.documents import Broken
from roost.catalog.shapes import Budget, Report
from roost.catalog.skills import FILE, DeclaredSkill, read_skill
from roost.catalog.sources import MAX_BYTES, Source
from roost.errors import InvalidRequest, TooLarge
from roost.extensions.packages import content, find_file, folders_with
from roost.schema.catalog import Problem
from roost.store import trees
from roost.store.store import Store
from roost.store.trees import Id, Symlink, Totals

_MAX_SKILLS = 500
# Every sandbox that binds a skill gets a copy at its start.
_MAX_MB = 64
_MAX_ENTRIES = 10_000
_BUDGET_S = 20
_ERRORS_SHOWN = 5
_MAX_STRAYS = 20


@dataclass(frozen=True)
class Found:
    declared: DeclaredSkill
    tree: Id
    totals: Totals


def find_skills(store: Store, package: Id) -> tuple[list[Found], list[Problem]]:
    """With the warnings. Raises unless there is a skill and all are sound. This blocks."""
    folders = dict(islice(folders_with(store, package, FILE), _MAX_SKILLS + 1))
    if len(folders) > _MAX_SKILLS:
        raise TooLarge(f"it holds over {_MAX_SKILLS} skills", hint="install a folder of it at a time")
    problems = list(islice(_stray_links(store, package, folders), _MAX_STRAYS))
    if not folders:
        raise InvalidRequest(
            f"it holds no {FILE}" + "".join(f"; {each}" for each in problems[:1]),
            hint="a skill is a folder with that file at its top",
        )
    found: dict[str, Found] = {}
    budget = Budget(_BUDGET_S)
    for path, tree in folders.items():
        report = Report(_source(store, path, tree), budget)
        with report.attempt():
            skill = Found(read_skill(report), tree, _measured(store, tree))
            if (first := found.setdefault(skill.declared.name, skill)).tree != tree:
                raise Broken(f"{first.declared.path} has the name {first.declared.name} too")
        problems += report.problems
    if errors := [str(each) for each in problems if each.level == "error"]:
        raise InvalidRequest("; ".join(errors[:_ERRORS_SHOWN]), hint="nothing was installed")
    return list(found.values()), problems


def _source(store: Store, folder: bytes, tree: Id) -> Source:
    path, file = trees.shown(trees.join(folder, FILE.encode())), find_file(store, tree, FILE)
    assert file
    if file.size > MAX_BYTES:
        return Source(path, problem=f"it has {file.size:,} bytes, and the limit is {MAX_BYTES:,}")
    return Source(path, content(store, file))


def _measured(store: Store, tree: Id) -> Totals:
    totals = trees.totals(store.tree(tree))
    if totals.size > _MAX_MB * 2**20 or totals.entries > _MAX_ENTRIES:
        raise Broken(f"its folder holds over {_MAX_MB} MiB or over {_MAX_ENTRIES:,} entries")
    return totals


def _stray_links(store: Store, package: Id, folders: Collection[bytes]) -> Iterator[Problem]:
    """Those that leave their skill; or that leave the package, and so may stand for a skill."""
    for path, entry in store.walk(package):
        if isinstance(entry, Symlink):
            top = next((folder for folder in folders if trees.within(path, folder)), b"")
            inner = posixpath.dirname(path[len(top) :].lstrip(b"/"))
            if posixpath.normpath(posixpath.join(inner, entry.target)).split(b"/")[0] in (b"", b".."):
                message = "it is a symlink, and what it leads to is not installed with it"
                yield Problem(path=trees.shown(path), message=message, level="warning")
