"""An action as a tool."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import ConfigDict, JsonValue, model_validator
from pydantic_core import to_json

from roost.catalog.actions import Action
from roost.catalog.contents import Catalog
from roost.catalog.shapes import expand, suggestion
from roost.errors import Forbidden, InvalidRequest, NotFound
from roost.extensions.handlers import cause_of
from roost.sandbox.activity import current_actor
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import Input, printable
from roost.schema.commands import Command, CommandResult
from roost.schema.tools import ToolResult
from roost.tools.exec import SHOWN, report
from roost.tools.tool import AnyTool, Context, Tool

_MAX_VARIABLE = 32_000


@lru_cache(maxsize=1024)
def action_tool(action: Action) -> AnyTool:
    """Validating its `arguments` raises InvalidRequest for input that the action's schema refuses."""

    class Arguments(Input):
        model_config = ConfigDict(extra="allow")

        @model_validator(mode="before")
        @classmethod
        def _fits_the_schema(cls, given: Any) -> Any:
            if fault := not_json(given) or action.input.fault_in(given):
                fields = action.input.schema["properties"]
                names = ", ".join(fields)[:500] if isinstance(fields, dict) else ""
                raise InvalidRequest(
                    printable(f"bad input for {action.name}: {fault}"),
                    hint=f"it takes {names}" if names else "see its input_schema",
                )
            return given

    async def execute(context: Context, arguments: Arguments) -> ToolResult:
        command = _command(action, context.sandbox, to_json(arguments.model_extra).decode())
        result = await context.sandbox.processes.run(command, limit=SHOWN)
        data = result.model_dump(include=set(CommandResult.model_fields))
        return ToolResult(ok=result.exit_code == 0, text=report(result), data=data)

    description = action.description or f"Run the workspace's action {action.name}."
    return Tool(action.tool_name, description, Arguments, execute, input_schema=action.input.schema)


def find_direct(catalog: Catalog, name: str, given: Mapping[str, JsonValue]) -> str:
    """The tool's name of an action that may be run through the API, and with this input."""
    if (action := catalog.actions.get(name)) is None:
        raise NotFound(
            f"the workspace has no usable action {name[:100]!r}{suggestion(name, catalog.actions)}",
            hint="its catalog lists the actions, and the problems of their files",
        )
    if not action.direct:
        raise Forbidden(f"the action {name} is for models only", hint="see `expose` in its ACTION.yaml")
    action_tool(action).arguments.model_validate(given)
    return action.tool_name


def not_json(given: Any) -> str | None:
    try:
        json.dumps(given, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return "it holds a number or a text that JSON cannot carry"
    return None


def _command(action: Action, sandbox: Sandbox, given: str) -> Command:
    actor = current_actor()
    facts = {
        "WORKSPACE_ROOT": sandbox.paths.workspace,
        "ACTION_NAME": action.name,
        "RUN_ID": (actor and actor.run_id) or "",
    }
    if len(given) <= _MAX_VARIABLE:
        facts["ACTION_INPUT"] = given
    try:
        env = {name: expand(value, sandbox.processes.env) for name, value in action.environment.items()}
        env |= {
            f"{prefix}_{name}": value for prefix in ("ROOST", "OPENHARNESS") for name, value in facts.items()
        }
        return Command(
            command=action.command, cwd=action.cwd, env=env, stdin=given, timeout_s=action.timeout_s
        )
    except ValueError as error:
        raise InvalidRequest(
            f"{action.name} cannot start: {cause_of(error)}", hint="see entry.environment in its ACTION.yaml"
        ) from None
