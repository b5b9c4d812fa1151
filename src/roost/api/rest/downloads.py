"""A file as the answer to a GET, with HTTP's ranges and conditions."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import quote

from roost.api.rest.streams import Body, never_a_page
from roost.errors import PreconditionFailed, RangeNotSatisfiable
from roost.sandbox.files import Download, Files

_ONE_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")


@asynccontextmanager
async def file_body(
    files: Files,
    path: str,
    wanted: str,
    if_match: str | None,
    if_none_match: str | None,
    if_range: str | None,
) -> AsyncIterator[Body]:
    span = _span(wanted)
    if span and if_range and not _among((await files.stat(path)).etag, if_range):
        span = None
    async with files.read(path, *(span or ())) as download:
        etag = download.entry.etag
        if if_match and not _among(etag, if_match):
            raise PreconditionFailed(f"{download.entry.path} has changed", hint="read it from the start")
        if if_none_match and _among(etag, if_none_match):
            yield Body(_nothing(), {"ETag": quoted(etag)}, 304)
        else:
            yield Body(download.chunks, _headers(download, partial=bool(span)), 206 if span else 200)


def _span(header: str) -> tuple[int, int | None] | None:
    """The slice that a Range header asks for. HTTP lets any other kind be answered with the whole file."""
    first, last = found.groups() if (found := _ONE_RANGE.fullmatch(header.strip().lower())) else ("", "")
    if not first:
        return (-int(last), None if int(last) else 0) if last else None
    if last and int(last) < int(first):
        return None
    return int(first), int(last) + 1 if last else None


def _headers(download: Download, *, partial: bool) -> dict[str, str]:
    entry, span = download.entry, download.span
    headers = never_a_page(entry.name) | {
        "Content-Length": str(len(span)),
        "ETag": quoted(entry.etag),
        "Accept-Ranges": "bytes",
        "Roost-Mode": f"{entry.mode:04o}",
    }
    if not partial:
        return headers
    if not span:
        raise RangeNotSatisfiable(f"{entry.path} has {entry.size} bytes", hint="ask for a range within them")
    return headers | {"Content-Range": f"bytes {span.start}-{span.stop - 1}/{entry.size}"}


def quoted(etag: str) -> str:
    return f'"{quote(etag, safe="")}"'


def tags(header: str) -> list[str]:
    return [tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")]


def _among(etag: str, header: str) -> bool:
    return not {etag, "*"}.isdisjoint(tags(header))


async def _nothing() -> AsyncIterator[bytes]:
    yield b""
