"""What `json` and `selectors` would provide, without the 15 ms that importing them costs."""

from __future__ import annotations

import _json
import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    Json = dict[str, Any]

LINUX = sys.platform == "linux"


def shown(name: str) -> str:
    r"""`name`, with bytes that are not UTF-8 spelt `\xNN`. `Tree.locate` reads that spelling back."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _quote(text: str) -> str:
    return _json.encode_basestring_ascii(shown(text))


class _Dialect:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


_encoder = _json.make_encoder(None, repr, _quote, None, ":", ",", False, False, False)
_scanner = _json.make_scanner(_Dialect())  # type: ignore[arg-type]


def encode(value: object) -> bytes:
    return "".join(_encoder(value, 0)).encode()


def decode(payload: bytes) -> Json:
    value: Json = _scanner(payload.decode(), 0)[0]
    return value


def readable(fds: Iterable[int], timeout_s: float | None) -> list[int]:
    """Those of `fds` that can be read, or have ended, within the time."""
    if not LINUX:  # macOS cannot poll a terminal
        return select.select(list(fds), [], [], timeout_s)[0]
    poller = select.poll()
    for fd in fds:
        poller.register(fd, select.POLLIN)
    return [fd for fd, _ in poller.poll(None if timeout_s is None else min(timeout_s, 86400) * 1000)]
