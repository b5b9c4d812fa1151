"""`actions/NAME/ACTION.yaml`: a command with a name and a typed input."""

import posixpath
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, model_validator

from roost.catalog.documents import Broken, load, typed
from roost.catalog.names import TOOLS
from roost.catalog.shapes import Description, Report, Shape, line_of
from roost.schema.base import SandboxPath, Variables, matching
from roost.schema.commands import DEFAULT_TIMEOUT_S, CommandLine

if TYPE_CHECKING:
    from roost.catalog.inputs import InputSchema

_NAME = matching(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", "must be up to 64 of A-Z, a-z, 0-9, '_', '.' and '-'")


@dataclass(frozen=True, eq=False)
class Action:
    name: str
    description: str
    input: "InputSchema"
    command: str
    cwd: str
    environment: dict[str, str]
    timeout_s: float
    offered: bool
    """Whether models may call it."""
    direct: bool
    """Whether it may be run through the API."""

    @property
    def tool_name(self) -> str:
        """Providers allow no dot in one."""
        return self.name.replace(".", "_")


class _Entry(Shape):
    command: CommandLine
    cwd: SandboxPath = "."
    environment: Annotated[Variables, Field(max_length=200)] = Field(default_factory=dict)
    timeout_seconds: float = Field(DEFAULT_TIMEOUT_S, gt=0, le=30 * 86400)

    @model_validator(mode="before")
    @classmethod
    def _just_a_command(cls, value: Any) -> Any:
        return {"command": value} if isinstance(value, str) else value


class _Expose(Shape):
    guarding = ("to_llm", "callable_by_user", "callable_by_api")

    to_llm: bool = True
    callable_by_user: bool = True
    callable_by_api: bool = True


class _ActionFile(Shape):
    tolerated = ("recovery",)
    guarding = ("expose",)

    name: Annotated[str, _NAME]
    description: Description = ""
    input_schema: dict[str, Any] = Field(default_factory=dict)
    entry: _Entry
    expose: _Expose = Field(default_factory=_Expose)


def read_action(report: Report) -> Action:
    from roost.catalog.inputs import InputSchema  # slow to load, and most workspaces have no action

    folder = posixpath.dirname(report.source.path)
    document = load(report.text()) or {}
    given = report.fit(_ActionFile, named(document, posixpath.basename(folder)), written=document)
    if given.name.lower().replace(".", "_") in TOOLS:
        raise Broken(f"{given.name} is the name of a built-in tool; choose another", _line(document, "name"))
    if "__" in given.name.replace(".", "_"):  # approval rules trust the names of bound tools
        raise Broken(
            "two underscores in a row are for the tools of MCP servers and plugins", _line(document, "name")
        )
    try:
        schema = InputSchema({key: typed(value) for key, value in given.input_schema.items()})
    except ValueError as error:
        raise Broken(f"input_schema: {error}", _line(document, "input_schema")) from None
    return Action(
        name=given.name,
        description=given.description,
        input=schema,
        command=given.entry.command,
        cwd=posixpath.normpath(posixpath.join(folder, given.entry.cwd)),
        environment=given.entry.environment,
        timeout_s=given.entry.timeout_seconds,
        offered=given.expose.to_llm,
        direct=given.expose.callable_by_api and given.expose.callable_by_user,
    )


def named(document: Any, fallback: str) -> Any:
    """`document`, with the name of its file or folder unless it gives one."""
    if not isinstance(document, dict):
        return document
    given = {key: value for key, value in document.items() if value or key.lower() != "name"}
    return given if "name" in map(str.lower, given) else given | {"name": re.sub(r"[^\w.-]", "-", fallback)}


def _line(document: Any, key: str) -> int | None:
    return line_of([each for each in document if each.lower() == key])
