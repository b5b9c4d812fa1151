"""YAML that people typed, or that an attacker did.

Values are built here from the parser's events, which bounds depth and size with aliases counted, makes no
objects, and remembers lines. Scalars stay text, so `command: true` and `name: 4.10` mean what they say.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import yaml
from pydantic import JsonValue

MAX_CHARACTERS = 128_000

_MAX_DEPTH = 32
_MAX_WEIGHT = 2 * MAX_CHARACTERS
_NODE_WEIGHT = 32
_MAX_REPAIRS = 8
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PROSE_KEYS = (
    "description|system_reminder|inline|command|matcher|compatibility|license|argument-hint|when_to_use"
)
_PROSE = re.compile(rf"(?P<key>(?P<indent> *)(?:{_PROSE_KEYS}) *: +)(?P<value>\S.*)", re.I)


class Broken(Exception):
    """Why a file cannot be used."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


class Scalar(str):
    line: int
    quoted: bool


Node: TypeAlias = "Scalar | list[Node] | dict[Scalar, Node] | None"


def load(text: str) -> Node:
    """Raises Broken."""
    if len(text) > MAX_CHARACTERS:
        raise Broken(f"it has {len(text):,} characters of YAML, and the limit is {MAX_CHARACTERS:,}")
    # Whoever copies a model's answer gets its fence too.
    lines = re.sub(r"(?m)^```(ya?ml|json)?[ \t]*$", "", text).split("\n")
    # Text that was pasted from a page is indented with no-break spaces, which YAML takes for part of a key.
    lines = [re.sub(r"^[ \xa0\u3000]+|(?<=:)\xa0", lambda run: " " * len(run[0]), line) for line in lines]
    try:
        return _parse(list(lines))
    except Broken:
        if (mended := _without_tabs(lines)) is None:
            raise
        return mended


def strict_fault(text: str) -> Broken | None:
    """Why a text that `load` has taken is not YAML as it stands."""
    try:
        _Builder(text).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        return Broken(f"{error.problem}; put text in quotes, and indent with spaces", line)
    except Broken as broken:
        return broken
    return None


def dump(document: object) -> str:
    """YAML for plain values, and for those that `load` gave, which are spelt as they were."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class _Dumper(yaml.SafeDumper):
    def represent_typed(self, scalar: Scalar) -> yaml.ScalarNode:
        tag = self.resolve(yaml.ScalarNode, scalar, (not scalar.quoted, False))  # type: ignore[no-untyped-call]
        return self.represent_scalar(tag, str(scalar))


_Dumper.add_representer(Scalar, _Dumper.represent_typed)


def _without_tabs(lines: list[str]) -> Node:
    """What lines that are indented with tabs mean, if every width of a tab that works gives the same."""
    readings = []
    for width in (2, 4, 8):
        expanded = [_expanded(line, width) for line in lines]
        if expanded != lines:
            with suppress(Broken):
                readings.append(_parse(expanded))
    return readings[0] if readings and all(each == readings[0] for each in readings) else None


def _expanded(line: str, width: int) -> str:
    return re.sub(r"^[ \t]+", lambda run: run[0].expandtabs(width), line)


def _parse(lines: list[str]) -> Node:
    failure = None
    for _ in range(_MAX_REPAIRS):
        try:
            return _Builder("\n".join(lines)).document()
        except yaml.MarkedYAMLError as error:
            marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
            if "end of stream" in str(error.problem) or "did not find expected ','" in str(error.problem):
                marks.reverse()  # where it was opened says more than where the parser gave up
            tab = "; indent with spaces" * any(re.match(r" *\t", line) for line in lines)
            failure = Broken(f"it is not valid YAML: {error.problem}{tab}", marks[0] + 1 if marks else None)
            if not any(_quote(lines, number) for number in marks if number < len(lines)):
                break
        except yaml.YAMLError:
            raise Broken("it has a control character, which YAML does not allow") from None
    assert failure
    raise failure


def typed(node: Any) -> JsonValue:
    """`node` with its unquoted scalars read as JSON's numbers and truth values."""
    if isinstance(node, dict):
        return {str(key): typed(value) for key, value in node.items()}
    if isinstance(node, list):
        return [typed(value) for value in node]
    if node is None or node.quoted:
        return node if node is None else str(node)
    if node.lower() in ("true", "false"):
        return bool(node.lower() == "true")
    if re.fullmatch(r"[-+]?[0-9]{1,30}", node):
        return int(node)
    if re.fullmatch(r"[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?", node):
        return float(node)
    return str(node)


def _quote(lines: list[str], number: int) -> bool:
    """Put quotes around the prose at this line, if that is what it lacks."""
    start = number
    while start >= 0 and not (prose := _PROSE.fullmatch(lines[start].rstrip())):
        start -= 1
    if start < 0 or not prose or re.fullmatch(r"[|>][-+0-9]*|'.*'|\".*\"|'[^']*|\"[^\"]*", prose["value"]):
        return False
    end = start + 1
    while end < len(lines) and lines[end].startswith(prose["indent"] + " ") and lines[end].strip():
        end += 1
    if number >= end:
        return False
    value = " ".join(part.strip() for part in [prose["value"], *lines[start + 1 : end]]).replace("'", "''")
    lines[start:end] = [f"{prose['key']}'{value}'", *[""] * (end - start - 1)]
    return True


class _Builder:
    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._weight = self._deepest = 0

    def document(self) -> Node:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, 0)) is not None:
                if found is not None:
                    raise Broken(
                        "a second YAML document starts here; give it a file of its own", _line(event)
                    )
                found = node
        return found

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _unquoted(event, "an alias has no anchor")
            node, weight, height = self._anchors[event.anchor]
            self._grow(event, weight, depth + height)
            return node
        if event.tag and event.tag.startswith("!"):  # dropping it would turn `! grep x` into its opposite
            raise _unquoted(event, "a value that starts with ! needs quotes")
        weight, deepest, self._deepest = self._weight, self._deepest, depth
        self._grow(event, _NODE_WEIGHT + len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            node = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = [self._node(inner, depth + 1) for inner in self._members()]
        else:
            node = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = node, self._weight - weight, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return node

    def _mapping(self, depth: int) -> dict[Scalar, Node]:
        own: dict[Scalar, Node] = {}
        merged: dict[Scalar, Node] = {}
        for event in self._members():
            key, value = self._node(event, depth + 1), self._node(next(self._events), depth + 1)
            if not isinstance(key, Scalar):
                raise Broken("a key must be text; quote a value that starts with a brace", _line(event))
            if key in own:
                raise Broken(f"{key[:80]} is given twice", key.line)
            if key == "<<":
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise Broken("<< takes a mapping", key.line)
                    merged = other | merged
            else:
                own[key] = value
        return merged | own

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _grow(self, event: Any, weight: int, depth: int) -> None:
        self._weight += weight
        self._deepest = max(self._deepest, depth)
        if depth > _MAX_DEPTH:
            raise Broken(f"it is nested more than {_MAX_DEPTH} deep", _line(event))
        if self._weight > _MAX_WEIGHT:
            raise Broken("it holds too many values, counting those that aliases repeat", _line(event))


def _unquoted(event: Any, problem: str) -> yaml.MarkedYAMLError:
    """As the parser's own errors are, since it is usually prose or a command that only lacks quotes."""
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _scalar(event: Any) -> Scalar | None:
    quoted = bool(event.style) or event.tag == "tag:yaml.org,2002:str"
    if not quoted and event.value in ("", "~", "null", "Null", "NULL"):
        return None
    scalar = Scalar(event.value)
    scalar.line, scalar.quoted = _line(event), quoted
    return scalar


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
