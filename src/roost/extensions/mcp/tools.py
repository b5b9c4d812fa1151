"""A server's tools as Roost's own: their names, their arguments and their results."""

import base64
import binascii
import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any

import anyio
from mcp import types
from pydantic import ConfigDict, JsonValue, model_validator

from roost.errors import InvalidRequest, RoostError
from roost.extensions.actions import not_json
from roost.extensions.mcp.listing import Listed
from roost.schema.base import Input
from roost.schema.tools import Image, ToolResult
from roost.tools import images
from roost.tools.tool import AnyTool, Context, Tool

_MAX_NAME, _MAX_PREFIX = 64, 32
_MAX_IMAGES = 4
_MAX_STRUCTURED = 2**20


class _Arguments(Input):
    """Whether they fit its schema is for the server to say."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _can_be_sent(cls, given: Any) -> Any:
        if fault := not_json(given):
            raise InvalidRequest(f"bad arguments: {fault}", hint="send plain JSON")
        return given


def prefix_of(server: str) -> str:
    """The start of its tools' names, and of no other server's."""
    plain = re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9-])*", server) and len(server) <= _MAX_PREFIX
    slug = re.sub(r"^[^A-Za-z]+", "", re.sub(r"[^A-Za-z0-9-]+", "_", server)) or "mcp"
    return f"{server if plain else _marked(slug, server, _MAX_PREFIX)}__"


def alias_of(server: str, tool: str) -> str:
    """A name that every provider takes. It depends on these two alone, so approval rules can rely on it."""
    prefix, slug = prefix_of(server), re.sub(r"[^A-Za-z0-9_-]", "_", tool)
    room = _MAX_NAME - len(prefix)
    return prefix + (tool if slug == tool and 0 < len(tool) <= room else _marked(slug, tool, room))


def as_tool(
    server: str,
    listed: Listed,
    call: Callable[[Context, Listed, dict[str, JsonValue]], Awaitable[types.CallToolResult]],
    *,
    sandboxed: bool = True,
) -> AnyTool:
    async def execute(context: Context, arguments: _Arguments) -> ToolResult:
        answer = await call(context, listed, arguments.model_extra or {})
        return await anyio.to_thread.run_sync(result_of, answer)

    return Tool(
        alias_of(server, listed.name),
        listed.description or f"The tool {listed.name[:200]} of {server}.",
        _Arguments,
        execute,
        read_only=listed.read_only,
        sandboxed=sandboxed,
        input_schema=listed.input_schema,
    )


def result_of(answer: types.CallToolResult) -> ToolResult:
    shown: list[Image] = []
    texts = [_text(block, shown) for block in answer.content]
    data: dict[str, JsonValue] = {}
    if (structured := answer.structured_content) is not None:
        text = json.dumps(structured, ensure_ascii=False)
        if not any(structured in (said, {"result": said}) for said in _readings(texts)):
            texts.append(text)
        if len(text) <= _MAX_STRUCTURED and not not_json(structured):
            data["structured"] = structured
    return ToolResult(ok=not answer.is_error, text="\n".join(texts) or "[no output]", data=data, images=shown)


def _marked(slug: str, original: str, room: int) -> str:
    return f"{slug[: room - 9].rstrip('_')}_{hashlib.sha256(original.encode()).hexdigest()[:8]}"


def _readings(texts: list[str]) -> Iterator[object]:
    """Most servers repeat a structured result as text."""
    for text in texts:
        yield text
        with suppress(ValueError, RecursionError):
            yield json.loads(text)


def _text(block: types.ContentBlock, shown: list[Image]) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return _image(block.data, shown)
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            if (resource.mime_type or "").startswith("image/"):
                return _image(resource.blob, shown)
            return f"[{resource.uri} is left out: it is {resource.mime_type or 'binary'}]"
        case types.ResourceLink():
            return f"[a link to {block.name}: {block.uri}] {block.description or ''}".strip()
        case _:
            return f"[a part is left out: it is {block.type}]"


def _image(encoded: str, shown: list[Image]) -> str:
    try:
        content = base64.b64decode(encoded)
    except (binascii.Error, ValueError):
        return "[an image is left out: it is not base64]"
    if (media_type := images.media_type_of(content[:16])) is None:
        return "[an image is left out: it is not PNG, JPEG, GIF or WebP]"
    if len(shown) == _MAX_IMAGES:
        return f"[an image is left out: a result shows {_MAX_IMAGES} at most]"
    try:
        width, height = images.measure("it", content, media_type)
    except RoostError as error:
        return f"[an image is left out: {error.message}]"
    shown.append(Image(media_type=media_type, base64=base64.b64encode(content).decode()))
    return f"[an image: {media_type}, {width}x{height} pixels]"
