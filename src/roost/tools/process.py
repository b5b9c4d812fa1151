"""The `process` tool."""

from typing import Literal, Self, assert_never

from pydantic import Field, model_validator

from roost.sandbox.processes import Processes
from roost.schema.base import Input
from roost.schema.commands import Process
from roost.schema.tools import ToolResult
from roost.tools.exec import SHOWN, report
from roost.tools.tool import Context, Tool

_WAIT_S = 30
_ECHO_S = 0.3
_FEEDING_S = 10


class ProcessArguments(Input):
    action: Literal["list", "output", "wait", "input", "kill"]
    id: str | None = Field(None, max_length=64, description="As exec or list gave it.")
    stdout_offset: int = Field(0, ge=0, lt=2**63, description="From an earlier result, to skip what it had.")
    stderr_offset: int = Field(0, ge=0, lt=2**63)
    timeout_s: float = Field(_WAIT_S, ge=0, le=3600, description="For wait. The process is not ended.")
    text: str | None = Field(None, description="For input. End it with a newline to enter a line.")
    close: bool = Field(False, description="For input: send end-of-file after the text.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.id is None and self.action != "list":
            raise ValueError(f"{self.action} needs the id of a process")
        if self.action == "input" and self.text is None and not self.close:
            raise ValueError("input needs text, or close")
        return self


async def _process(context: Context, arguments: ProcessArguments) -> ToolResult:
    processes, process_id = context.sandbox.processes, arguments.id or ""
    offsets = arguments.stdout_offset, arguments.stderr_offset
    match arguments.action:
        case "list":
            return _listing(await processes.list())
        case "output":
            return await _output(processes, process_id, offsets, 0)
        case "wait":
            return await _output(processes, process_id, offsets, arguments.timeout_s)
        case "input":
            before = await processes.get(process_id)
            text = (arguments.text or "").encode()
            await processes.write(process_id, text, close=arguments.close, patience_s=_FEEDING_S)
            return await _output(processes, process_id, (before.stdout_size, before.stderr_size), _ECHO_S)
        case "kill":
            killed = await processes.kill(process_id)
            return ToolResult(ok=True, text=_line(killed), data=killed.model_dump(mode="json"))
        case _:
            assert_never(arguments.action)


async def _output(
    processes: Processes, process_id: str, offsets: tuple[int, int], wait_s: float
) -> ToolResult:
    result = await processes.output(process_id, offsets, wait_s=wait_s, limit=SHOWN)
    text = report(result)
    if result.exit_code is None or result.left_running:
        text += f"\n[go on from stdout_offset={result.stdout_offset}, stderr_offset={result.stderr_offset}]"
    return ToolResult(ok=not result.exit_code, text=text, data=result.model_dump())


def _listing(processes: list[Process]) -> ToolResult:
    shown = [process for process in processes if process.running or process.background]
    text = "\n".join(map(_line, shown)) or "No process is running."
    return ToolResult(
        ok=True, text=text, data={"processes": [each.model_dump(mode="json") for each in shown]}
    )


def _line(process: Process) -> str:
    if process.exit_code is None:
        state = "running"
    elif process.running:
        state = "exited, leaving " + ", ".join(child.command[:60] for child in process.children[:5])
    else:
        state = f"exit code {process.exit_code}" + (f": {process.cause}" if process.cause else "")
    return f"{process.id} [{state}] {' '.join(process.command[:200].split())}"


PROCESS = Tool(
    name="process",
    description=(
        "Work with commands that run in the background, or that left something running. `list` shows them. "
        "`output` gives what one has written so far, `wait` the same once it exits or the time is up. "
        "`input` writes to its stdin. `kill` ends it and all that it started. All end when the sandbox stops."
    ),
    arguments=ProcessArguments,
    execute=_process,
)
