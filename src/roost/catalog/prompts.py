"""`prompts.yaml`: the base prompt, additions for certain models, and the order of the segments."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import Field, model_validator

from roost.catalog.documents import Broken
from roost.catalog.instructions import MAX_CHARACTERS
from roost.catalog.shapes import Names, Report, Shape, folded, suggestion
from roost.schema.base import SandboxPath

# What changes most often comes last, since providers cache a prompt's start.
SEGMENTS = (
    "base",
    "llm_optimized",
    "agent",
    "agent_switches",
    "subagents",
    "skills",
    "actions",
    "environment",
    "instructions",
    "memory",
)
_ALWAYS = ("environment", "memory")
_SPELLINGS = {folded(name): name for name in SEGMENTS} | {folded("project_agents_md"): "instructions"}


@dataclass(frozen=True)
class Prompts:
    base: str | None = None
    for_providers: Mapping[str, str] = field(default_factory=dict)
    for_models: Mapping[str, str] = field(default_factory=dict)
    order: tuple[str, ...] = SEGMENTS


class _Text(Shape):
    inline: str | None = None
    file: SandboxPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _just_text(cls, value: Any) -> Any:
        return {"inline": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.inline is None) == (self.file is None):
            raise ValueError("takes either inline or file")
        return self


class _Additions(Shape):
    providers: dict[str, _Text] = Field(default_factory=dict, max_length=32)
    models: dict[str, _Text] = Field(default_factory=dict, max_length=32)


class _Compose(Shape):
    tolerated = ("include_environment",)

    order: Names | None = None


class PromptsFile(Shape):
    base: _Text | None = None
    llm_optimized: _Additions = Field(default_factory=_Additions)
    compose: _Compose = Field(default_factory=_Compose)


def read_prompts(given: PromptsFile, report: Report, read: Callable[[str], str]) -> Prompts:
    """`read` gives a file's text, or raises ValueError."""

    def text(source: _Text) -> str:
        try:
            found = source.inline or "" if source.file is None else read(normal(source.file))
        except ValueError as error:
            raise Broken(f"cannot use {source.file}: {error}") from None
        if len(found) > MAX_CHARACTERS:
            raise Broken(f"a prompt has {len(found):,} characters, and the limit is {MAX_CHARACTERS:,}")
        return found.strip()

    return Prompts(
        text(given.base) if given.base else None,
        {name.lower(): text(source) for name, source in given.llm_optimized.providers.items()},
        {name: text(source) for name, source in given.llm_optimized.models.items()},
        SEGMENTS if given.compose.order is None else _order(given.compose.order, report),
    )


def files_of(given: PromptsFile) -> list[str]:
    texts = [given.base, *given.llm_optimized.providers.values(), *given.llm_optimized.models.values()]
    return [normal(each.file) for each in texts if each and each.file]


def normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _order(names: list[str], report: Report) -> tuple[str, ...]:
    order = []
    for name in names:
        if segment := _SPELLINGS.get(folded(name)):
            order.append(segment)
        elif not report.full:
            report.warn(f"there is no segment {name[:80]!r}{suggestion(name, SEGMENTS)}", name)
    return tuple(dict.fromkeys([*order, *_ALWAYS]))
