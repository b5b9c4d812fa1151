"""Which of the server's skills, MCP servers and plugins a workspace has."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from roost.schema.base import Input, matching

# One longer than other names, as a skill's may be.
_Name = Annotated[
    str,
    matching(r"\w[\w.-]{0,63}", "must be 1 to 64 letters, digits, '_', '.' or '-', not led by '.' or '-'"),
]

# Told apart beforehand, so that a fault in one form is not reported for both.
Binding = Annotated[
    Annotated[Literal["all"], Tag("word")] | Annotated[list[_Name], Field(max_length=256), Tag("names")],
    Discriminator(lambda value: "word" if isinstance(value, str) else "names"),
]


class Extensions(Input):
    """Each is `all`, or a list of names. What the workspace's own files declare needs no binding."""

    skills: Binding = []
    mcp_servers: Binding = []
    plugins: Binding = []


def bound(binding: Binding, available: Iterable[str]) -> list[str]:
    return sorted(name for name in available if binding == "all" or name in binding)
