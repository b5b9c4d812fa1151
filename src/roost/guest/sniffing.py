"""Whether a file is text, and of what kind. Every tool asks here, so that no two of them disagree.

Unicode encodings give themselves away. Telling older ones apart takes statistics, which the worker has: for
those, this only gathers the evidence.
"""

from __future__ import annotations

import codecs
import re
from typing import BinaryIO, NamedTuple

MAX_EVIDENCE = 2048

_HEAD = 8192
_BLOCK = 2**18
_MAX_SCAN = 16 * 2**20
# The mark of UTF-32 LE begins with that of UTF-16 LE.
WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
BOMS = {encoding: "\ufeff".encode(encoding) for encoding in ("utf-8", *WIDE)}

_CONTROL = re.compile("[\0-\x06\x0e-\x19\x1c-\x1f]")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_WORD = re.compile(rb"[\x30-\xff]+")  # no encoding uses a lower byte inside a character


class Sniffed(NamedTuple):
    kind: str
    """`binary`, `ascii`, `legacy`, or one of BOMS."""
    bom: bool = False
    newline: str = "\n"
    """The usual line ending."""
    evidence: bytes = b""
    """Of a `legacy` file, its first words that are not ASCII."""

    def as_json(self) -> dict[str, object]:
        return {**self._asdict(), "evidence": self.evidence.hex()}


def sniff(file: BinaryIO) -> Sniffed:
    """Judge `file`, which is at its start, by that start and by the first stretch that is not ASCII."""
    block = file.read(_BLOCK)
    head = block[:_HEAD]
    for encoding, bom in BOMS.items():
        if head.startswith(bom) and "\0" not in (text := head.decode(encoding, "replace")):
            return Sniffed(encoding, True, usual_newline(text))
    if b"\0" in head:
        return _wide_or_binary(head)

    newline = usual_newline(block.decode("latin-1")) if b"\r" in head else "\n"
    while block.isascii():
        if not block or file.tell() >= _MAX_SCAN:
            return Sniffed("ascii", False, newline)
        block = file.read(_BLOCK)
    block += file.read(_HEAD)  # the first such byte may have been the block's last
    if _is_utf8(block):
        return Sniffed("utf-8", False, newline)
    if len(_CONTROL.findall(head.decode("latin-1"))) > len(head) / 25:  # twice as many in compressed data
        return Sniffed("binary")
    return Sniffed("legacy", False, newline, _evidence(block))


def usual_newline(text: str) -> str:
    """A lone CR ends lines only where there is no LF; beside LFs, it is a progress bar redrawing itself."""
    if "\n" not in text:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def decoded_start(data: bytes, encoding: str) -> str | None:
    """The text of `data`, which may stop inside a character; None if it is not in `encoding`."""
    try:
        return codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        return None


def _wide_or_binary(head: bytes) -> Sniffed:
    narrow = decoded_start(head.replace(b"\0", b""), "utf-8")
    if narrow and head.count(0) < len(head) / 8 and not _CONTROL.search(narrow):
        return Sniffed("binary")  # text with a stray NUL, which would pass for Chinese in UTF-16
    # Nearly any bytes are valid UTF-16, so it must also look like text.
    for encoding in WIDE:
        text = decoded_start(head, encoding) or ""
        if len(text) > 1 and not _CONTROL.search(text) and ("\n" in text or " " in text or text.isascii()):
            return Sniffed(encoding, False, usual_newline(text))
    return Sniffed("binary")


def _is_utf8(block: bytes) -> bool:
    """Also if it is damaged here and there. Other encodings make valid sequences only by rare chance."""
    text = decoded_start(block, "utf-8")
    if text is not None and not text.isascii():
        return True
    runs = _NOT_ASCII.findall(block)[:1000]
    intact = [len(run.decode(errors="ignore").encode()) for run in runs]
    whole = sum(size == len(run) for size, run in zip(intact, runs))
    return 2 * whole >= len(runs) or sum(intact) > 0.8 * sum(map(len, runs))


def _evidence(block: bytes) -> bytes:
    # Amid source code, a few foreign words would be drowned out.
    words = []
    size = 0
    for word in (match[0] for match in _WORD.finditer(block)):
        if not word.isascii():
            words.append(word)
            if (size := size + len(word) + 1) > MAX_EVIDENCE:
                break
    return b" ".join(words)[:MAX_EVIDENCE]
