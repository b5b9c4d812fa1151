"""What a rule's `match` covers of a command or a URL.

Each has two readings. The narrow one is for an allow rule, and keeps a wildcard inside its word or its part
of the URL. The wide one is for the stricter rules.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import unquote, urlsplit

_URL_PATTERN = re.compile(r"(?:(?P<scheme>[^/]*)://)?(?P<host>[^/]*)(?P<path>/.*)?", re.DOTALL)
_USUAL_PORTS = {"http": 80, "https": 443}


def words_of(pattern: str) -> list[str]:
    try:
        return shlex.split(pattern) or [pattern]
    except ValueError:
        return pattern.split()


def is_command(words: Sequence[str], pattern: str) -> bool:
    """A `*` of its own stands for any number of words."""
    reached = {0}
    for wanted in words_of(pattern):
        if wanted == "*":
            reached = set(range(min(reached), len(words) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(words) and _is_word(words[at], wanted)}):
            return False
    return len(words) in reached


def begins_command(words: Sequence[str], pattern: str) -> bool:
    """With any folder before the program's name."""
    wanted = " ".join(words_of(pattern)).removesuffix(" *")
    lines = (" ".join([program, *words[1:]]) for program in (words[0], posixpath.basename(words[0])))
    return any(fnmatchcase(line, wanted) or fnmatchcase(line, f"{wanted} *") for line in lines)


def _is_word(word: str, wanted: str) -> bool:
    """`build/*` is not meant for `build/../src`, nor `*.py` for an option."""
    strays = ".." in word.split("/") or "{" in word or (word.startswith("-") and not wanted.startswith("-"))
    return word == wanted or (not strays and fnmatchcase(word, wanted))


def is_url(url: str, pattern: str, *, widely: bool) -> bool:
    """A pattern without a scheme is for any, and one without a path for all of its host."""
    try:
        parts = urlsplit(url.strip())
        host, usual = _ascii((parts.hostname or "").rstrip(".")), _USUAL_PORTS.get(parts.scheme)
        port = parts.port or usual
    except ValueError:
        return False
    wanted = _URL_PATTERN.fullmatch(pattern.strip())
    assert wanted
    hosts = [f"{host}:{port}", *([host] if widely or port == usual else [])]
    query = f"?{parts.query}" if parts.query else ""
    path, wanted_path = parts.path or "/", wanted["path"] or "*"
    readings = [
        fnmatchcase(path + query, wanted_path),
        fnmatchcase(_as_served(path) + ("" if widely else query), unquote(wanted_path)),
    ]
    if widely and any(fnmatchcase(f"{parts.scheme}://{each}{path}{query}", pattern) for each in hosts):
        return True
    return (
        fnmatchcase(parts.scheme, (wanted["scheme"] or "*").lower())
        and any(fnmatchcase(each, _ascii(wanted["host"])) for each in hosts)
        and (any(readings) if widely else all(readings))
    )


def _ascii(host: str) -> str:
    """As it is looked up, which makes one name of several spellings."""
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return host.lower()


def _as_served(path: str) -> str:
    plain = "/" + posixpath.normpath(unquote(path)).lstrip("/")
    return plain + "/" if path.endswith("/") and plain != "/" else plain
