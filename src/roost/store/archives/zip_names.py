"""What a zip's names mean. Programs on Windows write them in the local code page, and do not say which."""

import codecs
import re
from collections.abc import Sequence
from zipfile import ZipInfo

from roost.store.archives.members import is_utf8
from roost.store.archives.zip_extras import unicode_name

RAW_NAMES = b"Made by Roost. Names are bytes, as on Linux."
"""The comment of a zip whose names are to be taken as they are."""
UTF8_FLAG = 0x800
UNIX_SYSTEMS = {3, 19}

_MULTIBYTE = {"gb18030": 1.3, "cp932": 1.1, "cp949": 1.0, "big5": 1.0}
_LATIN = {"cp437": 1.5, "cp850": 1.4, "cp1252": 1.0, "cp852": 0.6}
_CYRILLIC = {"cp866": 1.2, "cp1251": 1.0}
_HEAD_START = _MULTIBYTE | _LATIN | _CYRILLIC
"""A few words fit many encodings about equally well. Then the commonest should win.

These are not the encodings of text files: for most alphabets a zip has the code page of DOS.
"""
_DOUBT = 0.03
"""Added to each confidence, since for one or two words they are all close to 0."""
_EVIDENCE = 2**14
_LATIN_WORD = re.compile(r"(?=.*[a-zA-Z])(?!.*[À-ž]{4})[ -~À-ž°ºª–’«»]+")
_CYRILLIC_WORD = re.compile(r"(?!.*([a-zA-Z][А-я]|[А-я][a-zA-Z]))[ -~А-яЁёЄєІіЇїЎў№–«»]+")


class Names:
    def __init__(self, members: Sequence[ZipInfo], *, raw: bool) -> None:
        legacy = [] if raw else [raw_name(each) for each in members if not _is_known(each)]
        self._encoding = _guess(legacy) if legacy else None
        self.notes = []
        if self._encoding:
            self.notes.append(
                f"the zip does not say how its names are encoded; they were read as {self._encoding}"
            )

    def of(self, member: ZipInfo) -> bytes:
        name = _stated(member) or self.decoded(raw_name(member))
        # Only now: in GBK and Shift-JIS, the second byte of a character may be that of a backslash.
        return name if member.create_system in UNIX_SYSTEMS else name.replace(b"\\", b"/")

    def decoded(self, name: bytes) -> bytes:
        if not self._encoding or (is_utf8(name) and not self._may_pass_for_utf8(name)):
            return name
        try:
            return name.decode(self._encoding).encode()
        except UnicodeDecodeError:
            return name

    def _may_pass_for_utf8(self, name: bytes) -> bool:
        """A short word often does, as two-byte sequences: GBK's for `directory` is one."""
        return self._encoding in ("gbk", *_MULTIBYTE) and not re.search(rb"[\xe0-\xff]", name)


def raw_name(member: ZipInfo) -> bytes:
    """`zipfile` decodes a name without the flag as cp437, which loses nothing."""
    return member.orig_filename.encode("utf-8" if member.flag_bits & UTF8_FLAG else "cp437")


def _stated(member: ZipInfo) -> bytes:
    name = raw_name(member) if member.flag_bits & UTF8_FLAG else unicode_name(member, raw_name(member))
    return name if is_utf8(name) else b""


def _is_known(member: ZipInfo) -> bool:
    return bool(_stated(member)) or is_utf8(raw_name(member))


def _guess(names: Sequence[bytes]) -> str:
    import chardet  # slow to load, and most servers never need it

    words, size = dict[bytes, None](), 0
    for word in (word for name in names for word in re.split(rb"[/. ]", name)):
        if not word.isascii() and word not in words:
            words[word] = None
            if (size := size + len(word)) > _EVIDENCE:
                break
    evidence = b" ".join(words)
    found = chardet.detect_all(evidence, ignore_threshold=True, include_encodings=[*_HEAD_START])
    confidence = {
        codecs.lookup(each["encoding"]).name: each["confidence"] for each in found if each["encoding"]
    }

    def score(encoding: str) -> float:
        likeness = sum(_likeness(word, encoding) for word in words) / len(words)
        return (confidence.get(encoding, 0) + _DOUBT) * _HEAD_START[encoding] * (likeness**2 + 0.01)

    best = max(_HEAD_START, key=score)
    as_gbk = best == "gb18030" and evidence.decode("gbk", "replace") == evidence.decode(best, "replace")
    return "gbk" if as_gbk else best


def _likeness(word: bytes, encoding: str) -> float:
    """How much it looks like a word when so decoded, from 0 to 1. Statistics alone need longer texts."""
    try:
        text = word.decode(encoding)
    except UnicodeDecodeError:
        return 0
    if encoding == "cp932" and re.search("[\uff61-\uff9f]", text):
        return 0.7  # half-width katakana are rare, and are what other encodings look like here
    if encoding in _MULTIBYTE:
        # Nearly any two bytes are a character of GB 18030, but everyday ones are in GB 2312 too.
        return 0.7 if encoding == "gb18030" and word.decode("gb2312", "replace") != text else 1
    return bool((_CYRILLIC_WORD if encoding in _CYRILLIC else _LATIN_WORD).fullmatch(text))
