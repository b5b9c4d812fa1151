"""The `fetch` tool."""

import codecs
import warnings
from contextlib import suppress
from email.message import Message
from urllib.parse import urljoin

import anyio
from pydantic import Field

from roost.sandbox.web import Fetched, fetch
from roost.schema.base import Input
from roost.schema.tools import ToolResult
from roost.tools.tool import Context, Tool
from roost.tools.wording import BUDGET, with_notes

_MAX_BYTES = 2 * 2**20
_UNSEEN = ["script", "style", "noscript", "template", "svg"]
_BOMS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


class FetchArguments(Input):
    url: str = Field(max_length=8192, description="http or https. localhost is the sandbox.")
    offset: int = Field(0, ge=0, description="The character to start at.")
    raw: bool = Field(False, description="Leave HTML as it is.")


async def _fetch(context: Context, arguments: FetchArguments) -> ToolResult:
    response, body = await fetch(context.sandbox, arguments.url.strip(), limit=_MAX_BYTES)
    text = await anyio.to_thread.run_sync(_as_text, response, body, arguments.raw)
    notes = [f"Status {response.status}."] if response.status != 200 else []
    if response.url != arguments.url.strip():
        notes.append(f"Redirected to {response.url[:500]}")
    if text is None:
        notes.append(f"This is not text ({response.content_type or 'no type'}). Download it with curl.")
    elif (end := arguments.offset + BUDGET) < len(text):
        notes.append(f"Cut at character {end:,} of {len(text):,}. Go on with offset={end}.")
    elif response.cut:
        notes.append(f"Only the first {_MAX_BYTES // 2**20} MiB were fetched. Download the rest with curl.")
    elif len(text) <= arguments.offset:
        notes.append(f"Nothing to show: it has {len(text):,} characters.")
    shown = (text or "")[arguments.offset : arguments.offset + BUDGET]
    ok = response.status < 400 and text is not None
    return ToolResult(ok=ok, text=with_notes([shown] if shown else [], notes), data=response.model_dump())


def _as_text(response: Fetched, body: bytes, raw: bool) -> str | None:
    from bs4.dammit import UnicodeDammit  # slow to import, and most servers never need it

    header = Message()
    header["Content-Type"] = response.content_type.replace("\n", " ").replace("\r", " ")
    is_html = header.get_content_type() in ("text/html", "application/xhtml+xml")
    marked = [encoding for bom, encoding in _BOMS.items() if body.startswith(bom)]
    declared = marked or list(filter(None, [header.get_content_charset()]))
    if not declared and b"\0" in body[:8192]:
        return None
    text = None
    with suppress(LookupError, ValueError):
        # A cut may have split the last character, which an incremental decoder just holds back.
        text = codecs.getincrementaldecoder(declared[0] if declared else "utf-8")().decode(body)
    if not isinstance(text, str):
        text = UnicodeDammit(body, is_html=is_html).unicode_markup or ""
    return _markdown(text, response.url) if is_html and not raw else text


def _markdown(html: str, url: str) -> str:
    from bs4 import BeautifulSoup, ParserRejectedMarkup
    from markdownify import MarkdownConverter

    try:
        with warnings.catch_warnings(action="ignore"):
            page = BeautifulSoup(html, "html.parser")
        for element in page(_UNSEEN):
            element.decompose()
        for tag, attribute in (("a", "href"), ("img", "src")):
            for element in page(tag):
                with suppress(ValueError):
                    target = str(element.get(attribute, ""))
                    element[attribute] = "" if target.startswith("data:") else target and urljoin(url, target)
        converter = MarkdownConverter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
        return converter.convert_soup(page).strip()
    except (RecursionError, ParserRejectedMarkup, ValueError):
        return html


FETCH = Tool(
    name="fetch",
    description=(
        "GET a URL from the sandbox, under the workspace's network rules. Redirects are followed, HTML comes "
        f"as Markdown, and scripts are not run. You get {BUDGET:,} characters at a time, of the first "
        f"{_MAX_BYTES // 2**20} MiB. For other methods, headers or binary files, use curl."
    ),
    arguments=FetchArguments,
    execute=_fetch,
    read_only=True,
)
