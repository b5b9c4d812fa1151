"""What a kernel's bridge says, and of that, what the SDKs are told."""

import time
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue, TypeAdapter

from roost.schema.base import Model

MAX_LINE = 16 * 2**20


class Text(Model):
    type: Literal["stdout", "stderr"]
    text: str
    timestamp: int = Field(default_factory=time.time_ns)


class Result(Model):
    """A cell can put anything under any format, so none is taken for granted."""

    model_config = ConfigDict(allow_inf_nan=True)  # they are written as null

    type: Literal["result"]
    is_main_result: bool
    text: str | None = None
    html: str | None = None
    markdown: str | None = None
    latex: str | None = None
    svg: str | None = None
    png: str | None = None
    jpeg: str | None = None
    pdf: str | None = None
    javascript: str | None = None
    json_: JsonValue = Field(None, alias="json")
    data: dict[str, JsonValue] | None = None
    chart: dict[str, JsonValue] | None = None
    extra: dict[str, JsonValue] = {}


class Error(Model):
    type: Literal["error"] = "error"
    name: str
    value: str
    traceback: str = ""


class Count(Model):
    type: Literal["number_of_executions"]
    execution_count: int = Field(ge=0, lt=2**53)


class Mark(Model):
    """For the worker alone."""

    type: Literal["ready", "no_ipykernel", "accepted", "end"]


Output = Text | Result | Error | Count

_MESSAGE: TypeAdapter[Output | Mark] = TypeAdapter(Annotated[Output | Mark, Field(discriminator="type")])


def parse(line: bytes) -> Output | Mark:
    try:
        return _MESSAGE.validate_json(line)
    except ValueError:
        return Text(type="stderr", text="A result was malformed, and is left out.\n")


def as_line(output: Output) -> bytes:
    """In ASCII, since the Python SDK would also end a line at U+2028 and its like."""
    return output.model_dump_json(by_alias=True, exclude_none=True, ensure_ascii=True).encode() + b"\n"
