"""The `exec` tool."""

from pydantic import Field

from roost.schema.base import Input, SandboxPath, Variables
from roost.schema.commands import DEFAULT_TIMEOUT_S, Command, CommandLine, CommandResult, Seconds
from roost.schema.tools import ToolResult
from roost.tools.tool import Context, Tool

SHOWN = 20_000
"""The most bytes of each stream that a model is shown at once."""


class ExecArguments(Input):
    command: CommandLine
    cwd: SandboxPath = Field(".", description="Relative to the workspace, or absolute.")
    env: Variables = Field(default_factory=dict, description="More variables, for this command only.")
    timeout_s: Seconds | None = Field(
        None, description=f"Default {DEFAULT_TIMEOUT_S}, or none in the background. 0 is never."
    )
    background: bool = Field(False, description="Return at once, with an id for the process tool.")


async def _exec(context: Context, arguments: ExecArguments) -> ToolResult:
    result = await context.sandbox.processes.run(Command(**dict(arguments)), limit=SHOWN)
    data = result.model_dump(include=set(CommandResult.model_fields))
    if arguments.background:
        text = f"Started process {result.process_id}. Use the process tool to read, await or kill it."
        return ToolResult(ok=True, text=text, data=data)
    return ToolResult(ok=result.exit_code == 0, text=report(result), data=data)


def report(result: CommandResult) -> str:
    """A command's output and its fate, as a model reads them."""
    parts = [result.stdout.rstrip("\n")] if result.stdout else []
    if result.stderr:
        parts += ["[stderr]", result.stderr.rstrip("\n")]
    parts = parts or ["(no output)"]
    if result.exit_code is None:
        parts.append(f"[process {result.process_id} is still running]")
    else:
        parts.append(f"[exit code {result.exit_code}" + (f": {result.cause}]" if result.cause else "]"))
    if result.left_running:
        parts.append(f"[what it started is still running, as process {result.process_id}]")
    if result.hint:
        parts.append(f"Hint: {result.hint}")
    return "\n".join(parts)


EXEC = Tool(
    name="exec",
    description=(
        "Run a command with `bash -c` in the sandbox. Each call is a new shell that starts in the workspace: "
        "`cd` and variables do not carry over, files do. There is no terminal, and stdin is empty. The call "
        "returns when the shell exits; what it started with `&` keeps running. At the timeout the command "
        f"and all that it started are ended. Of a stream over {SHOWN:,} bytes you get the start and the end, "
        "with the path of a log. Use `background` for servers and long jobs."
    ),
    arguments=ExecArguments,
    execute=_exec,
)
