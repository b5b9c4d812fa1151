"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import JsonValue
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from roost.desktop.desktop import Desktop, required
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import Input
from roost.schema.tools import ToolInfo, ToolResult

A = TypeVar("A", bound=Input)

MAX_TEXT = 50_000
"""The most characters that a model is shown of one call. A tool should cut before the dispatcher must."""


@dataclass(frozen=True)
class Context:
    """What a tool works on."""

    call_id: str
    sandbox_id: str
    """Of the workspace that the call is made in, whether or not the tool needs its sandbox."""
    _sandbox: Sandbox | None
    _desktop: Desktop | None = None

    @property
    def desktop(self) -> Desktop:
        return required(self._desktop)

    @property
    def sandbox(self) -> Sandbox:
        assert self._sandbox, "this tool says that it needs no sandbox"
        return self._sandbox


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    execute: Callable[[Context, A], Awaitable[ToolResult]]
    """Does the work. A RoostError that it raises becomes a result that is not ok."""
    read_only: bool = False
    """It changes nothing, so its calls can run side by side, and be repeated after a crash."""
    repeatable: bool = False
    """It does change something, and yet a call that a crash interrupted can be made again."""
    sandboxed: bool = True
    """It works in the sandbox, which is kept awake for it."""
    input_schema: dict[str, JsonValue] | None = None
    """What callers are shown, where that cannot be derived from `arguments`."""

    @cached_property
    def info(self) -> ToolInfo:
        if (schema := self.input_schema) is None:
            schema = self.arguments.model_json_schema(schema_generator=_PlainSchema)
            del schema["title"]
        return ToolInfo(
            name=self.name, description=self.description, input_schema=schema, read_only=self.read_only
        )


AnyTool = Tool[Any]


class _PlainSchema(GenerateJsonSchema):
    """Leaves out what costs tokens and tells a model nothing."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {"type": "string"}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if (key, value) != ("default", None)}
