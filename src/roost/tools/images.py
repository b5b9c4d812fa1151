"""Images that a model can be shown.

A provider that refuses an image refuses every later request of the conversation too, so the limits are those
of the strictest one. Only the header is parsed: the worker does not run decoders on a sandbox's files.
"""

import base64
import io
import re

import anyio.to_thread
import imagesize  # type: ignore[import-untyped]

from roost.errors import InvalidRequest, TooLarge
from roost.sandbox.files import Files
from roost.schema.tools import Image, ToolResult
from roost.tools.wording import named

MAX_BYTES = 3_750_000
"""5 MB in base64."""
MAX_SIDE = 8000

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a.[\0-\x1f]",  # up to the width's high byte, since text too can begin so
    "image/webp": rb"RIFF....WEBPVP8",
}
_SHRINK = "save a smaller copy with a command, and read that"


def media_type_of(magic: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, magic, re.DOTALL)), None)


def measure(path: str, content: bytes, media_type: str) -> tuple[int, int]:
    """Its width and height, if a model can be shown it."""
    _check_size(path, len(content))
    width, height = imagesize.get(io.BytesIO(content))
    if min(width, height) < 1:
        raise InvalidRequest(
            f"{path} begins like {media_type}, but is damaged", hint="make or fetch it again"
        )
    if max(width, height) > MAX_SIDE:
        raise TooLarge(f"{path} is {width}x{height} pixels; the limit is {MAX_SIDE} a side", hint=_SHRINK)
    return width, height


def _check_size(path: str, size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"{path} is an image of {size:,} bytes; the limit is {MAX_BYTES:,}", hint=_SHRINK)


async def read_image(files: Files, path: str, media_type: str) -> ToolResult:
    entry, content = await files.read_bytes(path, limit=MAX_BYTES)
    _check_size(entry.path, entry.size)
    width, height = await anyio.to_thread.run_sync(measure, entry.path, content, media_type)
    return ToolResult(
        ok=True,
        text=f"{named(entry.path)}: {media_type}, {width}x{height} pixels, {entry.size:,} bytes",
        data={
            "path": entry.path,
            "size": entry.size,
            "media_type": media_type,
            "width": width,
            "height": height,
        },
        images=[Image(media_type=media_type, base64=base64.b64encode(content).decode())],
    )
