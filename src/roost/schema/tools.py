"""Tools, as callers see them."""

from pydantic import JsonValue

from roost.schema.base import Model


class ToolInfo(Model):
    name: str
    description: str
    input_schema: dict[str, JsonValue]
    read_only: bool


class Image(Model):
    media_type: str
    base64: str


class ToolResult(Model):
    ok: bool
    text: str
    """What a model is shown."""
    data: dict[str, JsonValue] = {}
    """The facts behind the text, for programs. When the tool could not do its work, `error` is among them."""
    images: list[Image] = []
