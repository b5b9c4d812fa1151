"""Regular expressions from hostile files. Python's engine can hold the interpreter for ever.

pydantic's runs in linear time, but unrolls repetitions into megabytes, so their size is judged first.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

MAX_LENGTH = 500

_MAX_WEIGHT = 20_000
_UNICODE_CLASS = 1000
_TOKEN = re.compile(r"\\[pPxu]\{[^}]*\}|\\[pP]?.|\[\^?\]?(?:\\.|[^]\\])*\]|\{[\d,\s]+\}|.", re.S)
# As in JavaScript, whose dialect JSON Schema has.
_ASCII = {r"\w": "[0-9A-Za-z_]", r"\W": "[^0-9A-Za-z_]", r"\d": "[0-9]", r"\D": "[^0-9]"}


@lru_cache(maxsize=256)
def searcher(pattern: str) -> Callable[[str], bool]:
    """Tells, in linear time, whether `pattern` occurs in a text. Raises ValueError."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"a regular expression may have {MAX_LENGTH} characters")
    tokens = _TOKEN.findall(pattern)
    if re.search(r"\(\?[a-zA-Z-]*x", pattern) or _weight(tokens) > _MAX_WEIGHT:
        raise ValueError("is not a usable regular expression: it repeats too much, or has the flag x")
    try:
        schema = core_schema.str_schema(pattern="".join(map(_plain, tokens)), regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"is not a usable regular expression: {cause}") from None


def _plain(token: str) -> str:
    if not token.startswith("["):
        return _ASCII.get(token, token)
    return "[" + re.sub(r"\\.|\[", lambda part: (_ASCII | {"[": r"\["}).get(part[0], part[0]), token[1:])


def _weight(tokens: list[str]) -> int:
    """Roughly, the states that the expression has once it is unrolled."""
    groups: list[list[int]] = [[0]]
    for token in tokens:
        if token == "(":
            groups.append([1])
        elif token == ")" and len(groups) > 1:
            inner = groups.pop()
            groups[-1].append(sum(inner))
        elif token.startswith("{") and (counts := re.findall(r"\d+", token)):
            groups[-1][-1] *= max(1, *map(int, counts))
        elif token not in ("?", "*", "+"):
            groups[-1].append(10 + len(token) + _UNICODE_CLASS * token.lower().count(r"\p"))
    return sum(map(sum, groups))
