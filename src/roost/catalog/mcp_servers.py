"""`.mcp.json`, and Open Agent Harness's `tools/settings.yaml`."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from roost.catalog.documents import Broken, load
from roost.catalog.shapes import Description, Lower, Names, Report, Shape, line_of
from roost.catalog.sources import MCP_JSON
from roost.schema.mcp_servers import McpServerDefinition

MAX_SERVERS = 64
"""As many as a spec can give."""

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"|(?<![^\s,{\[])(//[^\n]*+|/\*.*?(?:\*/|\Z))', re.S)
_TYPES = {"stdio": "stdio", "local": "stdio", "http": "http", "streamablehttp": "http", "remote": "http"}


@dataclass(frozen=True)
class DeclaredServer:
    definition: McpServerDefinition
    path: str
    line: int | None


class _File(Shape):
    tolerated = ("$schema", "inputs")

    mcp_servers: dict[Any, Any] | None = None
    servers: dict[Any, Any] | None = None


class _Exposed(Shape):
    tolerated = ("tool_prefix",)
    guarding = ("include", "exclude")

    include: Names | None = None
    exclude: Names = Field(default_factory=list)


class _Server(Shape):
    tolerated = ("always_allow", "auto_approve")
    guarding = ("include", "exclude", "expose", "disabled", "enabled")

    type: Annotated[str, Lower] | None = None
    description: Description = ""
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    environment: dict[str, str] = Field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    timeout_s: float | None = None
    timeout: float | None = None
    """In milliseconds."""
    include: Names | None = None
    exclude: Names = Field(default_factory=list)
    expose: _Exposed | None = None
    oauth: Any = None
    enabled: bool | None = None
    disabled: bool | None = None


def read_servers(report: Report) -> Iterator[tuple[str, DeclaredServer]]:
    for name, values in _entries(report).items():
        with report.attempt():
            try:
                given = report.fit(_Server, values)
                if given.disabled or given.enabled is False:
                    continue
                definition = report.fit(McpServerDefinition, _fields(given, report), written=values)
            except Broken as error:
                raise Broken(f"{name[:80]}: {error}", error.line or line_of(name)) from None
            if given.oauth not in (None, "false"):
                report.warn(f"{name[:80]}: OAuth is not supported; give a token in headers", name)
            yield name, DeclaredServer(definition, report.source.path, line_of(name))


def _entries(report: Report) -> dict[Any, Any]:
    is_json = report.source.path.lower() == MCP_JSON
    document = load(_as_yaml(report.text()) if is_json else report.text()) or {}
    if is_json and not _is_bare(document):
        file = report.fit(_File, document)
        document = file.mcp_servers or file.servers or {}
    if not isinstance(document, dict) or len(document) > MAX_SERVERS:
        raise Broken(f"it must name up to {MAX_SERVERS} servers, each with a command or a url", 1)
    return document


def _is_bare(document: object) -> bool:
    """Some programs write the servers without `mcpServers` around them."""
    return isinstance(document, dict) and any(
        isinstance(entry, dict) and isinstance(entry.get("command") or entry.get("url"), str)
        for entry in document.values()
    )


def _as_yaml(text: str) -> str:
    """JSON is YAML, which keeps lines and forgives a last comma, but for comments, tabs and some escapes."""

    def plain(found: re.Match[str]) -> str:
        if found[1]:
            return "\n" * found[1].count("\n")
        try:
            return json.dumps(json.loads(found[0]), ensure_ascii=False).encode().decode()
        except ValueError:
            return found[0]

    return _STRING_OR_COMMENT.sub(plain, text).replace("\t", " ")


def _fields(given: _Server, report: Report) -> dict[str, Any]:
    if given.type and (kind := re.sub("[-_]", "", given.type)) not in _TYPES:
        advice = "; most such servers also speak http, at /mcp" if kind == "sse" else ""
        raise Broken(f"type must be stdio or http{advice}")
    exposed = given.expose or given
    beside = report.source.foreign and re.search(r"(^|\s)\./servers/", given.command or "")
    fields = {
        "type": given.type and _TYPES[kind],
        "description": given.description,
        "command": given.command and given.command.strip(),
        "args": given.args,
        "env": given.environment | given.env,
        "cwd": given.cwd or (posixpath.dirname(report.source.path) if beside else None),
        "url": given.url and given.url.strip(),
        "headers": given.headers,
        "timeout_s": given.timeout_s or (given.timeout and max(given.timeout / 1000, 1)),
        "include": exposed.include,
        "exclude": exposed.exclude,
    }
    return {name: value for name, value in fields.items() if value is not None}
