"""Which of the server's skills, MCP servers and plugins a workspace has."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from roost.schema.base import Input, Name

# Told apart beforehand, so that a fault in one form is not reported for both.
Binding = Annotated[
    Annotated[Literal["all"], Tag("word")] | Annotated[list[Name], Field(max_length=256), Tag("names")],
    Discriminator(lambda value: "word" if isinstance(value, str) else "names"),
]


class Extensions(Input):
    """Each is `all`, or a list of names. What the workspace's own files declare needs no binding."""

    skills: Binding = []
    mcp_servers: Binding = []
    plugins: Binding = []


def bound(binding: Binding, available: Iterable[str]) -> list[str]:
    return sorted(name for name in available if binding == "all" or name in binding)
