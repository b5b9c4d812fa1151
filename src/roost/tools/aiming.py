"""Built-in tools that can be aimed at a computer, and what a call means for the computer that it is on."""

from dataclasses import replace
from functools import lru_cache

from pydantic import Field, create_model

from roost.backends.host import needing_isolation
from roost.errors import Unsupported
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import Input
from roost.schema.settings import Settings
from roost.schema.tools import ToolResult
from roost.tools.builtin import BUILTIN
from roost.tools.exec import ExecArguments
from roost.tools.process import ProcessArguments
from roost.tools.tool import AnyTool, Context

_AIMABLE = ("exec", "process", "read", "write", "edit", "glob", "grep")
_MEANING = (
    "Do this on one of the user's computers, in the folder that it offers, instead of in the workspace. "
    "Changes there cannot be undone."
)


class _Aimed(Input):
    computer: str | None = None


@lru_cache(maxsize=256)
def builtin_tools(computers: tuple[str, ...]) -> list[AnyTool]:
    return [_aimable(tool, computers) if computers and tool.name in _AIMABLE else tool for tool in BUILTIN]


def aim_of(arguments: Input) -> str | None:
    """Another tool's argument of that name means something else."""
    return arguments.computer if isinstance(arguments, _Aimed) else None


def computer_of(tool: AnyTool, arguments: Input, settings: Settings) -> str | None:
    """The one that the call is aimed at, or that its workspace lives on."""
    return (aim_of(arguments) or settings.computer) if tool.sandboxed else None


def changes(tool: AnyTool, arguments: Input) -> bool:
    looks = isinstance(arguments, ProcessArguments) and arguments.action in ("list", "output", "wait")
    return not (tool.read_only or looks)


def check_network(arguments: Input, settings: Settings, errand: Sandbox) -> None:
    """Aiming a command must be no way around the workspace's network rules."""
    ruled = "network" in needing_isolation(settings)
    if ruled and isinstance(arguments, ExecArguments) and not errand.environment.enforced["network"]:
        raise Unsupported(
            f"the computer {aim_of(arguments)} has no isolation, so its commands cannot honour network",
            hint="run it in the workspace",
        )


def _aimable(tool: AnyTool, computers: tuple[str, ...]) -> AnyTool:
    async def execute(context: Context, arguments: Input) -> ToolResult:
        own = {name: value for name, value in arguments if name != "computer"}
        return await tool.execute(context, tool.arguments.model_construct(**own))

    field = Field(None, min_length=1, description=_MEANING, json_schema_extra={"enum": list(computers)})
    arguments = create_model(
        tool.arguments.__name__, __base__=(_Aimed, tool.arguments), computer=(str | None, field)
    )
    return replace(tool, arguments=arguments, execute=execute)
