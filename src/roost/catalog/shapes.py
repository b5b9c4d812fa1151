"""From a document to typed values, with a word on whatever does not fit."""

import difflib
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo, model_validator

from roost.catalog.documents import Broken, load
from roost.catalog.sources import Source
from roost.schema.base import Model
from roost.schema.catalog import Problem

M = TypeVar("M", bound=BaseModel)

_MAX_PROBLEMS = 20
_VARIABLE = re.compile(r"\$\{env\.([^}\s]{1,256})\}")
_MAX_EXPANDED = 32_000


class Budget:
    """The CPU time that one thread may spend on a catalog. Files that are each within bounds still add up."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._began: float | None = None

    @property
    def spent(self) -> bool:
        if self._began is None:
            self._began = time.thread_time()
        return time.thread_time() - self._began > self._seconds


class Report:
    """One file, and what is wrong with it."""

    def __init__(self, source: Source, budget: Budget) -> None:
        self.source = source
        self._budget = budget
        self.problems: list[Problem] = []

    @property
    def full(self) -> bool:
        return len(self.problems) >= _MAX_PROBLEMS or self._budget.spent

    def warn(self, message: str, at: object = None) -> None:
        if not self.full:
            self._add("warning", message, line_of(at))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """What is broken inside this block is reported, and ends only the block."""
        try:
            yield
        except Broken as broken:
            if len(self.problems) < 2 * _MAX_PROBLEMS:
                self._add("error", broken.message, broken.line)

    def text(self) -> str:
        if self._budget.spent:
            raise Broken("the files before it took too long to read")
        try:
            return self.source.text()
        except ValueError as error:
            raise Broken(str(error)) from None

    def read(self, shape: type[M]) -> M:
        return self.fit(shape, load(self.text()) or {})

    def fit(self, shape: type[M], values: Any, *, written: Any = None) -> M:
        """`written` is the part of the document that `values` came from, if they are not that part."""
        try:
            return shape.model_validate(values, context=self)
        except ValidationError as error:
            finding = error.errors()[0]
            place = ".".join(str(part)[:80] for part in finding["loc"])
            message = finding["msg"].removeprefix("Value error, ")
            if finding["type"] in ("model_type", "dict_type"):
                message = "must be lines of `key: value`"
            line = _locate(written or values, finding["loc"])
            raise Broken(f"{place}: {message}" if place else message, line) from None

    def _add(self, level: Literal["error", "warning"], message: str, line: int | None) -> None:
        self.problems.append(Problem(path=self.source.path, line=line, message=message[:1000], level=level))


class Shape(Model):
    """A mapping in a file. Its keys may be in any case, and those that are unknown only warn."""

    tolerated: ClassVar[tuple[str, ...]] = ()
    """Keys that have a meaning elsewhere, and none here."""
    guarding: ClassVar[tuple[str, ...]] = ()
    """Keys that restrict. To ignore a misspelt one would lift the restriction, so that is an error."""
    mistaken: ClassVar[Mapping[str, str]] = {}
    """Keys that restrict in other programs' files, or in another place, with the advice to give."""

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, values: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, dict) or not isinstance(report := info.context, Report):
            return values
        known = {folded(name): name for name in (*cls.model_fields, *cls.tolerated)}
        respelt = {}
        for key, value in values.items():
            if (name := known.get(folded(key))) in respelt:
                raise Broken(f"{name} is given twice", line_of(key))
            if name:
                respelt[name] = value
            elif other := nearest(key, cls.mistaken, 0.9):
                raise Broken(f"unknown key {key[:80]!r}; {cls.mistaken[other]}", line_of(key))
            elif nearest(key, cls.guarding):
                raise Broken(f"unknown key {key[:80]!r}{suggestion(key, cls.guarding)}", line_of(key))
            elif not report.full:
                report.warn(f"unknown key {key[:80]!r} is ignored{suggestion(key, cls.model_fields)}", key)
        return {name: value for name, value in respelt.items() if value is not None or name in cls.guarding}


def folded(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.lower())


def nearest(name: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    spellings = {folded(each): each for each in known}
    found = difflib.get_close_matches(folded(name[:80]), spellings, n=1, cutoff=cutoff)
    return spellings[found[0]] if found else None


def suggestion(name: str, known: Iterable[str]) -> str:
    return f"; did you mean {near}?" if (near := nearest(name, known, 0.6)) else ""


def line_of(node: object) -> int | None:
    while isinstance(node, dict | list) and node:
        node = next(iter(node))
    return getattr(node, "line", None)


def expand(text: str, env: Mapping[str, str]) -> str:
    """`text` with each `${env.NAME}` filled in. Raises ValueError."""
    room = _MAX_EXPANDED

    def value(found: re.Match[str]) -> str:
        nonlocal room
        if found[1] not in env:
            raise ValueError(f"the workspace's env setting has no {found[1]}")
        if (room := room - len(env[found[1]])) < 0:
            raise ValueError("its variables are too long together")
        return env[found[1]]

    return _VARIABLE.sub(value, text)


def _locate(node: Any, place: Iterable[int | str]) -> int | None:
    line = line_of(node)
    for part in place:
        if isinstance(node, dict):
            if key := next((key for key in node if folded(key) == folded(str(part))), None):
                line, node = line_of(key) or line, node[key]
        elif isinstance(node, list) and isinstance(part, int) and part < len(node):
            node = node[part]
            line = line_of(node) or line
    return line


def listed(value: Any) -> list[Any]:
    """Names as a list, or on one line with commas. Those of a list remember their lines."""
    if value is None or isinstance(value, str):
        return [name.strip() for name in (value or "").split(",") if name.strip()]
    if not isinstance(value, list) or not all(isinstance(name, str | None) for name in value):
        raise ValueError("must be a list of names")
    return [name for name in value if name]


Names = Annotated[list[Any], Field(max_length=200), BeforeValidator(listed)]
Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Description = Annotated[
    str, BeforeValidator(lambda text: text.strip()[:2000] if isinstance(text, str) else text)
]
