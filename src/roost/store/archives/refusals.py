"""Why an archive is not imported, and the count of what it may still hold."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tarfile import TarError
from zipfile import BadZipFile

from roost.errors import InvalidRequest, TooLarge
from roost.store import trees

UNCHANGED = "nothing was changed"

_MALFORMED = TarError, BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, ValueError
_SHOWN = 200
_OVERHEAD = 16 * 2**20
_OVERHEAD_PER_ENTRY = 1024


def refused(reason: str, advice: str | None = None) -> InvalidRequest:
    return InvalidRequest(
        f"the archive was refused: {reason}", hint=f"{UNCHANGED}; {advice}" if advice else UNCHANGED
    )


def damaged(detail: str) -> InvalidRequest:
    return refused(f"it is damaged ({detail})", "make or send it again")


def cut_short() -> InvalidRequest:
    return refused("it is cut short", "make or send it again")


def not_taken(what: str) -> InvalidRequest:
    return InvalidRequest(
        f"the upload is {what}; the formats taken are tar, tar.gz, tar.zst and zip", hint=UNCHANGED
    )


@contextmanager
def as_damage(detail: str = "a header is malformed or does not match its checksum") -> Iterator[None]:
    """Around a call into `tarfile` or `zipfile`. Their own messages may quote any amount of the archive."""
    try:
        yield
    except _MALFORMED as error:
        raise damaged(detail) from error


def named(name: bytes) -> str:
    """For a message, since a name may be of any length and hold control characters."""
    text = trees.shown(name[:_SHOWN]) + "..." * (len(name) > _SHOWN)
    return "`" + re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", text) + "`"


class Budget:
    def __init__(self, max_bytes: int, max_entries: int) -> None:
        self._max_bytes = max_bytes
        self._max_entries = max_entries
        self._max_overhead = _OVERHEAD + _OVERHEAD_PER_ENTRY * max_entries
        self._bytes = self._entries = self._overhead = 0

    def spend_bytes(self, size: int) -> None:
        self._bytes += size
        if self._bytes > self._max_bytes:
            raise _too_large(f"expands to over {_amount(self._max_bytes)}", "import_max_mb")

    def spend_entry(self) -> None:
        self.expect_entries(1)
        self._entries += 1

    def expect_entries(self, count: int) -> None:
        if self._entries + count > self._max_entries:
            raise _too_large(f"has over {self._max_entries:,} entries", "import_max_entries")

    def spend_overhead(self, size: int) -> None:
        """For what takes memory or time, and is no file's content."""
        self._overhead += size
        if self._overhead > self._max_overhead:
            raise _too_large(
                f"has over {_amount(self._max_overhead)} of headers and padding", "import_max_entries"
            )


def _amount(size: int) -> str:
    return f"{size // 2**20:,} MiB" if size >= 2**20 else f"{size:,} bytes"


def _too_large(what: str, setting: str) -> TooLarge:
    return TooLarge(
        f"the archive {what}, the most that {setting} allows",
        hint=f"{UNCHANGED}; send it in parts, or raise the server's {setting}",
    )
