"""Replacing text in a file's bytes, so that no other byte changes.

Decoding a file and encoding it again would not do: some encodings spell a character in two ways, and files
hold bytes that are no character at all. Nor would searching the bytes: in GBK and UTF-16, part of one
character can look like another. So the search is on text, its spans are carried back to bytes, and the rest
is copied.
"""

import re
from array import array
from bisect import bisect_left

from roost.errors import Conflict
from roost.guest.sniffing import usual_newline
from roost.sandbox.text import TextFormat


class Document:
    def __init__(self, content: bytes, form: TextFormat) -> None:
        self._content = content
        self._form = form
        # Either way, what cannot be decoded takes as many bytes when it is encoded again.
        self._errors = "replace" if form.wide else "surrogateescape"
        self._exact = content[len(form.bom) :].decode(form.encoding, self._errors)
        self._newline = usual_newline(self._exact)
        self.text = self.normal(self._exact)
        """What `read` shows."""
        crlfs = enumerate(re.finditer("\r\n", self._exact))
        self._dropped_crs = array("L", (crlf.start() - earlier for earlier, crlf in crlfs))

    def normal(self, text: str) -> str:
        """`text` with its lines ending in LF."""
        return text.replace("\r\n", "\n").replace(self._newline[-1], "\n")

    def replaced(self, starts: list[int], old: str, new: str) -> bytes:
        """The content with `new` in place of `old` at each of `starts`. All three are in terms of `text`."""
        # Text that is there only to make the match unique stays as it is, line endings and all.
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        inserted = self._form.encode(
            new[head : len(new) - tail].replace("\n", self._newline),
            hint="do without it, write it as an escape, or convert the file with `iconv` first",
        )
        pieces = [self._form.bom]
        character, byte = 0, len(self._form.bom)
        for start in starts:
            begin, end = self._in_exact(start + head), self._in_exact(start + len(old) - tail)
            kept = self._bytes_of(self._exact[character:begin], byte)
            byte += len(kept)
            byte += len(self._bytes_of(self._exact[begin:end], byte))
            character = end
            pieces += kept, inserted
        return b"".join([*pieces, self._content[byte:]])

    def _in_exact(self, position: int) -> int:
        return position + bisect_left(self._dropped_crs, position)

    def _bytes_of(self, piece: str, start: int) -> bytes:
        """The file's own bytes for `piece`, which begins at byte `start`."""
        encoding = self._form.encoding
        own = self._content[start : start + len(piece.encode(encoding, self._errors))]
        if own.decode(encoding, self._errors) != piece:
            raise Conflict(
                f"the file is not regular {encoding}, so the edit might change other bytes too",
                hint="change it with a command",
            )
        return own


def _shared_start(one: str, other: str) -> int:
    shortest = min(len(one), len(other))
    return next((index for index in range(shortest) if one[index] != other[index]), shortest)
