"""`plugin.yaml`."""

from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, Field

from roost.catalog.documents import Broken, load, typed
from roost.catalog.shapes import Budget, Description, Names, Report, Shape, suggestion
from roost.catalog.sources import MAX_BYTES, Source
from roost.errors import InvalidRequest
from roost.extensions import packages
from roost.extensions.plugins.configuration import vetted_schema
from roost.schema.base import matching
from roost.schema.commands import CommandLine
from roost.schema.events import Event
from roost.schema.plugins import PluginName
from roost.store import trees
from roost.store.store import Store

FILE = "plugin.yaml"

# The tools that Roost itself calls. No agent may, or it could forge an event or share a document.
ON_EVENT, FORGET = "on_event", "forget"
INGEST, SEARCH, LIST, DELETE = "ingest", "search", "list_documents", "delete_document"
_KNOWLEDGE = (INGEST, SEARCH, LIST, DELETE, FORGET)

_EVENT_TYPES = [each.model_fields["type"].default for each in get_args(get_args(Event)[0])]
_PARSING_S = 5
_HINT = "nothing was installed"


def _heard(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if not any(fnmatchcase(each, pattern) for each in _EVENT_TYPES):
            raise ValueError(f"there is no event {pattern[:80]!r}{suggestion(pattern, _EVENT_TYPES)}")
    return [*map(str, patterns)]


class Manifest(Shape):
    name: PluginName
    version: Annotated[str, matching(r"\S{1,64}", "must be one word, such as 1.0")]
    description: Description = ""
    setup: CommandLine | None = None
    command: CommandLine
    timeout_s: float = Field(120, gt=0, le=86400)
    config: dict[str, Any] = Field(default_factory=dict)
    events: Annotated[Names, AfterValidator(_heard)] = Field(default_factory=list)
    tools: Names = Field(default_factory=list)
    knowledge: bool = False

    @cached_property
    def event_types(self) -> frozenset[str]:
        return frozenset(
            each for each in _EVENT_TYPES if any(fnmatchcase(each, glob) for glob in self.events)
        )

    @property
    def duties(self) -> list[str]:
        """The tools that it must have for Roost to call."""
        return [*([ON_EVENT] if self.events else []), *(_KNOWLEDGE if self.knowledge else ())]


def find_plugin(store: Store, package: trees.Id) -> tuple[trees.Id, Manifest]:
    """The one folder that has a manifest, since archives often wrap theirs in another. This blocks."""
    found = dict(islice(packages.folders_with(store, package, FILE), 5))
    if not found:
        raise InvalidRequest(f"there is no {FILE} in it", hint="name the folder that holds one")
    if len(found) > 1:
        names = ", ".join(map(trees.shown, found))
        raise InvalidRequest(f"it holds several plugins: {names}", hint="name the folder of one")
    [tree] = found.values()
    file = packages.find_file(store, tree, FILE)
    if not file or file.size > MAX_BYTES:
        raise InvalidRequest(f"{FILE} is over 1 MiB", hint=_HINT)
    return tree, parse(packages.content(store, file))


def parse(data: bytes) -> Manifest:
    """A key that is unknown is an error: a misspelt `events` would lose them all in silence."""
    report = Report(Source(FILE, data), Budget(_PARSING_S))
    with report.attempt():
        manifest = _read(report)
    if report.problems:
        faults = "; ".join(str(each).replace(" is ignored", "") for each in report.problems)
        raise InvalidRequest(faults, hint=_HINT)
    return manifest


def _read(report: Report) -> Manifest:
    given = report.fit(Manifest, load(report.text()) or {})
    if kept := {*given.tools} & {*given.duties, FORGET}:
        raise Broken(f"tools: {min(kept)} is for Roost to call, and cannot be offered to agents")
    try:
        schema = vetted_schema({str(key): typed(value) for key, value in given.config.items()})
    except ValueError as error:
        raise Broken(f"config: {error}") from None
    return given.model_copy(update={"config": schema, "tools": [*map(str, given.tools)]})
