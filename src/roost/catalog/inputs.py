"""Checking an action's input. Its JSON Schema is hostile: it may fetch nothing, and gets little time."""

import json
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic import JsonValue
from referencing import Registry
from referencing.exceptions import Unresolvable

from roost.schema.regexes import searcher

_BUDGET_S = 0.25
_MAX_PATTERNS = 32
_UNBOUNDED = ("patternProperties", "unevaluatedProperties", "unevaluatedItems")
"""The library matches or recurses for these where no budget reaches."""
_deadline: ContextVar[float] = ContextVar("deadline")


class _TooSlow(Exception):
    pass


class InputSchema:
    def __init__(self, schema: dict[str, JsonValue]) -> None:
        """Raises ValueError."""
        if not isinstance(schema.get("$schema", ""), str):
            raise ValueError("$schema must be a URL")
        draft: Any = validators.validator_for(schema, default=Draft202012Validator)
        patterns: list[str] = []
        self.schema: dict[str, JsonValue] = {"type": "object", "properties": {}} | _vetted(schema, patterns)
        if self.schema["type"] != "object":
            raise ValueError("its type must be object")
        if len(patterns) > _MAX_PATTERNS:
            raise ValueError(f"it has more than {_MAX_PATTERNS} patterns")
        for pattern in patterns:
            searcher(pattern)
        try:
            draft.check_schema(self.schema, format_checker=None)
        except SchemaError as error:
            raise ValueError(_explained(error)) from None
        self._validator = _bounded(draft)(self.schema, registry=Registry())

    def fault_in(self, given: JsonValue) -> str | None:
        """What is wrong with `given`, if anything."""
        _deadline.set(time.thread_time() + _BUDGET_S)
        try:
            error = best_match(self._validator.iter_errors(given))
        except (_TooSlow, RecursionError):
            return "checking it against input_schema takes too long"
        except (Unresolvable, AttributeError, TypeError, ValueError, ArithmeticError, LookupError):
            return "input_schema has a $ref that does not lead to a schema"
        return _explained(error) if error else None


def _explained(error: ValidationError | SchemaError) -> str:
    place = ".".join(map(str, error.absolute_path))[:200]
    message = error.message if len(error.message) < 300 else f"{error.message[:100]}…{error.message[-200:]}"
    return f"{place}: {message}" if place else message


def _vetted(node: Any, patterns: list[str]) -> Any:
    if isinstance(node, list):
        return [_vetted(each, patterns) for each in node]
    if not isinstance(node, dict):
        return node
    for key, value in node.items():
        if key in _UNBOUNDED:
            raise ValueError(f"{key} is not supported")
        if key in ("$ref", "$dynamicRef", "$recursiveRef") and isinstance(value, str) and value[:1] != "#":
            raise ValueError(f"{key} must point into the schema itself, with #")
        if key == "pattern" and isinstance(value, str):
            patterns.append(value)
    # At `$schema` the library would change to its own validator, which has no budget.
    return {key: _vetted(value, patterns) for key, value in node.items() if key != "$schema"}


def _pattern(validator: Any, pattern: str, given: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(given, str) and not searcher(pattern)(given):
        yield ValidationError(f"{given[:80]!r} does not match {pattern!r}")


def _unique(validator: Any, wanted: bool, given: Any, schema: Any) -> Iterator[ValidationError]:
    """The library compares every pair."""
    if wanted and isinstance(given, list):
        distinct = {json.dumps(each, sort_keys=True) for each in given}
        if len(distinct) < len(given):
            yield ValidationError("has the same item twice")


@cache
def _bounded(draft: Any) -> Any:
    def timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
        def check(*arguments: Any) -> Any:
            if time.thread_time() > _deadline.get():
                raise _TooSlow
            return keyword(*arguments)

        return check

    keywords = draft.VALIDATORS | {"pattern": _pattern, "uniqueItems": _unique}
    extend: Any = validators.extend
    return extend(draft, {name: timed(keyword) for name, keyword in keywords.items()})
