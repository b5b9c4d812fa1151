"""Keeping the values of secrets out of what is recorded, or shown to a model.

What is to be masked is known to the whole process, as the log is. A value stays known after its secret has
changed or gone, since running commands still have it.
"""

import json
import logging
import re
from enum import Enum
from typing import Any, Literal, TypeVar, cast, get_args, get_origin
from urllib.parse import quote, quote_plus

from pydantic import BaseModel

T = TypeVar("T")

MASK = "[secret]"
"""No longer than the shortest secret, so masked text still fits where it did."""

_TELLING_LINE = 16

# Replaced and never changed, since threads read it. Longest first, as one may hold another.
_spellings: tuple[str, ...] = ()


def mask(value: T) -> T:
    """`value` without any secret: text, or lists, tuples, dicts and models that hold text.

    Mask before cutting text short. A part of a secret is not recognized, and must not be: whoever could see
    that a start of one is masked could guess the rest letter by letter.
    """
    return cast(T, _masked(value)) if _spellings else value


def conceal(*secrets: str) -> None:
    """Have these masked from now on."""
    global _spellings
    found = {each for secret in secrets for each in _spell(secret) if len(each) >= len(MASK)}
    _spellings = tuple(sorted({*_spellings, *found}, key=len, reverse=True))


class MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))


def _spell(secret: str) -> set[str]:
    # Tools number the lines of a file, and terminals change their endings.
    lines = {line for line in map(str.strip, secret.splitlines()) if len(line) >= _TELLING_LINE}
    plain = {secret, secret.strip(), *lines}
    escaped = _as_json(plain)
    others = {each for text in plain for each in (*_in_urls(text), *_in_shells(text), repr(text)[1:-1])}
    return plain | escaped | _as_json(escaped) | {each.replace("/", r"\/") for each in escaped} | others


def _in_urls(text: str) -> set[str]:
    """As Python's functions and JavaScript's write it, in a path and in a form."""
    return {quote(text, safe) for safe in ("", "/", "!'()*")} | {quote_plus(text)}


def _in_shells(text: str) -> set[str]:
    """As `export -p`, `set -x`, `shlex.quote` and `printf %q` write it, less the outer quotes."""
    return {
        re.sub(r'["$`\\]', r"\\\g<0>", text),
        text.replace("'", r"'\''"),
        text.replace("'", "'\"'\"'"),
        re.sub(r"""[ !"$&'()*,;<>?[\\\]^`{|}]|^[#~]""", r"\\\g<0>", text),
    }


def _as_json(texts: set[str]) -> set[str]:
    return {json.dumps(text, ensure_ascii=escape)[1:-1] for text in texts for escape in (True, False)}


def _masked(value: object) -> object:
    match value:
        case Enum():
            return value
        case str():
            for spelling in _spellings:
                value = value.replace(spelling, MASK)
            return value
        case dict():
            return {_masked(key): _masked(inner) for key, inner in value.items()}
        case list():
            return [*map(_masked, value)]
        case tuple() if type(value) is tuple:
            return tuple(map(_masked, value))
        case BaseModel():
            fields = type(value).model_fields
            changed = {
                name: new
                for name, old in value
                if (new := _masked(old)) != old and not _is_a_tag(fields[name].annotation)
            }
            return value.model_copy(update=changed) if changed else value
        case _:
            return value


def _is_a_tag(annotation: Any) -> bool:
    """A secret that happens to be `completed` must not make records unreadable."""
    origins: list[object] = [get_origin(each) for each in (annotation, *get_args(annotation))]
    return Literal in origins
