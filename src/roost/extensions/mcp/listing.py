"""A server's list of tools. A provider refuses a whole request for one bad tool, so those are left out."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import anyio
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from mcp import Client, types
from pydantic import JsonValue

from roost.masking import mask

MAX_TOOLS = 100
_MAX_PAGES = 20
_MAX_SCHEMA, _MAX_SCHEMAS = 50_000, 400_000
_MAX_DESCRIPTION = 4000
_MAX_FAULTS = 10
_NOT_AT_THE_TOP = ("$schema", "$id", "anyOf", "oneOf", "allOf", "not", "enum")
"""Some providers refuse these. The server checks the arguments in any case."""
_DRAFT_7: dict[str, Any] = {key: value for key, value in Draft7Validator.META_SCHEMA.items() if key != "$id"}
_LATER = {
    "$defs": _DRAFT_7["properties"]["definitions"],
    "prefixItems": {"$ref": "#/definitions/schemaArray"},
}
_SCHEMAS = Draft7Validator(_DRAFT_7 | {"properties": _DRAFT_7["properties"] | _LATER})
"""Servers write draft 7 or later ones, and the adapters for models read the keywords of both."""


@dataclass(frozen=True)
class Listed:
    name: str
    description: str
    input_schema: dict[str, JsonValue]
    read_only: bool


@dataclass(frozen=True, eq=False)
class Listing:
    tools: Sequence[Listed] = ()
    instructions: str = ""
    faults: Sequence[str] = ()
    """Why a tool is left out."""


async def read_listing(client: Client, offered: Callable[[str], bool]) -> Listing:
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MAX_PAGES if client.server_capabilities.tools is not None else 0):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools if offered(tool.name)}
        if not (cursor := page.next_cursor) or len(tools) > MAX_TOOLS:
            break
    instructions = mask(client.instructions or "").strip()[:_MAX_DESCRIPTION]
    return await anyio.to_thread.run_sync(_vetted, list(tools.values()), instructions)


def _vetted(tools: list[types.Tool], instructions: str) -> Listing:
    listed, faults, room = [], [], _MAX_SCHEMAS
    if len(tools) > MAX_TOOLS:
        faults.append(f"only the first {MAX_TOOLS} of its tools are offered; choose with `include`")
    for tool in tools[:MAX_TOOLS]:
        try:
            room -= _size(tool.input_schema, min(room, _MAX_SCHEMA))
            schema = _usable(mask(tool.input_schema))
        except (ValueError, RecursionError) as error:
            faults.append(f"its tool {tool.name[:80]!r} is left out, since its input schema {error}")
            continue
        description = mask(tool.description or tool.title or "").strip()[:_MAX_DESCRIPTION]
        read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        listed.append(Listed(tool.name, description, schema, read_only))
    return Listing(listed, instructions, faults[:_MAX_FAULTS])


def _size(schema: dict[str, Any], room: int) -> int:
    if (size := len(json.dumps(schema, allow_nan=False))) > room:
        raise ValueError("is too large")
    return size


def _usable(given: dict[str, Any]) -> dict[str, JsonValue]:
    schema = {key: value for key, value in given.items() if key not in _NOT_AT_THE_TOP}
    schema = {"properties": {}} | schema | {"type": "object"}
    if error := best_match(_SCHEMAS.iter_errors(schema)):
        raise ValueError(f"is not valid: {error.message[:200]}")
    for reference in _references(schema):
        if not _leads_somewhere(reference, schema):
            raise ValueError(f"has a $ref that leads nowhere: {reference[:200]}")
    return schema


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(child)


def _leads_somewhere(reference: str, node: Any) -> bool:
    start, *steps = unquote(reference).split("/")
    try:
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return False
    return start == "#"
