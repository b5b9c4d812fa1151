"""A call to a tool: who makes it, and which tools and hooks are in play."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import JsonValue, ValidationError

from roost.db.database import Transaction
from roost.errors import InvalidRequest, NotFound
from roost.schema.base import Input, explain, new_id, printable
from roost.schema.hooks import Hook
from roost.schema.snapshots import Actor
from roost.schema.tools import ToolInfo, ToolResult
from roost.tools.tool import AnyTool


@dataclass(frozen=True)
class Kit:
    """The tools that a caller has in a sandbox, and the hooks that its files declare."""

    sandbox_id: str
    tools: Mapping[str, AnyTool]
    hooks: Sequence[Hook]

    @classmethod
    def of(cls, sandbox_id: str, tools: Iterable[AnyTool], hooks: Sequence[Hook]) -> Self:
        named: dict[str, AnyTool] = {}
        for tool in tools:
            named.setdefault(tool.name, tool)
        return cls(sandbox_id, named, hooks)

    @property
    def infos(self) -> list[ToolInfo]:
        return [tool.info for tool in self.tools.values()]

    def check(self, name: str, arguments: Mapping[str, JsonValue]) -> tuple[AnyTool, Input]:
        """The tool and its parsed arguments, or the reason why this is no call."""
        tool = self.tools.get(name)
        if tool is None:
            near = difflib.get_close_matches(name[:100].lower(), self.tools, n=1)
            raise NotFound(
                f"there is no tool {name[:100]!r}",
                hint=f"did you mean {near[0]}?"
                if near
                else f"the tools are {', '.join(self.tools) or 'none'}",
            )
        try:
            return tool, tool.arguments.model_validate(arguments)
        except ValidationError as error:
            raise InvalidRequest(
                f"bad arguments for {name}: {explain(error.errors())}",
                hint=f"it takes {', '.join(tool.arguments.model_fields)}",
            ) from error


@dataclass(frozen=True)
class Origin:
    via: Literal["run", "api", "mcp"]
    session_id: str | None = None
    run_id: str | None = None
    agent: str | None = None
    behalf: "Origin | None" = None
    """For a subagent, the run that the user began. Its changes and its approvals are that run's."""

    @property
    def principal(self) -> "Origin":
        return self.behalf or self


class Attendant:
    """Follows one call on its way. A run has its own."""

    def may_have_asked(self) -> bool:
        """Whether it may have been put to a person before a restart. Their answer outranks a laxer rule."""
        return False

    def waiting(self) -> AbstractContextManager[None]:
        """Entered for as long as the call waits for a person."""
        return nullcontext()

    async def starting(self) -> None:
        """The call has been cleared, and is executed once this returns."""

    def recording(self, result: ToolResult) -> Callable[[Transaction], None]:
        """What keeps the result, for a checkpoint to commit with the call's files. There may be none."""
        return lambda tx: None

    async def warn(self, message: str) -> None:
        """A hook has something to tell people."""


@dataclass(frozen=True)
class Call:
    kit: Kit
    name: str
    arguments: Mapping[str, JsonValue]
    origin: Origin
    id: str = field(default_factory=lambda: new_id("c"))
    timeout_s: float | None = None
    attendant: Attendant = field(default_factory=Attendant)

    @property
    def actor(self) -> Actor:
        who = self.origin.principal
        return Actor(
            via=who.via,
            session_id=who.session_id,
            run_id=who.run_id,
            tool=self.name,
            call_id=printable(self.id[:200]),
        )
