"""From a file's bytes to text and back, in the encoding that the file already has."""

import codecs
import io
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from roost.errors import InvalidRequest
from roost.guest.sniffing import BOMS, WIDE, Sniffed, decoded_start, sniff

EncodingName = Annotated[str, Field(min_length=1, max_length=40)]

_MULTIBYTE = ("gb18030", "cp932", "cp949", "big5", "euc-jp")
_LATIN = ("cp1252", "cp1250", "cp1254", "cp1257")
_OTHER_ALPHABETS = ("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874")
_HEAD_START = {"cp1252": 1.5, "gb18030": 1.3}
"""A few words fit many encodings about equally well. Then the commonest should win."""
_NOT_FOR_FILES = {"idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7"}
_WITH_BOM = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}


@dataclass(frozen=True)
class TextFormat:
    encoding: str = "utf-8"
    """A codec that neither writes nor expects a BOM."""
    bom: bytes = b""
    newline: str = "\n"

    @classmethod
    def detected(cls, sniffed: Sniffed) -> "TextFormat":
        """The format of a file so sniffed. This may take some milliseconds."""
        if sniffed.kind == "legacy":
            return cls(guess_legacy(sniffed.evidence), b"", sniffed.newline)
        encoding = sniffed.kind if sniffed.kind in BOMS else "utf-8"
        return cls(encoding, BOMS[encoding] if sniffed.bom else b"", sniffed.newline)

    @classmethod
    def named(cls, name: str, existing: Sniffed | None = None) -> "TextFormat":
        """The format that a caller means by `name`. An `existing` file settles byte order and BOM."""
        codec = _codec(name)
        if existing is None:
            encoding = _WITH_BOM.get(codec, codec)
            return cls(encoding, BOMS[encoding] if codec in _WITH_BOM else b"")
        if existing.kind in BOMS and existing.kind.startswith(codec.removesuffix("-sig")):
            return cls.detected(existing)
        return cls(_WITH_BOM.get(codec, codec), b"", existing.newline)

    @property
    def plain(self) -> bool:
        """Whether it is what everyone expects, and so not worth a mention."""
        return self.encoding == "utf-8" and not self.bom

    @property
    def wide(self) -> bool:
        """Whether even ASCII takes several bytes."""
        return self.encoding in WIDE

    def encode(self, text: str, *, hint: str) -> bytes:
        """`text` without a BOM. `hint` says what to do about a character that does not fit."""
        try:
            return text.encode(self.encoding)
        except UnicodeEncodeError as error:
            character = text[error.start]
            raise InvalidRequest(
                f"the file's encoding, {self.encoding}, cannot hold {character!r} (U+{ord(character):04X})",
                hint=hint,
            ) from None

    def __str__(self) -> str:
        return f"{self.encoding} with a BOM" if self.bom else self.encoding


def decode_text(data: bytes) -> str:
    """`data` as text, without its BOM. What cannot be decoded becomes U+FFFD."""
    form = TextFormat.detected(sniff(io.BytesIO(data)))
    return data.removeprefix(form.bom).decode(form.encoding, "replace")


@lru_cache(maxsize=1024)
def guess_legacy(evidence: bytes) -> str:
    """The likeliest encoding of these words, which are not UTF-8."""
    import chardet  # slow to load, and most servers never need it

    # Only accents come one at a time.
    candidates = _MULTIBYTE + _LATIN + (_OTHER_ALPHABETS if re.search(rb"[\x80-\xff]{3}", evidence) else ())
    scores = {"latin-1": 0.0}
    for words in _readings(evidence):
        for guess in chardet.detect_all(words, ignore_threshold=True, include_encodings=candidates):
            encoding = codecs.lookup(guess["encoding"] or "cp1252").name
            if decoded_start(words, encoding) is not None:
                score = guess["confidence"] * _HEAD_START.get(encoding, 1) * len(words) / len(evidence)
                scores[encoding] = max(score, scores.get(encoding, 0))
    best = max(scores, key=scores.__getitem__)
    # Programs that expect GBK choke on the four-byte characters that GB 18030 adds, so do not introduce them.
    if best == "gb18030" and evidence.decode("gbk", "replace") == evidence.decode(best, "replace"):
        return "gbk"
    return best


def _readings(evidence: bytes) -> list[bytes]:
    """All of the words, and most of them: one damaged character must not rule out the right encoding."""
    readings = [evidence]
    for encoding in _MULTIBYTE:
        if decoded_start(evidence, encoding) is None:
            valid = b" ".join(word for word in evidence.split() if _is_valid(word, encoding))
            if len(valid) > 0.7 * len(evidence) and valid not in readings:
                readings.append(valid)
    return readings


def _is_valid(word: bytes, encoding: str) -> bool:
    return "\ufffd" not in word.decode(encoding, "replace")


def _codec(name: str) -> str:
    try:
        "a".encode(name)  # refuses codecs such as `zip`, which are not for text
        if (codec := codecs.lookup(name).name) not in _NOT_FOR_FILES:
            return codec
    except (LookupError, ValueError):
        pass
    raise InvalidRequest(
        f"{name!r} is not a known text encoding",
        hint="use a name such as utf-8, utf-16, gbk, shift_jis or cp1252",
    )
