"""From a document's bytes to passages, each with its place in the document."""

import io
import re
from collections.abc import Iterator

import pypdf

FENCE_OR_HEADING = re.compile(r"(?ms)^(```|~~~).*?(?:^\1|\Z)|^#{1,6}[ \t]+(?P<heading>[^\n]+)")
COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # in a saved log, it would become part of the next word
BREAKS = ("\n\n", "\n", "。", ". ", " ")


def passages(content: bytes, encoding: str | None, size: int) -> Iterator[tuple[str, str]]:
    """Raises ValueError."""
    if content.lstrip().startswith(b"%PDF-"):
        parts = pages(content)
    elif encoding:
        text = COLOUR.sub("", content.decode(encoding, "replace").removeprefix("\ufeff"))
        parts = sections(re.sub(r"\r\n?", "\n", text))
    else:
        raise ValueError("it is neither text nor a PDF")
    for location, text in parts:
        for piece in pieces(text, size):
            yield location, piece


def pages(content: bytes) -> Iterator[tuple[str, str]]:
    try:
        for number, page in enumerate(pypdf.PdfReader(io.BytesIO(content)).pages, 1):
            yield f"page {number}", page.extract_text().encode(errors="replace").decode()
    except Exception as error:  # a damaged file can raise anything there
        raise ValueError(f"the PDF cannot be read: {error}") from error


def sections(text: str) -> Iterator[tuple[str, str]]:
    """Split at Markdown's headings. Plain text is one section."""
    heading, start = "", 0
    for found in FENCE_OR_HEADING.finditer(text):
        if found["heading"]:
            yield heading, text[start : found.start()]
            heading, start = found["heading"].strip()[:200], found.start()
    yield heading, text[start:]


def pieces(text: str, size: int) -> Iterator[str]:
    """Each ends at the strongest break in its second half."""
    start = 0
    while start < len(text):
        end = start + size
        if end < len(text):
            found = (text.rfind(each, start + size // 2, end) for each in BREAKS)
            end = next((place + 1 for place in found if place >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
