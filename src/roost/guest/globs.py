"""Glob patterns.

Ripgrep has its own, but they override ignore files: with `*` it would search all of `node_modules`.
"""

from __future__ import annotations

import re
from fnmatch import translate

from .faults import Fault

_MAX_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_SPECIAL = re.compile(r"[*?\[{]")


def split(pattern: str) -> tuple[str, str]:
    """The folder that `pattern` spells out, and a pattern for paths from there."""
    if "/" not in pattern:
        return "", f"**/{pattern}"
    literal = _SPECIAL.split(pattern, maxsplit=1)[0]
    folder = literal[: literal.rfind("/") + 1]
    return folder, pattern[len(folder) :] + ("**" if pattern.endswith("/") else "")


class Glob:
    def __init__(self, pattern: str) -> None:
        self._alternatives = [[_Part(part) for part in each.split("/") if part] for each in _expand(pattern)]

    @property
    def depth(self) -> int | None:
        """The most parts that a matching path can have, if there is a limit."""
        if any(part.any_depth for parts in self._alternatives for part in parts):
            return None
        return max(map(len, self._alternatives))

    def matches(self, path: str) -> bool:
        return any(_matches(parts, path) for parts in self._alternatives)

    def may_match_in(self, folder: str) -> bool:
        return any(place < len(parts) for parts in self._alternatives for place in _places(parts, folder))


class _Part:
    def __init__(self, text: str) -> None:
        self.any_depth = text == "**"
        # Also as it stands, for names such as `[id].tsx`.
        self.matches = re.compile(rf"{re.escape(text)}\Z|{translate(text.replace('[^', '[!'))}").match


def _matches(parts: list[_Part], path: str) -> bool:
    # The name alone rules out most files, and cheaply.
    return bool(parts and parts[-1].matches(path.rpartition("/")[2])) and len(parts) in _places(parts, path)


def _places(parts: list[_Part], path: str) -> set[int]:
    """Each number of `parts` that `path` can use up. Following all at once takes no backtracking."""
    places = {0}
    for name in path.split("/"):
        after = set()
        for place, part in enumerate(parts):
            if place in places and part.any_depth:
                places.add(place + 1)
                after |= {place, place + 1}
            elif place in places and part.matches(name):
                after.add(place + 1)
        places = after
    return places


def _expand(pattern: str) -> set[str]:
    done, pending = set(), {pattern}
    while pending:
        each = pending.pop()
        if braces := _BRACES.search(each):
            pending |= {
                each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(",")
            }
        else:
            done.add(each)
        if len(done) + len(pending) > _MAX_ALTERNATIVES:
            raise Fault(
                "invalid_request", "the pattern's braces make too many alternatives", "use `*` for some"
            )
    return done
