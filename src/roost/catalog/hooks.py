"""`hooks/*.yaml`."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, get_args

from roost.catalog.actions import named
from roost.catalog.documents import Broken, load
from roost.catalog.shapes import Description, Lower, Names, Report, Shape, folded, line_of, suggestion
from roost.schema.hooks import Hook, HookEvent

HARNESS_EVENTS: dict[str, HookEvent] = {
    "before_tool_dispatch": "before_tool",
    "after_tool_dispatch": "after_tool",
    "before_context_build": "before_model",
    "after_context_build": "before_model",
    "before_model_call": "before_model",
    "after_model_call": "after_model",
    "before_context_compact": "before_compaction",
    "after_context_compact": "after_compaction",
    "run_completed": "run_end",
    "run_failed": "run_end",
}
_SPELLINGS = {folded(name): name for name in (*get_args(HookEvent), *HARNESS_EVENTS)}


class DeclaredHook(Hook):
    spelt: tuple[str, ...]
    """Its events as the file names them. One that has Open Agent Harness's name is told of in those terms."""
    capabilities: frozenset[str] | None
    """What it may rewrite, in Open Agent Harness's words. None is everything."""


class _Handler(Shape):
    tolerated = ("prompt", "model_ref", "agent", "task")

    type: Annotated[str, Lower] | None = None
    command: Any = None
    cwd: Any = None
    environment: Any = None
    url: Any = None
    method: str | None = None
    headers: Any = None
    timeout_seconds: Any = None


class _HookFile(Shape):
    name: str
    description: Description = ""
    events: Names
    matcher: str | None = None
    handler: _Handler
    capabilities: Names | None = None


def read_hook(report: Report) -> DeclaredHook:
    document = load(report.text()) or {}
    given = report.fit(_HookFile, named(document, PurePosixPath(report.source.path).stem), written=document)
    spelt = tuple(dict.fromkeys(map(_event, given.events)))
    handler = {key: value for key, value in dict(given.handler).items() if value is not None}
    handler.setdefault("type", "http" if "url" in handler else "command")
    if "method" in handler:
        handler["method"] = handler["method"].upper()
    capabilities = given.capabilities or [] if report.source.foreign else given.capabilities
    values = {
        "name": given.name,
        "description": given.description,
        "events": list(dict.fromkeys(HARNESS_EVENTS.get(name, name) for name in spelt)),
        "matcher": given.matcher and _without_scopes(given.matcher),
        "handler": handler,
        "spelt": spelt,
        "capabilities": None if capabilities is None else frozenset(map(str.lower, capabilities)),
    }
    return report.fit(DeclaredHook, values, written=document)


def _event(name: str) -> str:
    if event := _SPELLINGS.get(folded(name)):
        return event
    raise Broken(f"there is no event {name[:80]!r}{suggestion(name, get_args(HookEvent))}", line_of(name))


def _without_scopes(matcher: str) -> str:
    """Open Agent Harness matches `workspace/NAME` and `platform/NAME`. Any model may stand for the second."""
    return re.sub(r"\bplatform/[\w-]*", ".*", matcher).replace("workspace/", "").replace(".*.*", ".*")
